// What an agent would be told. It comes from `brief`, called as the hooks call it.

import { call } from "./api.js";
import { h } from "./dom.js";
import { live } from "./loading.js";
import { link } from "./parts.js";
import { address, chosenSpaces, readdress } from "./routes.js";
import { counted } from "./words.js";

/** @import { Result } from "./types.js" */

const BUDGETS = { start: 500, prompt: 1250 };
const PAUSE_MS = 250;

/** A project's agents also read `personal`. */
function spacesRead() {
  const chosen = chosenSpaces();
  const isProject = chosen.some((space) => /^[\w.-]+-[0-9a-f]{8}$/.test(space));
  return [...new Set([...chosen, ...(isProject ? ["personal"] : [])])];
}

/** @param {string} typed the prompt in the address */
export function told(typed) {
  const spaces = spacesRead();
  // As default spaces, and not as an argument, so that what the hooks leave out is left out here.
  /** @type {Record<string, string>} */
  const headers = spaces.length ? { "remanent-spaces": spaces.map(encodeURIComponent).join(",") } : {};
  const space = spaces.length ? undefined : ["/"];
  let timer = 0;
  const oninput = () => {
    clearTimeout(timer);
    shown.setAttribute("aria-busy", "true");
    timer = window.setTimeout(() => {
      if (prompt.isConnected) readdress(address("known", "", { prompt: prompt.value }));
      shown.reload();
    }, PAUSE_MS);
  };
  const prompt = h("input", {
    id: "prompt",
    type: "search",
    value: typed,
    placeholder: "Type what you might ask",
    oninput,
  });
  const shown = live(async () => {
    const query = prompt.value.trim();
    const start = await call("brief", { space, budget: BUDGETS.start }, headers);
    const asked =
      query &&
      (await call("brief", { space, budget: BUDGETS.prompt, query, moment: "prompt", given: start.ids }, headers));
    return [
      asked && block("For this prompt", asked, "Nothing. No memory bears on it, beyond what is told at the start."),
      block("At the start of a conversation", start, "Nothing yet."),
    ];
  });
  return h(
    "aside.told",
    h("h2", "What an agent is told"),
    !spaces.length && h("p.aside", "An agent reads only its own spaces. Choose one above to see just what it gets."),
    h("label", "Try a prompt", prompt),
    shown,
  );
}

/** @param {string} title @param {Result<"brief">} result @param {string} whenEmpty */
function block(title, result, whenEmpty) {
  return [
    h("h3", title, " ", h("span.quiet", counted(result.tokens, "token"))),
    result.text ? brief(result) : h("p.quiet", whenEmpty),
  ];
}

/** A brief, word for word, with each id as a link. Only the ids that Remanent says it showed count. */
export function brief(/** @type {Result<"brief">} */ { text, ids }) {
  const linked = (/** @type {string} */ words) =>
    words.split(/\b([0-9a-z]{12}|[0-9a-z]{6})\b/).map((piece, index) => {
      const id = index % 2 ? ids.find((one) => one.startsWith(piece)) : undefined;
      return id ? link(id, h("code", piece)) : piece;
    });
  const line = (/** @type {string} */ words) =>
    /^(?:- |! | {2}|\[)/.test(words)
      ? h("p.stored", linked(words))
      : h("p.heading.stored", linked(words.replace(/^## /, "")));
  return h("div.brief", text.split("\n").filter(Boolean).map(line));
}
