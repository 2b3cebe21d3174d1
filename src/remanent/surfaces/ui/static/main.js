// The frame around the views: signing in, navigation, and each view's place.

import { Failure, post } from "./api.js";
import { conversation } from "./conversation.js";
import { fill, focus, h, isTyping, part } from "./dom.js";
import { efforts } from "./efforts.js";
import { journal } from "./journal.js";
import { known } from "./known.js";
import { clearDegraded, problem } from "./notices.js";
import { empty } from "./parts.js";
import { record } from "./record.js";
import { review } from "./review.js";
import { address, go, here } from "./routes.js";
import { search } from "./search.js";
import { clearSelection } from "./selection.js";
import { borrowSession, keepSecret, secret } from "./session.js";
import { drawPicker, loadSpaces } from "./spaces.js";
import { empty as emptyCache, refresh } from "./store.js";
import { capital } from "./words.js";

const VIEWS = new Map(Object.entries({ known, search, record, conversation, efforts, review, journal }));
const TABS = ["known", "search", "efforts", "review", "journal"];
const main = part("main");
/** Where each address was scrolled to, and the row that was in use. @type {Map<string, {top: number, row?: string}>} */
const places = new Map();
/** The filters that each tab last had. @type {Map<string, URLSearchParams>} */
const filters = new Map();
let shown = "";
let latest = 0;

async function content() {
  const route = here();
  const code = route.parameters.get("code");
  route.parameters.delete("code");
  if (code) history.replaceState(null, "", address(route.view, route.id, route.parameters));
  drawFrame();
  if (code) keepSecret((await post("/session", {}, { authorization: `Bearer ${encodeURIComponent(code)}` })).secret);
  await borrowSession();
  if (!secret()) {
    const hint = "Press Enter in the terminal where `remanent ui` runs, and open the link that it prints.";
    throw new Failure({ code: "unauthenticated", message: "This tab is not signed in.", hint });
  }
  return VIEWS.get(route.view)?.(route) ?? [h("h1", "Not found"), empty("There is no such view")];
}

async function draw() {
  const turn = ++latest;
  const row = document.activeElement?.closest("[data-id]")?.getAttribute("data-id") ?? undefined;
  if (shown) places.set(shown, { top: scrollY, row });
  shown = "";
  main.setAttribute("aria-busy", "true");
  document.querySelector("dialog")?.dispatchEvent(new Event("cancel"));
  clearDegraded();
  clearSelection();
  emptyCache();
  const drawn = await content().catch((error) => [
    h("h1", error.code === "unauthenticated" ? "Sign in" : "This cannot be shown"),
    problem(error),
  ]);
  if (turn !== latest) return;
  fill(main, drawn);
  // A browser keeps titles in its history, out of reach of `erase`, so they hold no stored text.
  document.title = `${capital(VIEWS.has(here().view) ? here().view : "not found")} · Remanent`;
  scrollTo(0, 0);
  const isChoosing = document.activeElement?.id === "space";
  if (!isChoosing) focus(document.getElementById("query") ?? main.querySelector("h1") ?? main);
  const first = document.activeElement;
  while (turn === latest && main.querySelector("[aria-busy]")) await new Promise((done) => setTimeout(done, 8));
  if (turn !== latest) return;
  if (document.activeElement === first && !isChoosing) returnToPlace();
  main.removeAttribute("aria-busy");
  shown = location.hash;
  if (secret() && turn === 1) loadSpaces();
}

function returnToPlace() {
  const { top = 0, row } = places.get(location.hash) ?? {};
  const last = row && main.querySelector(`[data-id="${CSS.escape(row)}"] :is(summary, .words, a)`);
  focus(last || (document.activeElement === main ? main.querySelector("h1") : null), true);
  if (top) scrollTo(0, top);
}

function drawFrame() {
  const { view, id, parameters } = here();
  if (!id && view !== "journal") filters.set(view, parameters);
  const tab = (/** @type {string} */ name) => {
    const href = address(name, "", filters.get(name));
    return h("a", { href, "aria-current": name === view && "page" }, capital(name));
  };
  fill(part("nav"), TABS.map(tab));
  drawPicker();
}

addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.ctrlKey || event.metaKey || event.altKey || isTyping(event)) return;
  event.preventDefault();
  const query = document.getElementById("query");
  if (!(query instanceof HTMLInputElement)) return go(address("search", "", filters.get("search")));
  query.focus();
  query.select();
});
addEventListener("readdressed", () => {
  shown = location.hash;
  drawFrame();
});
// An agent may have learnt something while the person was in another window.
addEventListener("focus", () => secret() && !main.querySelector("form.edit") && refresh());
addEventListener("hashchange", draw);
addEventListener("redraw", draw);
history.scrollRestoration = "manual";
draw();
