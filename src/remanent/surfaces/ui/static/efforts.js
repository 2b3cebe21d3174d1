// Efforts: the list, and one effort's brief and timeline.

import { call } from "./api.js";
import { h } from "./dom.js";
import { later, paged } from "./loading.js";
import { prose } from "./notices.js";
import { byline, clip, doubts, empty, link, section, summary } from "./parts.js";
import { address, scope } from "./routes.js";

export function efforts({ id }) {
  return id ? effort(id) : list();
}

function list() {
  const page = async (cursor) => {
    const { records, next_cursor } = await call("records", { space: scope(), kinds: ["effort"], cursor });
    return [records.map((record) => h("li", summary(record, address("efforts", record.id)))), next_cursor];
  };
  const advice =
    'An effort gathers the decisions, issues and findings of one piece of work. Start one with `remanent remember "…" --kind effort`.';
  return [h("h1", "Efforts"), later(paged("ol.rows", page, empty("No efforts yet", advice)))];
}

async function effort(id) {
  const { record } = await call("get", { id, head: true });
  const within = { effort: record.id, space: [record.space] };
  const page = async (cursor) => {
    const { records, next_cursor } = await call("records", { ...within, history: true, limit: 30, cursor });
    return [
      records.map((part) => h("li", summary(part, undefined, { space: false }), doubts(part, false))),
      next_cursor,
    ];
  };
  const advice = "Records join it when they are written with `--effort`.";
  return [
    h(
      "header.record",
      h("div", byline(record), h("h1.stored", clip(record.title || record.text, 160))),
      link(record.id, "Open its record"),
    ),
    h(
      "div.columns.even",
      section("Brief, as an agent gets it", later(call("brief", { ...within, budget: 4000 }).then(brief))),
      section("Timeline", later(paged("ol.rows.timeline", page, empty("Nothing has happened yet", advice)))),
    ),
  ];
}

/** Stored text in a brief is indented or follows an id, so only Remanent's own lines start at the margin. */
function brief({ text, ids, truncated }) {
  const line = (words) => {
    if (words.startsWith("## ")) return h("h3", words.slice(3));
    if (words.startsWith("  ")) return h("p.stored", words.slice(2));
    if (words.startsWith("! ")) return h("p.warning", words.slice(2));
    const [, lead, id, rest] = words.match(/^(?:- )?([^[]*)\[(\w+)\](.*)$/) ?? [];
    if (!id || (lead && !words.startsWith("- ")) || !(lead || ids.includes(id))) return h("p.quiet", prose(words));
    const [, about, warning] = rest.match(/^(.*?)(?: ! (STALE: .*))?$/);
    return h(
      "p.entry",
      lead,
      link(id, h("code", id)),
      " ",
      h("bdi", about.trim()),
      warning && h("div.warning", warning),
    );
  };
  return h(
    "div.brief",
    text.split("\n").filter(Boolean).map(line),
    truncated && h("p.aside", "Cut to fit. The timeline has everything."),
  );
}
