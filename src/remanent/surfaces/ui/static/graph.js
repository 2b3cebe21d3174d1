// The evidence for a record. It is a nested list, which wraps and can be read aloud, with its edges drawn in SVG.

import { h, svg } from "./dom.js";
import { badge, byline, clip, isDead, link } from "./parts.js";

const CONTEXT = 160;
const MOST_COLUMNS = 3;

export function graph({ record, sources, truncated }) {
  if (!sources.length) {
    if (record.edited) return h("p.quiet", "These words were edited after they were said.");
    return h("p.quiet", record.role ? "These are the words as they were said." : "This rests on no other record.");
  }
  const edges = [];
  const branch = (parent, box, children) =>
    children.length > 0 &&
    h(
      "ul",
      children.toSorted(doubtfulFirst).map((source) => {
        const child = node(source, parent);
        edges.push([box, child, tone(source.record)]);
        return h("li", child, branch(source.record, child, source.sources));
      }),
    );
  const root = h(
    `div.node.root.${tone(record)}`,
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

const levels = (sources) => Math.max(0, ...sources.map((source) => 1 + levels(source.sources)));
const tone = (record) => (!record || isDead(record) ? "dead" : record.stale.length ? "stale" : "sound");
const doubtfulFirst = (a, b) => (tone(a.record) === "sound") - (tone(b.record) === "sound");

function node({ id, relation, record, was, repeated }, parent) {
  if (!record) return h("div.node.dead", h("div.byline", badge("erased", "bad"), h("code", id)));
  const notes = [
    relation !== "derives_from" && `Linked as ${relation.replace("_", " ")}.`,
    was && was !== "live" && `Already ${was} when it was relied on.`,
    repeated && "Its sources are shown elsewhere in this graph.",
  ].filter(Boolean);
  return h(
    `div.node.${tone(record)}`,
    byline(record, { space: false }),
    link(id, excerpt(record.text, quotes(parent, record))),
    notes.length > 0 && h("p.aside", notes.join(" ")),
  );
}

/** Where in a source's text its dependant quotes it. Any writer can set `data`, so nothing in it is trusted. */
function quotes(parent, source) {
  const claimed = Array.isArray(parent?.data.evidence) ? parent.data.evidence : [];
  const own = claimed.filter((entry) => entry?.id === source.id && typeof entry.quote === "string" && entry.quote);
  return (own.length ? own : [{ quote: parent?.text ?? "" }])
    .map(({ quote, start }) => {
      // The server counts code points, which are never more than UTF-16 units.
      const near = source.text.indexOf(quote, Number.isInteger(start) ? start : 0);
      return [near, near + quote.length];
    })
    .filter(([start, end]) => start >= 0 && end > start)
    .sort((a, b) => a[0] - b[0]);
}

function excerpt(text, spans) {
  if (!spans.length) return clip(text, 280);
  const parts = [];
  let reached = 0;
  for (const [start, end] of spans.filter(([, end], index) => spans.slice(0, index).every((span) => span[1] < end))) {
    const before = text.slice(reached, Math.max(start, reached));
    parts.push(before.length > CONTEXT ? `…${before.slice(-CONTEXT).replace(/^[\udc00-\udfff]/, "")}` : before);
    parts.push(h("mark", clip(text.slice(Math.max(start, reached), end), 600)));
    reached = end;
  }
  return [parts, clip(text.slice(reached), CONTEXT)];
}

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
