// The frame around the views: signing in, navigation, the choice of space, and where the focus goes.

import { call, requireSession, signIn } from "./api.js";
import { fill, focus, h } from "./dom.js";
import { efforts } from "./efforts.js";
import { journal } from "./journal.js";
import { announce, clearNotices, problem } from "./notices.js";
import { empty } from "./parts.js";
import { record } from "./record.js";
import { review } from "./review.js";
import { address, chosenSpaces, go, here } from "./routes.js";
import { search } from "./search.js";

const VIEWS = new Map(Object.entries({ search, record, efforts, review, journal }));
const TABS = { search: "Search", efforts: "Efforts", review: "Review", journal: "Journal" };
const main = document.querySelector("main");
const picker = document.getElementById("space");
let latest = 0;
let spaces = null;

async function content() {
  const route = here();
  const code = route.parameters.get("code");
  if (code) {
    route.parameters.delete("code");
    history.replaceState(null, "", address(route.view, route.id, route.parameters));
  }
  drawFrame(route.view);
  if (code) await signIn(code);
  requireSession();
  return VIEWS.get(route.view)?.(route) ?? [h("h1", "Not found"), empty("There is no such view")];
}

async function draw(after) {
  const turn = ++latest;
  main.setAttribute("aria-busy", "true");
  document.querySelector("dialog")?.close();
  clearNotices();
  let failed = false;
  const drawn = await content().catch((error) => {
    failed = true;
    return [h("h1", error.code === "unauthenticated" ? "Sign in" : "This cannot be shown"), problem(error)];
  });
  if (turn !== latest) return;
  fill(main, drawn).removeAttribute("aria-busy");
  // A browser keeps titles in its history, out of reach of `erase`, so they hold no stored text.
  document.title = `${TABS[here().view] ?? "Record"} · Remanent`;
  scrollTo(0, 0);
  if (after) after();
  else focus(document.getElementById("query") ?? main.querySelector("h1"));
  if (!failed && !spaces) loadSpaces();
}

function drawFrame(view) {
  const tab = ([name, label]) => h("a", { href: address(name), "aria-current": name === view && "page" }, label);
  fill(document.querySelector("nav"), Object.entries(TABS).map(tab));
  drawPicker();
}

function drawPicker() {
  const chosen = JSON.stringify(chosenSpaces());
  const values = new Set(["[]", ...(spaces ?? []).map((space) => JSON.stringify([space])), chosen]);
  const option = (value) =>
    h("option", { value, selected: value === chosen }, JSON.parse(value).join(", ") || "All spaces");
  fill(picker, [...values].map(option));
}

/** This counts the whole store, so it starts only once a view is there. */
async function loadSpaces() {
  spaces = [];
  try {
    const withParents = ({ space }) => space.split("/").map((_, index, parts) => parts.slice(0, index + 1).join("/"));
    spaces = (await call("spaces")).spaces.flatMap(withParents);
    drawPicker();
  } catch (error) {
    spaces = null;
    if (error.code !== "unauthenticated") announce(problem(error)); // that one the view is showing
  }
}

picker.addEventListener("change", () => {
  const { view, id, parameters } = here();
  const chosen = JSON.parse(picker.value);
  go(id ? address(view === "record" ? "search" : view, "", {}, chosen) : address(view, "", parameters, chosen), () =>
    picker.focus(),
  );
});

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.altKey) return;
  if (event.target.closest("input:not([type=checkbox]), textarea, dialog")) return;
  event.preventDefault();
  const query = document.getElementById("query");
  if (!query) return go(address("search"));
  query.focus();
  query.select();
});
addEventListener("hashchange", () => draw());
addEventListener("redraw", (event) => draw(event.detail));
draw();
