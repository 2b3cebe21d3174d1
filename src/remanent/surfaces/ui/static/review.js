// What waits for a person: approvals, contradictions and stale records.

import { perform } from "./actions.js";
import { approvals } from "./approvals.js";
import { controls } from "./controls.js";
import { h } from "./dom.js";
import { keyed, recordList } from "./lists.js";
import { button, later } from "./loading.js";
import { doubts, link, section, summary } from "./parts.js";
import { scope } from "./routes.js";
import { pick } from "./selection.js";
import { recordOf } from "./store.js";
import { fate } from "./words.js";

/** @import { Arguments, Memory } from "./types.js" */

export function review() {
  /** @param {Arguments<"records">} filters @param {(record: Memory) => HTMLElement} row @param {string} whenEmpty */
  const queue = (filters, row, whenEmpty) =>
    recordList({ space: scope(), ...filters }, 15, (records) => {
      // Settling a contradiction ends one of its sides, which makes it stale. That is no news.
      const shown = records.filter((record) => !filters.stale || record.kind !== "contradiction");
      return shown.length ? h("ol.queue", shown.map(row)) : h("p.quiet", whenEmpty);
    });
  return [
    h("h1", "Review"),
    section("Approvals", approvals()),
    section(
      "Contradictions",
      queue({ kinds: ["contradiction"], state: ["open"] }, keyed(contradiction), "No contradiction is open."),
    ),
    section(
      "May be out of date",
      queue({ stale: true }, keyed(stale), "Nothing rests on something that was replaced or forgotten."),
    ),
  ];
}

const stale = (/** @type {Memory} */ record) =>
  h("li.picked", pick(record), h("div", summary(record), doubts(record), controls(record)));

/** @param {Memory} record */
function contradiction({ id, text, data }) {
  /** @param {string} label @param {string} to @param {string} said */
  const choice = (label, to, said, tone = "", target = id) =>
    button(label, () => perform("move", { id: target, to, said }), tone);
  if (typeof data.record === "string" && Array.isArray(data.states)) {
    // Two peers gave one record different states.
    const choices = data.states.map((state) =>
      choice(`Make it ${fate(state)}`, state, `It is now ${fate(state)}.`, "", String(data.record)),
    );
    return h("li", link(data.record, text), h("div.actions", choices));
  }
  const side = (/** @type {string} */ name, /** @type {string} */ word) =>
    h(
      "div.side",
      later(recordOf(String(data[name])).then((record) => summary({ ...record, contradictions: [] }))),
      choice(`Keep the ${word}`, name, `Kept the ${word}.`),
    );
  return h(
    "li",
    h("div.sides", side("old", "earlier"), side("new", "later")),
    h(
      "div.actions",
      choice("Both are true", "both", "Kept both."),
      choice("Keep neither", "neither", "Kept neither.", "danger"),
    ),
  );
}
