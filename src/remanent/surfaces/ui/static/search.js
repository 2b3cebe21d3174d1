// Search, or with no query the newest records.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { explanation } from "./explain.js";
import { later, paged } from "./loading.js";
import { clearNotices, problem } from "./notices.js";
import { counted, doubts, empty, link, summary } from "./parts.js";
import { address, scope } from "./routes.js";

const ORIGINS = ["user", "agent", "derived", "tool", "service"];
const PAGE = 30;
let discovered;

export function search({ parameters }) {
  const given = (name) => parameters.get(name) ?? "";
  const input = (name, attributes) => h("input", { name, value: given(name), ...attributes });
  const options = (name, values) => [
    h("option", { value: "" }, "Any"),
    [...new Set([...values, given(name)])]
      .filter(Boolean)
      .map((value) => h("option", { value, selected: value === given(name) }, value)),
  ];
  const kind = h("select", { name: "kind" }, options("kind", []));
  const status = h("p.count", { role: "status" });
  const results = h("div");

  const show = () => {
    const values = Object.fromEntries(new FormData(form));
    const count = h("span");
    fill(status, count);
    fill(results, later(find(values, count)));
  };
  const submit = (event) => {
    event.preventDefault();
    const to = address("search", "", new FormData(form));
    if (to === location.hash && event.type === "change") return;
    // A date changes with each digit that is typed, which Back should not retrace.
    history[to === location.hash || event.target.type === "date" ? "replaceState" : "pushState"](null, "", to);
    clearNotices();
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
      h("label", "Kind", kind),
      h("label", "Origin", h("select", { name: "origin" }, options("origin", ORIGINS))),
      h("label", "Tags", input("tags", { placeholder: "one, two" })),
      h("label", "From", input("since", { type: "date" })),
      h("label", "To", input("until", { type: "date" })),
      h(
        "label.check",
        h("input", { name: "history", type: "checkbox", checked: Boolean(given("history")) }),
        "Include history",
      ),
    ),
  );
  show();
  (discovered ??= call("discover")).then(
    ({ kinds }) => fill(kind, options("kind", Object.keys(kinds).sort())),
    (error) => {
      discovered = undefined;
      form.append(problem(error));
    },
  );
  return [h("h1.unseen", "Search"), form, status, results];
}

async function find({ q, kind, origin, tags, since, until, history }, count) {
  const labels = tags
    .split(",")
    .map((tag) => tag.trim())
    .filter(Boolean);
  const filters = {
    space: scope(),
    kinds: kind ? [kind] : null,
    origins: origin ? [origin] : null,
    tags: labels.length ? labels : null,
    since: since ? new Date(`${since}T00:00:00`) : null,
    until: until ? new Date(`${until}T23:59:59.999`) : null,
    history: Boolean(history),
  };
  const nothing = empty(
    "Nothing matches",
    "Try other words, fewer filters or another space. Replaced and forgotten records show only with history.",
  );

  if (q.trim()) {
    const { hits, mode } = await call("recall", { query: q, explain: true, limit: PAGE, ...filters });
    const how = mode.startsWith("hybrid") ? "by words and meaning" : "by words alone";
    fill(count, `${hits.length === PAGE ? "The best " : ""}${counted(hits.length, "hit")}, ${how}`);
    return hits.length ? h("ol.rows", hits.map(hit)) : nothing;
  }
  const page = async (cursor) => {
    const { records, next_cursor, total } = await call("records", { limit: PAGE, cursor, ...filters });
    fill(count, total === null ? "Newest first" : `${counted(total, "record")}, newest first`);
    return [records.map((record) => h("li", summary(record), doubts(record, false))), next_cursor];
  };
  const start = 'Run `remanent setup` to connect your agents, or `remanent remember "…"` to write a first note.';
  return paged(
    "ol.rows",
    page,
    kind || origin || tags || since || until ? nothing : empty("Nothing is remembered here yet", start),
  );
}

function hit(found) {
  const ids = (list) => list.slice(0, 5).map((id) => [" ", link(id, h("code", id))]);
  return h(
    "li",
    summary(found),
    doubts(found, false),
    found.via && h("p.aside", "Replaces a record that matched:", ids([found.via])),
    found.duplicates.length > 0 && h("p.aside", "Also said in", ids(found.duplicates)),
    explanation(found),
  );
}
