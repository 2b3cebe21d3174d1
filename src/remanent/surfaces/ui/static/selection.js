// Choosing many rows, by mouse or keyboard, and acting on them together.

import { perform } from "./actions.js";
import { fill, focus, h, isTyping, part } from "./dom.js";
import { askToForget } from "./forgetting.js";
import { button } from "./loading.js";
import { clip } from "./parts.js";
import { recordOf } from "./store.js";

/** @import { Memory } from "./types.js" */

const boxes = () => [...document.querySelectorAll("input")].filter((box) => box.matches("main .pick"));
/** @type {Set<string>} */
const picked = new Set();
/** @type {string | undefined} */
let anchor;

/** The checkbox of a row. With Shift, it also sets every row back to the last one that was clicked. */
export function pick(/** @type {Memory} */ { id, text }) {
  const onclick = (/** @type {MouseEvent} */ event) => {
    const ids = boxes().map(({ value }) => value);
    const ends = [
      ids.indexOf(id),
      event.shiftKey && anchor && ids.includes(anchor) ? ids.indexOf(anchor) : ids.indexOf(id),
    ];
    anchor = id;
    set(ids.slice(Math.min(...ends), Math.max(...ends) + 1), !picked.has(id));
  };
  const label = `Select: ${clip(text, 60)}`;
  return h("input.pick", { type: "checkbox", value: id, checked: picked.has(id), "aria-label": label, onclick });
}

export const clearSelection = () => set([...picked], false);

/** @param {string[]} ids @param {boolean} on */
function set(ids, on) {
  for (const id of ids) picked[on ? "add" : "delete"](id);
  for (const box of boxes()) box.checked = picked.has(box.value);
  fill(part("#selection"), picked.size > 0 && bar());
}

const shown = () => boxes().filter(({ checked }) => checked);
const chosen = () => Promise.all(shown().map(({ value }) => recordOf(value)));

/** @param {(records: Memory[]) => Promise<unknown>} work */
async function onChosen(work) {
  const records = await chosen();
  focus(shown()[0], true);
  if ((await work(records)) !== false) clearSelection();
}

function bar() {
  /** @param {"pin" | "outdate" | "restore"} action @param {string} standing */
  const each = (action, standing) => () =>
    onChosen((records) => perform(action, { records: records.filter((record) => record.standing === standing) }));
  const all = () =>
    set(
      boxes().map(({ value }) => value),
      true,
    );
  return h(
    "div.toast.bar",
    { role: "toolbar", "aria-label": "Selection" },
    h("strong", `${picked.size.toLocaleString()} selected`),
    button("Forget", () => onChosen(askToForget), "danger"),
    button("Mark as outdated", each("outdate", "live")),
    button("Pin", each("pin", "live")),
    shown().some((box) => box.closest(".forgotten")) && button("Restore", each("restore", "retracted")),
    button("Select all", all, "plain"),
    button("Clear", clearSelection, "plain"),
  );
}

/** A row that has gone is no longer selected. */
addEventListener("refreshed", () => {
  const present = new Set(boxes().map(({ value }) => value));
  const gone = [...picked].filter((id) => !present.has(id));
  if (gone.length) set(gone, false);
});

addEventListener("keydown", (event) => {
  if (isTyping(event) || event.altKey) return;
  const all = boxes();
  const row = document.activeElement?.closest("[data-id]");
  const at = all.findIndex((box) => box.closest("[data-id]") === row);
  const step = { j: 1, k: -1, ...(at >= 0 && { arrowdown: 1, arrowup: -1 }) }[event.key.toLowerCase()];
  const top = part("header.top").offsetHeight;
  const next = step && (at >= 0 ? all[at + step] : all.find((box) => box.getBoundingClientRect().top >= top));
  const modified = event.ctrlKey || event.metaKey;
  if (modified && event.key === "a" && at >= 0) {
    set(
      all.map(({ value }) => value),
      true,
    );
  } else if (modified) return;
  else if (next) {
    if (event.shiftKey) set([(all[at] ?? next).value, next.value], true);
    focus(next, true);
    next.closest("[data-id]")?.scrollIntoView({ block: "nearest" });
  } else if (event.key === "x" && at >= 0) all[at].click();
  else if (event.key === "Escape") clearSelection();
  else if (["Delete", "Backspace"].includes(event.key) && (picked.size || at >= 0)) {
    if (!picked.size) set([all[at].value], true);
    part("#selection .danger").click();
  } else return;
  event.preventDefault();
});
