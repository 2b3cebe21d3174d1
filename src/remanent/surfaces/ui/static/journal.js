// The signed journal, and checking it.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { button, later, paged } from "./loading.js";
import { prose } from "./notices.js";
import { counted, empty, link, mention, moment } from "./parts.js";
import { address, scope } from "./routes.js";

const MOST_IDS = 8;

export function journal({ parameters }) {
  const id = parameters.get("id");
  const page = async (cursor) => {
    const { events, next_cursor } = await call("audit", { space: scope(), id, limit: 25, cursor });
    return [events.map(event), next_cursor];
  };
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
      button("Verify", verify, (box) => fill(outcome, box), "button.primary"),
    ),
    outcome,
    later(paged("ol.events", page, empty("No events", "Each change to memory will be listed here."))),
  ];
}

function event({ seq, at, operation, actor, signer, changes, notes }) {
  const records = [...new Set([...(changes["records added"] ?? []), ...(changes["records changed"] ?? [])])];
  const counts = Object.entries(changes).map(
    ([what, ids]) =>
      `${ids.length.toLocaleString()} ${ids.length === 1 ? what.replace(/ies /, "y ").replace(/s /, " ") : what}`,
  );
  return h(
    "li",
    h("span.quiet", moment(at)),
    h("span", h("strong", operation), " ", h("bdi.quiet", actor)),
    h(
      "div",
      records.length > 0 && mention(records[0]),
      notes.filter((note) => note !== `${operation}:`).map((note) => h("p.stored", note.replace(/^(\w+):$/, "$1"))),
      h(
        "p.aside",
        counts.join(", "),
        records.slice(1, MOST_IDS).map((id) => [" ", link(id, h("code", id))]),
      ),
    ),
    h("code.quiet", { title: `Signed by ${signer}` }, `#${seq}`),
  );
}

function verdict({ ok, events, problems, signers }) {
  const key = ({ id, events, local }) =>
    h("li", h("code", id), `${local ? ", this installation's key," : ""} signed ${counted(events, "event")}.`);
  const fault = ({ code, message, id }) =>
    h("li", h("code", code), " ", prose(message), id && [" ", link(id, h("code", id))]);
  return h(
    ok ? "div.box.good" : "div.box.bad",
    h(
      "strong",
      ok
        ? `Verified: ${counted(events, "event")}, and what is stored matches them.`
        : `Not verified: ${counted(problems.length, "problem")}.`,
    ),
    h("ul", problems.map(fault), signers.map(key)),
  );
}
