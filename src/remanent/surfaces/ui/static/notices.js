// What the page says of its own work: outcomes, warnings and errors.

import { fill, focus, h } from "./dom.js";
import { address } from "./routes.js";

const notice = document.getElementById("notice");
const degraded = document.getElementById("degraded");
const said = new Set();

/** Remanent's own messages put names and commands in backticks. */
export function prose(text) {
  return text.split("`").map((part, index) => (index % 2 ? h("code", part) : part));
}

export function showDegraded(note) {
  if (!said.has(note)) degraded.append(h("p.box.warn", prose(note)));
  said.add(note);
}

export function clearNotices() {
  said.clear();
  fill(degraded);
  fill(notice);
}

export function announce(...content) {
  const close = () => {
    fill(notice);
    focus(document.querySelector("h1"));
  };
  const line = h("div.toast", h("div", content), h("button.plain", { onclick: close }, "Close"));
  fill(notice, line);
  focus(line);
}

/** An error with its hint, or a held operation. A fault of the page's own also goes to the console. */
export function problem(error) {
  if (error.pending) {
    const link = h("a", { href: address("review") }, error.pending);
    return h(
      "div.box.warn",
      { role: "alert" },
      h("strong", "Waiting for approval"),
      " as ",
      link,
      ". ",
      prose(error.message),
    );
  }
  if (!error.code) reportError(error);
  return h(
    "div.box.bad",
    { role: "alert" },
    h("strong", prose(error.message)),
    error.code && [" ", h("code", error.code)],
    error.hint && h("p", prose(error.hint)),
  );
}
