// The evidence for a record. It is a nested list, which wraps and can be read aloud, with its edges drawn in SVG.

import { h, svg } from "./dom.js";
import { badge, byline, clip, isDead, link, marked, quotedIn } from "./parts.js";
import { fate, RELATIONS } from "./words.js";

/** @import { Memory, Result } from "./types.js" */
/** @typedef {Result<"why">["sources"][0]} Source */
/** @typedef {[HTMLElement, HTMLElement, string]} Edge */

const CONTEXT = 160;
const MOST_COLUMNS = 3;

/** @param {Result<"why">} result */
export function graph({ record, sources, truncated }) {
  if (!sources.length) {
    if (record.edited) return h("p.quiet", "These words were edited after they were said.");
    return h("p.quiet", record.role ? "These are the words as they were said." : "This rests on nothing else.");
  }
  /** @type {Edge[]} */
  const edges = [];
  /** @type {(parent: Memory | null, box: HTMLElement, children: Source[]) => unknown} */
  const branch = (parent, box, children) =>
    children.length > 0 &&
    h(
      "ul",
      children.toSorted(doubtfulFirst).map((source) => {
        const child = node(source, parent ?? record);
        edges.push([box, child, tone(source.record)]);
        return h("li", child, branch(source.record, child, source.sources));
      }),
    );
  const root = h(
    "div",
    { class: `node root ${tone(record)}` },
    byline(record, { space: false }),
    h("p.stored", clip(record.text, 280)),
  );
  const lines = svg("svg", { "aria-hidden": "true" });
  const tree = h(
    levels(sources) < MOST_COLUMNS ? "div.tree.across" : "div.tree",
    lines,
    h("ul", h("li", root, branch(record, root, sources))),
  );
  new ResizeObserver(() => lines.replaceChildren(...edges.flatMap(edge))).observe(tree);
  return [
    h("div.graph", tree),
    truncated && h("p.aside", "There is more evidence than this. Open a source to follow it."),
  ];
}

/** @type {(sources: Source[]) => number} */
const levels = (sources) => Math.max(0, ...sources.map((source) => 1 + levels(source.sources)));
const tone = (/** @type {Memory | null} */ record) =>
  !record || isDead(record) ? "dead" : record.stale.length ? "stale" : "sound";
const doubtfulFirst = (/** @type {Source} */ a, /** @type {Source} */ b) =>
  Number(tone(a.record) === "sound") - Number(tone(b.record) === "sound");

/** @param {Source} source @param {Memory} parent */
function node({ id, relation, record, was, repeated }, parent) {
  if (!record) return h("div.node.dead", h("div.byline", badge("erased", "bad")));
  const notes = [
    relation !== "derives_from" && `${RELATIONS[relation][0]} this.`,
    was && was !== "live" && `Already ${fate(was)} when it was relied on.`,
    repeated && "Its sources are shown elsewhere in this graph.",
  ].filter(Boolean);
  return h(
    "div",
    { class: `node ${tone(record)}` },
    byline(record, { space: false }),
    link(id, marked(record.text, quotedIn(record, parent), CONTEXT)),
    notes.length > 0 && h("p.aside", notes.join(" ")),
  );
}

/** @param {Edge} ends */
function edge([from, to, state]) {
  const [x, y] = [to.offsetLeft, to.offsetTop + 21];
  const right = from.offsetLeft + from.offsetWidth;
  const middle = (right + x) / 2;
  const d =
    x > right
      ? `M${right} ${from.offsetTop + 21}C${middle} ${from.offsetTop + 21} ${middle} ${y} ${x} ${y}`
      : `M${x - 14} ${from.offsetTop + from.offsetHeight}V${y - 8}q0 8 8 8H${x}`;
  return [svg(`path.${state}`, { d }), svg(`path.tip.${state}`, { d: `M${x} ${y}l-6 -3.5v7z` })];
}
