// What the page says of its own work: outcomes, warnings and errors.

import { fill, h, part } from "./dom.js";
import { address } from "./routes.js";
import { plain } from "./words.js";

const said = new Set();

/** Remanent's own messages put commands in backticks. @param {string} text */
export function prose(text) {
  return text.split("`").map((piece, index) => (index % 2 ? h("code", piece) : piece));
}

/** @param {string} note */
export function showDegraded(note) {
  if (!said.has(note)) part("#degraded").append(h("p.box.warn", prose(note)));
  said.add(note);
}

export function clearDegraded() {
  said.clear();
  fill(part("#degraded"));
}

/** Says what has happened. The focus stays where the person is working. @param {unknown[]} content */
export function announce(...content) {
  const close = h("button.plain", { onclick: () => fill(part("#notice")) }, "Close");
  fill(part("#notice"), h("div.toast", h("div", content), close));
}

/** An error, or a held operation. A fault of the page's own also goes to the console. @param {any} error */
export function problem(error) {
  if (error.pending) {
    const link = h("a", { href: address("review") }, "See it in Review.");
    return h(
      "div.box.warn",
      { role: "alert" },
      h("strong", "Waiting for approval."),
      " ",
      plain(error.message),
      " ",
      link,
    );
  }
  if (!error.code) reportError(error);
  // Other hints speak of operations and their arguments, which the page does not show.
  const hint =
    ["unauthenticated", "unavailable"].includes(error.code) || !/`|\bid\b|\w{12}\b/.test(error.hint) ? error.hint : "";
  return h("div.box.bad", { role: "alert" }, h("strong", prose(plain(error.message))), hint && h("p", prose(hint)));
}
