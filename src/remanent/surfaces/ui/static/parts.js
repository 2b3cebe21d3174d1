// How a record looks, wherever it appears.

import { call } from "./api.js";
import { h } from "./dom.js";
import { later } from "./loading.js";
import { prose } from "./notices.js";
import { address } from "./routes.js";

const FATES = {
  retracted: "forgotten",
  absent: "absent from this checkout",
  code_gone: "gone from the code",
  code_rewritten: "rewritten in the code",
};
const DEAD_STATES = ["rejected", "deprecated"];
const DAY = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

export const fate = (name) => FATES[name] ?? name;
export const isDead = (record) => record.standing !== "live" || DEAD_STATES.includes(record.state);
export const counted = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
export const day = (at) => h("time", { datetime: at, title: at }, DAY.format(new Date(at)));
export const moment = (at) => h("time", { datetime: at, title: at }, MOMENT.format(new Date(at)));
export const badge = (text, tone = "plain") => h(`span.badge.${tone}`, text);
export const section = (title, ...content) => h("section", h("h2", title), content);
export const empty = (title, advice) => h("div.empty", h("strong", title), advice && h("p", prose(advice)));
export const link = (id, ...content) => h("a.stored", { href: address("record", id) }, content);

export function clip(text, most) {
  return text.length > most
    ? `${text
        .slice(0, most)
        .replace(/[\ud800-\udbff]$/, "")
        .trimEnd()}…`
    : text;
}

export function badges(record) {
  return [
    record.state && badge(record.state, DEAD_STATES.includes(record.state) ? "bad" : "plain"),
    record.standing !== "live" && badge(fate(record.standing), "bad"),
    record.stale.length > 0 && badge("stale", "warn"),
    record.corrections.length > 0 && badge("corrected", "warn"),
    record.contradictions.length > 0 && badge("contradicted", "warn"),
    record.pinned && badge("pinned"),
    record.private && badge("private"),
  ];
}

function who(record) {
  if (record.origin === "derived") return "derived";
  const name = record.role ? record.speaker : record.author;
  return name && ![record.origin, record.role, "owner"].includes(name) ? `${record.origin} ${name}` : record.origin;
}

export function byline(record, { space = true } = {}) {
  return h(
    "div.byline",
    h("span.kind", record.kind),
    badges(record),
    h("bdi", who(record)),
    space && h("bdi", record.space),
    day(record.at),
  );
}

/** A link that reads as the start of a record's text. With `head`, of its newest version. */
export function mention(id, { head = false, marked = true } = {}) {
  const found = call("get", { id, head, budget: 60 }).then(
    ({ record, next_offset }) => [
      link(record.id, clip(record.title || record.text + (next_offset ? "…" : ""), 140)),
      marked && record.standing !== "live" && [" ", badge(fate(record.standing), "bad")],
    ],
    (error) => {
      if (error.code !== "not_found") throw error;
      return h("span.quiet", h("code", id), " (erased, or out of your reach)");
    },
  );
  return later(found, "span");
}

/** A line for each reason to doubt a record. In a long list, `named` is off and ids stand for the texts. */
export function doubts(record, named = true) {
  const name = (id) => (named ? mention(id, { marked: false }) : link(id, h("code", id)));
  const lines = [
    ...record.stale.map(({ id, why }) => () => [
      `Rests on a record that is now ${fate(why)}`,
      id && [": ", ["erased", "absent"].includes(why) ? h("code", id) : name(id)],
      id && named && why === "superseded" && h("div", "Replaced by: ", mention(id, { head: true })),
    ]),
    ...record.corrections.map(({ id, why, successor, text }) => () => [
      `What was drawn from this is now ${fate(why)}: `,
      name(id),
      successor && h("div", "Believed instead: ", link(successor, text || successor)),
    ]),
    ...record.later
      .filter(({ id }) => !record.contradictions.some((other) => other.id === id))
      .map(({ id, at, text }) => () => ["Said later, on ", day(at), ": ", link(id, clip(text, 140))]),
    ...record.contradictions.map(({ id, text }) => () => ["Contradicted by: ", link(id, clip(text, 140))]),
  ];
  const shown = lines.slice(0, 5).map((line) => h("li", line()));
  return lines.length > 0 && h("ul.doubts", shown, lines.length > 5 && h("li", `And ${lines.length - 5} more.`));
}

/** The words from which a model reworded a record, so that a reader can catch a misreading. */
export function quotes({ data }) {
  const evidence = data.label === "inferred" && Array.isArray(data.evidence) ? data.evidence : [];
  return evidence.slice(0, 2).map((item) => h("p.aside", "From: ", h("q.stored", clip(String(item?.quote), 300))));
}

export function summary(record, href = address("record", record.id), options = {}) {
  const text = record.passage
    ? `${record.offset ? "…" : ""}${record.passage}${record.partial ? " …" : ""}`
    : record.text;
  const titled = record.title && !text.startsWith(record.title);
  return [
    byline(record, options),
    h("a.words.stored", { href }, titled && h("strong.stored", clip(record.title, 200)), clip(text, 400)),
    quotes(record),
  ];
}
