// Efforts: the list, and one effort's brief and timeline.

import { call } from "./api.js";
import { h } from "./dom.js";
import { recordList } from "./lists.js";
import { later, live } from "./loading.js";
import { byline, clip, doubts, empty, link, moment, section, summary } from "./parts.js";
import { address, scope } from "./routes.js";
import { detailsOf } from "./store.js";
import { brief } from "./told.js";
import { fate } from "./words.js";

/** @import { Memory, Route } from "./types.js" */

/** @param {Route} route */
export const efforts = ({ id }) => (id ? effort(id) : list());

function list() {
  const advice =
    'An effort gathers the decisions, issues and findings of one piece of work. Start one with `remanent remember "…" --kind effort`.';
  const row = (/** @type {Memory} */ record) => h("li", summary(record, { href: address("efforts", record.id) }));
  return [
    h("h1", "Efforts"),
    recordList({ space: scope(), kinds: ["effort"] }, 50, (records) =>
      records.length ? h("ol.rows", records.map(row)) : empty("No efforts yet", advice),
    ),
  ];
}

/** @param {string} id */
async function effort(id) {
  const { record } = await call("get", { id, head: true });
  const within = { effort: record.id, space: [record.space] };
  return [
    h(
      "header.record",
      h("div", byline(record), h("h1.stored", clip(record.title || record.text, 160))),
      link(record.id, "Open its record"),
    ),
    h(
      "div.columns.even",
      section(
        "Brief, as an agent gets it",
        live(() => call("brief", { ...within, budget: 4000 }).then(brief)),
      ),
      section(
        "Timeline",
        recordList({ ...within, history: true }, 30, (records) => later(timeline(records))),
      ),
    ),
  ];
}

/** What was written, and each change of state, newest first. @param {Memory[]} records */
async function timeline(records) {
  if (!records.length)
    return empty("Nothing has happened yet", "Records join it when they are written with `--effort`.");
  const entries = records.map((record) => ({
    at: record.at,
    row: h("li", summary(record, { space: false, time: true }), doubts(record)),
  }));
  for (const { record, history } of await Promise.all(
    records.filter(({ state }) => state).map(({ id }) => detailsOf(id)),
  )) {
    for (const { at, author, state, reason } of history.filter((act) => act.state)) {
      const said = h("div.byline", h("span.kind", fate(String(state))), h("bdi", `by ${author}`), moment(at));
      entries.push({
        at,
        row: h(
          "li",
          said,
          link(record.id, clip(record.title || record.text, 140)),
          reason && h("p.aside.stored", reason),
        ),
      });
    }
  }
  return h(
    "ol.rows.timeline",
    entries.sort((a, b) => Date.parse(b.at) - Date.parse(a.at)).map(({ row }) => row),
  );
}
