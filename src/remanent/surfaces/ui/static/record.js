// One record: its words, its evidence, and what has happened to it.

import { actions } from "./actions.js";
import { call } from "./api.js";
import { h } from "./dom.js";
import { graph } from "./graph.js";
import { later, paged } from "./loading.js";
import { byline, day, doubts, fate, mention, moment, quotes, section, summary } from "./parts.js";
import { address } from "./routes.js";

const HEADLINE = 160;
const MOST_VERSIONS = 15;
const LINKS_A_PAGE = 12;
const INWARD = {
  derives_from: "supports",
  supersedes: "superseded by",
  invalidates: "invalidated by",
  cites: "cited by",
  causes: "caused by",
  contradicts: "contradicts",
  updates: "followed by",
  repeats: "repeated by",
  related_to: "related to",
};

export async function record({ id }) {
  const fetched = await call("get", { id, around: 3 });
  const { record, links, around, history } = fetched;
  const isHeadline = !record.title && record.text.length <= HEADLINE && !record.text.includes("\n");
  const { retraction } = record;
  const doubted = doubts(record);
  return [
    h(
      "header.record",
      h(
        "div",
        byline(record),
        h("h1.stored", record.title || (isHeadline ? record.text : `${record.kind} ${record.id}`)),
      ),
      actions(record),
    ),
    !isHeadline && h("p.text.stored", record.text),
    quotes(record),
    retraction &&
      h("p.box.bad", "Forgotten on ", day(retraction.at), retraction.reason && [": ", h("bdi", retraction.reason)]),
    doubted && h("div.box.warn", doubted),
    section("Evidence", later(call("why", { id: record.id }).then(graph))),
    h(
      "div.columns",
      h(
        "div",
        around.length > 0 && section("Conversation", conversation(fetched)),
        section("Versions", later(versions(fetched))),
        links.length > 0 && section("Links", later(linked(record, links))),
        section("History", acts(record, history)),
      ),
      section("Fields", fields(fetched)),
    ),
  ];
}

function conversation({ record, around, before }) {
  const turns = around.toSpliced(before, 0, record);
  return h(
    "ol.rows.compact",
    turns.map((turn) =>
      h("li", { "aria-current": turn === record && "true" }, summary(turn, undefined, { space: false })),
    ),
  );
}

async function versions(fetched) {
  const walk = async (from, to) => {
    const found = [];
    let { record, links } = fetched;
    while (found.length <= MOST_VERSIONS) {
      const next = links.find(
        (link) => link.relation === "supersedes" && !link.valid_until && link[from] === record.id,
      );
      if (!next) break;
      try {
        ({ record, links } = await call("get", { id: next[to], budget: 500 }));
      } catch (error) {
        if (error.code === "not_found") break; // erased; Links says so
        throw error;
      }
      found.push(record);
    }
    return found;
  };
  const [newer, older] = await Promise.all([walk("target", "source"), walk("source", "target")]);
  if (!newer.length && !older.length) return h("p.quiet", "This is the only version.");
  const rows = [...newer.toReversed(), fetched.record, ...older].map((version) =>
    h("li", { "aria-current": version === fetched.record && "true" }, summary(version, undefined, { space: false })),
  );
  const cut = Math.max(newer.length, older.length) > MOST_VERSIONS;
  return [h("ol.rows.compact", rows), cut && h("p.aside", "There may be more. Open the first or the last to go on.")];
}

function linked(record, links) {
  const row = ({ source, relation, target, valid_until }) => {
    const outward = source === record.id;
    const name = outward ? relation.replace("_", " ") : (INWARD[relation] ?? `← ${relation.replace("_", " ")}`);
    const ended = valid_until && h("span.quiet", " (ended ", day(valid_until), ")");
    return h("li", h("span.quiet", name), h("span", mention(outward ? target : source), ended));
  };
  return paged("ul.pairs", (start = 0) => {
    const end = start + LINKS_A_PAGE;
    return [links.slice(start, end).map(row), end < links.length && end];
  });
}

function acts(record, history) {
  const written = { action: "written", at: record.created_at, author: record.author };
  const row = ({ action, at, author, reason, state }) =>
    h(
      "li",
      h("span.quiet", moment(at)),
      h("span", action, state && ` to ${state}`, " by ", h("bdi", author), reason && [": ", h("bdi", reason)]),
    );
  return [
    h("ol.pairs", [written, ...history].map(row)),
    h("p.aside", h("a", { href: address("journal", "", { id: record.id }) }, "See its events in the journal")),
  ];
}

function fields({ record, stages }) {
  const code = (text) => text && h("code", text);
  const effort = record.kind === "effort" ? record.id : record.effort;
  const rows = {
    Id: code(record.id),
    Ref: code(record.ref),
    Key: code(record.key),
    Standing: fate(record.standing),
    Effort: effort && h("a", { href: address("efforts", effort) }, record.effort ?? "Brief and timeline"),
    Tags:
      record.tags.length > 0 &&
      record.tags.map((tag) => [h("a.stored", { href: address("search", "", { tags: tag }) }, tag), " "]),
    Speaker: record.speaker,
    Session: record.session,
    Happened: moment(record.at),
    "True from": record.valid_from !== record.at && moment(record.valid_from),
    "True until": record.valid_until && moment(record.valid_until),
    Expires: record.expires_at && moment(record.expires_at),
    Confidence: `${record.confidence} (${record.confidence_tier})`,
    Priority: String(record.priority),
    Source: code(record.source_uri),
    Citations:
      record.citations.length > 0 &&
      record.citations.map(({ uri, title }) => h("div", title && [h("bdi", title), " "], code(uri))),
    Consolidation: Object.entries(stages)
      .filter(([, { status }]) => status !== "received" && status !== "done")
      .map(([stage, { status, reason }]) => `${stage}: ${status}${reason ? ` (${reason})` : ""}`)
      .join("\n"),
    Signed: record.signer && [code(record.signer), ` (${record.attestation.replace("_", " ")})`],
    Peer: record.peer,
  };
  const data =
    Object.keys(record.data).length > 0 &&
    h("details", h("summary", "Data"), h("pre", JSON.stringify(record.data, null, 2)));
  return [
    h(
      "dl",
      Object.entries(rows).map(([name, value]) => value && [h("dt", name), h("dd.stored", value)]),
    ),
    data,
  ];
}
