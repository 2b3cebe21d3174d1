// One line of what is known. It opens to the words that were said, its subject's history, and its controls.

import { lastWritten } from "./actions.js";
import { controls } from "./controls.js";
import { fill, focus, h } from "./dom.js";
import { live } from "./loading.js";
import { badge, badges, clip, day, doubts, link, marked, quotedIn } from "./parts.js";
import { address } from "./routes.js";
import { pick } from "./selection.js";
import { detailsOf } from "./store.js";
import { capital, fate, spaceName, who } from "./words.js";

/** @import { Memory } from "./types.js" */

const MOST_SOURCES = 3;
/** The lines that are open, which stay so when the list is drawn again. @type {Set<string>} */
const opened = new Set();

/** @param {Memory} record @param {boolean} isNew */
export function line(record, isNew) {
  const body = h("div.opened");
  const ontoggle = () => {
    opened[details.open ? "add" : "delete"](record.id);
    if (details.open && !body.firstChild)
      fill(
        body,
        controls(record, focusCorrection),
        doubts(record),
        live(() => background(record)),
      );
  };
  const titled =
    record.title && !record.text.startsWith(record.title) ? `${record.title}: ${record.text}` : record.text;
  const marks = h(
    "span.marks",
    isNew && badge("new", "fresh"),
    badges(record, { state: !["accepted", "open", "active"].includes(record.state ?? "") }),
    record.later.length > 0 && badge("may have changed", "warn"),
    day(record.at),
  );
  const details = h(
    "details",
    { open: opened.has(record.id), ontoggle },
    h("summary", h("span.said.stored", clip(titled, 600)), marks),
    body,
  );
  return h("li.line", pick(record), details);
}

const focusCorrection = () => focus(document.querySelector(`[data-id="${lastWritten.id}"] summary`));

/** @param {Memory} record */
async function background(record) {
  const { subject } = await detailsOf(record.id);
  const sources = await Promise.all(record.sources.slice(0, MOST_SOURCES).map((id) => detailsOf(id).catch(erased)));
  const isOfTurns = sources.every((found) => found?.record.role);
  const said = (/** @type {Memory} */ source) =>
    h(
      "blockquote",
      h("p.stored", marked(source.text, quotedIn(source, record), 160)),
      h(
        "p.aside",
        h("bdi", capital(who(source))),
        ", ",
        day(source.at),
        ". ",
        source.role
          ? h("a", { href: address("conversation", source.id) }, "Read the conversation")
          : link(source.id, "Open"),
      ),
    );
  const then = (/** @type {Memory} */ other) =>
    h(
      "li",
      h("span.quiet", day(other.at)),
      h(
        "span",
        link(other.id, clip(other.text, 200)),
        " ",
        other.standing !== "live" && badge(fate(other.standing), "bad"),
      ),
    );
  return [
    sources.length > 0 && [
      h("h4", record.origin === "derived" ? "What was said" : isOfTurns ? "What was said before" : "It rests on"),
      sources.map((found) => found && said(found.record)),
    ],
    subject.length > 0 && [h("h4", "On the same subject"), h("ol.pairs", subject.map(then))],
    h(
      "p.aside",
      h("bdi", `From ${who(record)}, in ${spaceName(record.space)}.`),
      " ",
      link(record.id, "Everything about it"),
    ),
  ];
}

/** The line's doubts already say that a source is gone. @param {any} error */
function erased(error) {
  if (error.code !== "not_found") throw error;
  return null;
}
