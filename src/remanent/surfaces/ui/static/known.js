// The first screen: what is known in the chosen space, beside what an agent would be told.

import { perform } from "./actions.js";
import { call, post } from "./api.js";
import { form } from "./dialogs.js";
import { fill, focus, h } from "./dom.js";
import { line } from "./line.js";
import { keyed, recordList } from "./lists.js";
import { button, live } from "./loading.js";
import { empty } from "./parts.js";
import { address, chosenSpaces, scope } from "./routes.js";
import { recordOf } from "./store.js";
import { bySubject } from "./subjects.js";
import { told } from "./told.js";
import { capital, counted, kind, PLAIN_KINDS, spaceName } from "./words.js";

/** @import { Arguments, Memory, Route } from "./types.js" */

const PAGE = 150;
const NOTES = ["note", "observation", "pattern", "hypothesis", "claim", "event"];
/** @type {[string, Arguments<"records">][]} */
const SECTIONS = [
  ["Rules", { kinds: ["constraint", "preference"] }],
  ["Facts and decisions", { kinds: ["fact", "decision", "finding"] }],
  ["Lessons", { kinds: ["lesson", "failure", "reflection"] }],
  ["Open work", { kinds: ["todo", "issue", "goal", "risk"], state: ["open", "active"] }],
  ["Notes", { kinds: NOTES, origins: ["user", "agent"], source: "none" }],
];
const START = "Run `remanent setup` to connect your agents, or add something yourself.";

/** @param {Route} route */
export async function known({ parameters }) {
  const { last } = await post("/visit", scope());
  const row = keyed((record) => line(record, Boolean(last) && new Date(record.created_at) > new Date(last)));
  const name = chosenSpaces().map(spaceName).join(" and ");
  const editor = h("div");
  const add = button("Add", () => {
    const close = () => fill(editor) && focus(add);
    fill(editor, addition(close)).querySelector("textarea")?.focus();
  });
  const jump = button("What an agent is told", () => focus(document.querySelector(".told h2")), "narrow");
  return h(
    "div.known",
    h(
      "div",
      h(
        "header.record",
        h("h1.stored", name ? `What is known in ${name}` : "What is known"),
        h("div.actions", jump, add),
      ),
      editor,
      live(whenBare),
      SECTIONS.map(([title, filters]) => part(title, filters, row)),
    ),
    told(parameters.get("prompt") ?? ""),
  );
}

/** @param {string} title @param {Arguments<"records">} filters @param {ReturnType<typeof keyed>} row */
function part(title, filters, row) {
  return recordList({ ...filters, space: scope() }, PAGE, async (records, total, hasMore) => {
    const standing = records.filter(({ state }) => state !== "rejected" && state !== "deprecated");
    const older = hasMore ? await pinnedBeyond(records, filters.kinds ?? []) : [];
    const pinned = [...standing.filter((record) => record.pinned), ...older];
    const groups = bySubject(standing.filter((record) => !record.pinned));
    const count = !hasMore
      ? standing.length.toLocaleString()
      : `the newest ${standing.length} of ${total?.toLocaleString() ?? "many"}`;
    return (
      standing.length > 0 &&
      h(
        "section",
        h("h2", title, " ", h("span.quiet", count)),
        pinned.length > 0 && h("ul.lines", pinned.map(row)),
        groups.map(([subject, members]) => [
          (subject || groups.length > 1) && h("h3.stored", subject ? capital(subject) : "Other subjects"),
          h("ul.lines", members.map(row)),
        ]),
      )
    );
  });
}

/** The pinned records that a list has not reached. A brief names those first. @param {Memory[]} listed @param {string[]} kinds */
async function pinnedBeyond(listed, kinds) {
  const { ids } = await call("brief", { space: scope() });
  const found = await Promise.all(ids.filter((id) => !listed.some((one) => one.id === id)).map(recordOf));
  return found.filter((record) => record.pinned && kinds.includes(record.kind));
}

/** Says why the screen is empty, if it is. */
async function whenBare() {
  const kinds = SECTIONS.flatMap(([, filters]) => filters.kinds ?? []);
  if ((await call("records", { space: scope(), kinds, limit: 1 })).records.length) return;
  const { total } = await call("records", { space: scope(), limit: 1 });
  if (total === 0) return empty("Nothing is remembered here yet", START);
  const stored = `${total ? counted(total, "message") : "Many messages"} or other records are stored.`;
  return [
    empty("Nothing lasting has been picked out yet", `${stored} \`remanent consolidate\` reads them.`),
    h("p.aside", h("a", { href: address("search") }, "See them")),
  ];
}

/** @param {() => void} close */
function addition(close) {
  const text = h("textarea", { rows: 2, placeholder: "One statement that makes sense by itself" });
  const sort = h(
    "select",
    PLAIN_KINDS.map((value) => h("option", { value }, capital(kind(value)))),
  );
  const space = h(
    "select",
    (chosenSpaces().length ? chosenSpaces() : ["personal"]).map((value) => h("option", { value }, spaceName(value))),
  );
  const content = [
    h("label", "Text", text),
    h("div.filters", h("label", "It is a", sort), h("label", "Keep it in", space)),
  ];
  return form("Save", content, () => perform("add", { text: text.value, kind: sort.value, space: space.value }), close);
}
