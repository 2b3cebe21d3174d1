// How a record looks, wherever it appears.

import { call } from "./api.js";
import { h } from "./dom.js";
import { later } from "./loading.js";
import { prose } from "./notices.js";
import { address } from "./routes.js";
import { recordOf } from "./store.js";
import { fate, kind, spaceName, who } from "./words.js";

/** @import { Hit, Memory } from "./types.js" */

const DEAD_STATES = ["rejected", "deprecated"];
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const isDead = (/** @type {Memory} */ record) =>
  record.standing !== "live" || DEAD_STATES.includes(record.state ?? "");
export const day = (/** @type {string} */ at) => h("time", { datetime: at }, DAY.format(new Date(at)));
export const moment = (/** @type {string} */ at) => h("time", { datetime: at }, MOMENT.format(new Date(at)));
export const badge = (/** @type {string} */ text, tone = "plain") => h("span", { class: `badge ${tone}` }, text);
export const empty = (/** @type {string} */ title, advice = "") =>
  h("div.empty", h("strong", title), advice && h("p", prose(advice)));

/** @param {string} title @param {unknown[]} content */
export const section = (title, ...content) => h("section", h("h2", title), content);

/** @param {string} id @param {unknown[]} content */
export const link = (id, ...content) => h("a.stored", { href: address("record", id) }, content);

/** @param {string} text @param {number} most */
export function clip(text, most) {
  const start = text.slice(0, most).replace(/[\ud800-\udbff]$/, "");
  return text.length > most ? `${start.trimEnd()}…` : text;
}

/** @param {Memory} record */
export function badges(record, { state = true } = {}) {
  return [
    state && record.state && badge(fate(record.state), DEAD_STATES.includes(record.state) ? "bad" : "plain"),
    record.standing !== "live" && badge(fate(record.standing), "bad"),
    record.stale.length > 0 && badge("stale", "warn"),
    record.corrections.length > 0 && badge("corrected", "warn"),
    record.contradictions.length > 0 && badge("contradicted", "warn"),
    record.pinned && badge("pinned"),
    record.private && badge("private"),
  ];
}

/** @param {Memory} record */
export function byline(record, { space = true, time = false } = {}) {
  return h(
    "div.byline",
    h("span.kind", kind(record.kind)),
    badges(record),
    h("bdi", who(record)),
    space && h("bdi", spaceName(record.space)),
    (time ? moment : day)(record.at),
  );
}

/** A link that reads as the start of a record's text. With `head`, of its newest version. @param {string} id */
export function mention(id, { head = false, marked = true } = {}) {
  const read = head ? call("get", { id, head, budget: 300 }).then(({ record }) => record) : recordOf(id);
  const found = read.then(
    (record) => [
      link(record.id, clip(record.title || record.text, 140)),
      marked && record.standing !== "live" && [" ", badge(fate(record.standing), "bad")],
    ],
    (error) => {
      if (error.code !== "not_found") throw error;
      return h("span.quiet", "something that was erased, or that you may not read");
    },
  );
  return later(found, "span");
}

/** A line for each reason to doubt a record. @param {Memory} record */
export function doubts(record) {
  const lines = [
    ...record.stale.map(({ id, why }) => () => [
      `It rests on something that is now ${fate(why)}`,
      id && !["erased", "absent"].includes(why) ? [": ", mention(id, { marked: false })] : ".",
      id && why === "superseded" && h("div", "Replaced by: ", mention(id, { head: true })),
    ]),
    ...record.corrections.map(({ id, why, successor, text }) => () => [
      `What was kept from this is now ${fate(why)}: `,
      mention(id, { marked: false }),
      successor && h("div", "Believed instead: ", link(successor, text)),
    ]),
    ...record.later
      .filter(({ id }) => !record.contradictions.some((other) => other.id === id))
      .map(({ id, at, text }) => () => ["Said later, on ", day(at), ": ", link(id, clip(text, 140))]),
    ...record.contradictions.map(({ id, text }) => () => ["Contradicted by: ", link(id, clip(text, 140))]),
  ];
  const shown = lines.slice(0, 5).map((line) => h("li", line()));
  return lines.length > 0 && h("ul.doubts", shown, lines.length > 5 && h("li", `And ${lines.length - 5} more.`));
}

/** Where in a source's text a record quotes it. Any writer can set `data`, so nothing in it is trusted. */
export function quotedIn(/** @type {Memory} */ source, /** @type {Memory} */ record) {
  const claimed = Array.isArray(record.data.evidence) ? record.data.evidence : [];
  const own = claimed.filter((entry) => entry?.id === source.id && typeof entry.quote === "string" && entry.quote);
  return (own.length ? own : [{ quote: record.text }])
    .map(({ quote, start }) => {
      // The server counts code points, which are never more than UTF-16 units.
      const near = source.text.indexOf(quote, Number.isInteger(start) ? start : 0);
      return [near, near + quote.length];
    })
    .filter(([start, end]) => start >= 0 && end > start);
}

/** A text with some spans marked, and at most `context` characters around each. */
export function marked(/** @type {string} */ text, /** @type {number[][]} */ spans, context = Infinity) {
  const parts = [];
  let reached = 0;
  for (const [start, end] of spans.toSorted((a, b) => a[0] - b[0])) {
    if (end <= reached) continue;
    const before = text.slice(reached, Math.max(start, reached));
    parts.push(before.length > context ? `…${before.slice(-context).replace(/^[\udc00-\udfff]/, "")}` : before);
    parts.push(h("mark", clip(text.slice(Math.max(start, reached), end), 4 * context)));
    reached = end;
  }
  return [parts, clip(text.slice(reached), spans.length ? context : 2 * context)];
}

/** The words from which a model reworded a record, so that a reader can catch a misreading. @param {Memory} record */
export function quotes({ data }) {
  const evidence = data.label === "inferred" && Array.isArray(data.evidence) ? data.evidence : [];
  return evidence.slice(0, 2).map((item) => h("p.aside", "From: ", h("q.stored", clip(String(item?.quote), 300))));
}

/** @param {Memory & Partial<Hit>} record @param {Parameters<typeof byline>[1] & {href?: string}} options */
export function summary(record, { href = address("record", record.id), ...options } = {}) {
  const text = record.passage
    ? `${record.offset ? "…" : ""}${record.passage}${record.partial ? " …" : ""}`
    : record.text;
  const title = record.title && !text.startsWith(record.title) && h("strong.stored", clip(record.title, 200));
  return [byline(record, options), h("a.words.stored", { href }, title, clip(text, 400)), quotes(record)];
}
