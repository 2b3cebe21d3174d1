// The particulars of one record.

import { h } from "./dom.js";
import { moment } from "./parts.js";
import { address } from "./routes.js";
import { label, phrase } from "./words.js";

/** What consolidation keeps in `data` for itself. The evidence and the byline show the same in words. */
const INTERNAL = ["evidence", "grounds", "label", "method", "score", "change", "exclusive", "old", "new", "about"];

/** @param {import("./types.js").Memory} record */
export function fields(record) {
  const code = (/** @type {string | null} */ text) => text && h("code", text);
  const effort = record.kind === "effort" ? record.id : record.effort;
  const data = Object.entries(record.data).filter(([name]) => !(INTERNAL.includes(name) && "method" in record.data));
  const tag = (/** @type {string} */ name) => [
    h("a.stored", { href: address("search", "", { tag: name }) }, name),
    " ",
  ];
  const rows = [
    ["Happened", moment(record.at)],
    ["True from", record.valid_from !== record.at && moment(record.valid_from)],
    ["True until", record.valid_until && moment(record.valid_until)],
    ["Expires", record.expires_at && moment(record.expires_at)],
    ["How sure", `${Math.round(100 * record.confidence)}%`],
    ["Priority", record.priority !== 5 && `${record.priority} of 10`],
    ["Effort", effort && h("a", { href: address("efforts", effort) }, "Its brief and timeline")],
    ["Tags", record.tags.length > 0 && record.tags.map(tag)],
    ["Source", code(record.source_uri)],
    [
      "Citations",
      record.citations.length > 0 &&
        record.citations.map(({ uri, title }) => h("div", title && [h("bdi", title), " "], code(uri))),
    ],
    ["Received from", record.peer],
    ...data.map(([name, value]) => [label(name), phrase(value)]),
  ];
  const forPrograms = [
    ["Id", code(record.id)],
    ["Ref", code(record.ref)],
    ["Key", code(record.key)],
    ["Space", code(record.space)],
    ["Session", code(record.session)],
    ["Signed with", code(record.signer)],
  ];
  const list = (/** @type {unknown[][]} */ pairs) =>
    h(
      "dl",
      pairs.map(([name, value]) => value && [h("dt.stored", name), h("dd.stored", value)]),
    );
  return [list(rows), h("details", h("summary", "Its names, for programs"), list(forPrograms))];
}
