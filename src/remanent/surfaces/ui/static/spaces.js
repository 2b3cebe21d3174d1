// The choice of space.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { announce, problem } from "./notices.js";
import { address, chosenSpaces, go, here } from "./routes.js";
import { follow } from "./store.js";
import { spaceName } from "./words.js";

const picker = /** @type {HTMLSelectElement} */ (document.getElementById("space"));
/** @type {string[]} */
let spaces = [];
let isLoading = false;

export function drawPicker() {
  const chosen = JSON.stringify(chosenSpaces());
  const values = [...new Set(["[]", chosen, ...spaces.map((space) => JSON.stringify([space]))])];
  const counts = Map.groupBy(spaces, spaceName);
  const name = (/** @type {string} */ space) =>
    (counts.get(spaceName(space))?.length ?? 0) > 1 ? space : spaceName(space);
  const labels = values.map((value) => JSON.parse(value).map(name).join(" and ") || "All spaces");
  if (labels.join("\n") !== [...picker.options].map(({ text }) => text).join("\n")) {
    fill(
      picker,
      values.map((value, index) => h("option", { value }, labels[index])),
    );
  }
  picker.value = chosen;
}

/** This counts the whole store, so it runs once a view is there, and again when the person turns to the list. */
export async function loadSpaces() {
  if (isLoading) return;
  isLoading = true;
  try {
    const withParents = (/** @type {string} */ space) =>
      space.split("/").map((_, index, parts) => parts.slice(0, index + 1).join("/"));
    spaces = [...new Set((await call("spaces", {})).spaces.flatMap(({ space }) => withParents(space)))];
    drawPicker();
  } catch (error) {
    if (/** @type {any} */ (error).code !== "unauthenticated") announce(problem(error)); // the view shows that one
  } finally {
    isLoading = false;
  }
}

picker.addEventListener("change", () => {
  const { view, id, parameters } = here();
  const chosen = JSON.parse(picker.value);
  go(id ? address(view === "efforts" ? view : "known", "", {}, chosen) : address(view, "", parameters, chosen));
});
for (const event of ["focus", "pointerenter"]) picker.addEventListener(event, loadSpaces);
follow(picker, async () => void loadSpaces());
