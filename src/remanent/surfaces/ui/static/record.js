// One record: its words, its evidence, and what has happened to it.

import { call } from "./api.js";
import { controls } from "./controls.js";
import { h } from "./dom.js";
import { fields } from "./fields.js";
import { graph } from "./graph.js";
import { paged } from "./lists.js";
import { later, live } from "./loading.js";
import { byline, clip, day, doubts, mention, moment, quotes, section, summary } from "./parts.js";
import { address, go } from "./routes.js";
import { detailsOf } from "./store.js";
import { deed, fate, RELATIONS } from "./words.js";

/** @import { Memory, Result, Route } from "./types.js" */

const HEADLINE = 160;
const LINKS_A_PAGE = 12;

/** @param {Route} route */
export async function record({ id }) {
  await detailsOf(id);
  const toNewest = async () => go(address("record", (await call("get", { id, head: true, budget: 0 })).record.id));
  let looks = "";
  /** @type {HTMLElement} */
  let buttons;
  return live(async () => {
    const fetched = await detailsOf(id);
    const { record, links, around, before, subject } = fetched;
    // What is being typed outlasts a redraw, and so also a save that failed.
    const now = JSON.stringify([record.standing, record.state, record.pinned, record.stale]);
    if (now !== looks && !buttons?.querySelector("form")) [looks, buttons] = [now, controls(record, toNewest)];
    const isHeadline = !record.title && record.text.length <= HEADLINE && !record.text.includes("\n");
    const { retraction } = record;
    const doubted = doubts(record);
    const whole = h("p.aside", h("a", { href: address("conversation", record.id) }, "Read the whole conversation"));
    return [
      h(
        "header",
        byline(record),
        h("h1.stored", record.title || (isHeadline ? record.text : clip(record.text.trim().split("\n")[0], 80))),
      ),
      !isHeadline && h("p.text.stored", record.text),
      quotes(record),
      buttons,
      retraction &&
        h("p.box.bad", "Forgotten on ", day(retraction.at), retraction.reason && [": ", h("bdi", retraction.reason)]),
      doubted && h("div.box.warn", doubted),
      record.kind === "contradiction" &&
        record.state === "open" &&
        h("p.box", h("a", { href: address("review") }, "Settle it in Review")),
      section("Evidence", later(call("why", { id: record.id }).then(graph))),
      h(
        "div.columns",
        h(
          "div",
          record.role && section("Conversation", among(around.toSpliced(before, 0, record), record), whole),
          subject.length > 0 &&
            section("On the same subject", among([record, ...subject].toSorted(newestFirst), record)),
          links.length > 0 && section("Links", linked(fetched)),
          section("History", acts(fetched)),
        ),
        section("Details", fields(record)),
      ),
    ];
  });
}

const newestFirst = (/** @type {Memory} */ a, /** @type {Memory} */ b) => Date.parse(b.at) - Date.parse(a.at);

/** @param {Memory[]} records @param {Memory} current */
function among(records, current) {
  return h(
    "ol.rows.compact",
    records.map((one) => h("li", { "aria-current": one === current && "true" }, summary(one, { space: false }))),
  );
}

/** @param {Result<"get">} fetched */
function linked({ record, links }) {
  const row = (/** @type {(typeof links)[0]} */ { source, relation, target, valid_until }) => {
    const outward = source === record.id;
    const ended = valid_until && h("span.quiet", " (until ", day(valid_until), ")");
    return h(
      "li",
      h("span.quiet", RELATIONS[relation][outward ? 0 : 1]),
      h("span", mention(outward ? target : source), ended),
    );
  };
  return paged(
    `links of ${record.id}`,
    LINKS_A_PAGE,
    async (limit) => [links.slice(0, limit), limit < links.length ? "more" : null],
    (some) => h("ul.pairs", some.map(row)),
  );
}

/** @param {Result<"get">} fetched */
function acts({ record, history }) {
  const written = { action: "remember", at: record.created_at, author: record.author, reason: null, state: null };
  const row = (/** @type {(typeof history)[0]} */ { action, at, author, reason, state }) =>
    h(
      "li",
      h("span.quiet", moment(at)),
      h(
        "span",
        h("bdi", author),
        state ? ` marked it as ${fate(state)}` : ` ${deed(action)} it`,
        reason && [": ", h("bdi", reason)],
      ),
    );
  return [
    h("ol.pairs", [written, ...history].map(row)),
    h("p.aside", h("a", { href: address("journal", "", { id: record.id }) }, "See its events in the journal")),
  ];
}
