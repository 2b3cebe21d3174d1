// Search, or with no query the newest records.

import { isMark } from "./actions.js";
import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { explanation } from "./explain.js";
import { keyed, recordList } from "./lists.js";
import { live } from "./loading.js";
import { clearDegraded } from "./notices.js";
import { doubts, empty, mention, summary } from "./parts.js";
import { address, readdress, scope } from "./routes.js";
import { clearSelection, pick } from "./selection.js";
import { KINDS, keep } from "./store.js";
import { capital, counted, kind, memories, ORIGINS } from "./words.js";

/** @import { Arguments, Hit, Memory, Route } from "./types.js" */

const PAGE = 30;
/** What Remanent keeps for its own work. */
const INNER_KINDS = ["assessment", "blob", "compaction", "conversation", "episode", "focus"];
const EVERY_ORIGIN = /** @type {(keyof typeof ORIGINS)[]} */ (Object.keys(ORIGINS));

/** @param {Route} route */
export function search({ parameters }) {
  const given = (/** @type {string} */ name) => parameters.get(name) ?? "";
  const input = (/** @type {string} */ name, attributes = {}) =>
    h("input", { name, value: given(name), ...attributes });
  const select = (/** @type {string} */ name, /** @type {string[][]} */ choices) =>
    h(
      "select",
      { name },
      [["", "Any"], ...choices].map(([value, label]) => h("option", { value, selected: value === given(name) }, label)),
    );
  const offered = Object.keys(KINDS).filter((name) => name === given("kind") || !INNER_KINDS.includes(name));
  const kinds = offered.map((name) => [name, capital(name === "message" ? "note between agents" : kind(name))]);
  const results = h("div");
  const show = () =>
    fill(results, find(/** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form)))));
  const submit = (/** @type {Event} */ event) => {
    event.preventDefault();
    const to = address("search", "", new FormData(form));
    if (to === location.hash && event.type === "change") return;
    // A date changes with each digit that is typed, which Back should not retrace.
    readdress(to, { back: !(event.target instanceof HTMLInputElement && event.target.type === "date") });
    clearDegraded();
    clearSelection();
    show();
  };
  const form = h(
    "form.search",
    { role: "search", onsubmit: submit },
    h(
      "div.ask",
      input("q", {
        id: "query",
        type: "search",
        "aria-label": "Search",
        placeholder: "Search memory",
        autocomplete: "off",
      }),
      h("kbd", { "aria-hidden": "true" }, "/"),
      h("button.primary", "Search"),
    ),
    h(
      "div.filters",
      { onchange: submit },
      h(
        "label",
        "Kind",
        select(
          "kind",
          kinds.toSorted((a, b) => a[1].localeCompare(b[1])),
        ),
      ),
      h("label", "Whose words", select("origin", Object.entries(ORIGINS))),
      h("label", "Tag", input("tag")),
      h("label", "From", input("since", { type: "date" })),
      h("label", "To", input("until", { type: "date" })),
      h(
        "label.check",
        h("input", { name: "history", type: "checkbox", checked: Boolean(given("history")) }),
        "Also replaced and forgotten",
      ),
    ),
  );
  show();
  return [h("h1.unseen", "Search"), form, results];
}

/** @param {Record<string, string>} chosen */
function find({ q, kind, origin, tag, since, until, history }) {
  /** @type {Arguments<"records"> & Arguments<"recall">} */
  const filters = {
    space: scope(),
    kinds: kind ? [kind] : undefined,
    origins: EVERY_ORIGIN.filter((name) => !origin || name === origin),
    tags: tag ? [tag] : undefined,
    since: since ? new Date(`${since}T00:00:00`).toISOString() : undefined,
    until: until ? new Date(`${until}T23:59:59.999`).toISOString() : undefined,
    history: Boolean(history),
  };
  const row = keyed(item);
  const listing = (/** @type {string} */ count, /** @type {Memory[]} */ records) =>
    records.length
      ? [
          h("p.count", { role: "status" }, count),
          h("ol.rows.picked", records.filter((record) => !isMark(record)).map(row)),
        ]
      : empty("Nothing matches", "Try other words, fewer filters or another space.");
  if (!q.trim()) {
    return recordList(filters, PAGE, (records, total) =>
      listing(total === null ? "Newest first" : `${memories(total)}, newest first`, records),
    );
  }
  return live(async () => {
    const { hits, mode } = await call("recall", { query: q, explain: true, limit: PAGE, ...filters });
    const how = mode.startsWith("hybrid") ? "by words and meaning" : "by words alone";
    return listing(
      `${hits.length === PAGE ? "The best " : ""}${counted(hits.length, "match", "matches")}, ${how}`,
      keep(hits),
    );
  });
}

/** @param {Memory | Hit} record */
function item(record) {
  const found = "score" in record && [
    record.via && h("p.aside", "It replaces one that matched: ", mention(record.via, { marked: false })),
    record.duplicates.length > 0 && h("p.aside", `Said ${counted(record.duplicates.length, "more time")}.`),
    explanation(record),
  ];
  return h(
    "li",
    { class: record.standing === "retracted" && "forgotten" },
    pick(record),
    h("div", summary(record), doubts(record), found),
  );
}
