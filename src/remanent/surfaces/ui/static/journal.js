// The signed journal, and checking it.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { paged } from "./lists.js";
import { button } from "./loading.js";
import { prose } from "./notices.js";
import { empty, link, mention, moment } from "./parts.js";
import { address, scope } from "./routes.js";
import { counted, deed, memories } from "./words.js";

/** @import { Result, Route } from "./types.js" */

/** @param {Route} route */
export function journal({ parameters }) {
  const id = parameters.get("id") ?? undefined;
  const outcome = h("div", { role: "status" });
  const verify = async () => {
    fill(outcome, h("p.box", "Checking every event, signature and record. A large store takes a while."));
    fill(outcome, verdict(await call("verify", { id })));
  };
  const about = id
    ? ["Events that touched ", mention(id), ". ", h("a", { href: address("journal") }, "Show all")]
    : "Every change, signed and chained to the one before it. Newest first.";
  return [
    h(
      "header.record",
      h("div", h("h1", "Journal"), h("p.quiet", about)),
      button("Verify", verify, "primary", (box) => fill(outcome, box)),
    ),
    outcome,
    paged(
      location.hash,
      25,
      async (limit, cursor) => {
        const { events, next_cursor } = await call("audit", { space: scope(), id, limit, cursor });
        return [events, next_cursor];
      },
      (events) =>
        events.length
          ? h("ol.events", events.map(event))
          : empty("No events", "Each change to memory will be listed here."),
    ),
  ];
}

/** @param {Result<"audit">["events"][0]} shown */
function event({ at, operation, actor, changes, notes }) {
  const records = [...new Set([...(changes["records added"] ?? []), ...(changes["records changed"] ?? [])])];
  const erased = changes["records erased"]?.length;
  const reasons = notes.filter((note) => !note.startsWith("policy:")).map((note) => note.replace(/^\w+: ?/, ""));
  return h(
    "li",
    h("span.quiet", moment(at)),
    h("span", h("bdi", actor), " ", h("strong", deed(operation))),
    h(
      "div",
      records.length > 0 && mention(records[0]),
      records.length > 1 && h("span.quiet", ` and ${(records.length - 1).toLocaleString()} more`),
      erased && memories(erased),
      reasons.map((reason) => reason && h("p.aside.stored", reason)),
    ),
  );
}

/** @param {Result<"verify">} result */
function verdict({ ok, events, problems, signers }) {
  const said = ok
    ? `Verified: ${counted(events, "event")}, and what is stored matches them.`
    : `Not verified: ${counted(problems.length, "problem")}.`;
  return h(
    ok ? "div.box.good" : "div.box.bad",
    h("strong", said),
    h(
      "ul",
      problems.map(({ message, id }) => h("li", prose(message), id && [" ", link(id, "Open it")])),
      signers.map(({ id, events, local }) =>
        h(
          "li",
          local ? "This installation's key" : ["The key ", h("code", id)],
          ` signed ${counted(events, "event")}.`,
        ),
      ),
    ),
  );
}
