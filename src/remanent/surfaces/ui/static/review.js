// What waits for a person: approvals, contradictions and stale records.

import { call } from "./api.js";
import { fill, focus, h } from "./dom.js";
import { button, later, paged } from "./loading.js";
import { prose } from "./notices.js";
import { badge, clip, doubts, link, mention, moment, section, summary } from "./parts.js";
import { scope } from "./routes.js";

const REASON = "Settled in review";

export function review() {
  const clear = (text) => h("p.quiet", text);
  const listing = (filters, show, whenEmpty) => {
    const page = async (cursor) => {
      const { records, next_cursor } = await call("records", { space: scope(), limit: 15, cursor, ...filters });
      return [records.map(show).filter(Boolean), next_cursor];
    };
    return later(paged("ol.queue", page, clear(whenEmpty)));
  };
  const approvals = call("approvals").then(({ requests }) =>
    requests.length ? h("ol.queue", requests.map(approval)) : clear("No operation waits for approval."),
  );
  return [
    h("h1", "Review"),
    section("Approvals", later(approvals)),
    section(
      "Contradictions",
      listing({ kinds: ["contradiction"], state: ["open"] }, contradiction, "No contradiction is open."),
    ),
    section(
      "Stale records",
      listing({ stale: true }, stale, "Nothing rests on a record that has been replaced or forgotten."),
    ),
  ];
}

/** `draw(choice)` gives an item's content. A choice's work gives {said, undo}, which then takes the item's place. */
function item(title, draw) {
  const element = h("li");
  const trouble = h("div");
  const complain = (box) => fill(trouble, box);
  let settling = false;
  const open = () => fill(element, draw(choice), fill(trouble)).classList.remove("settled");
  const settle = async (work) => {
    const { said, undo } = await work();
    const reopen = async () => {
      await undo();
      open();
      focus(element);
    };
    const outcome = h("p", { role: "status" }, h("strong", said), " ", h("bdi", clip(title, 120)));
    fill(element, outcome, undo && button("Undo", reopen, complain), fill(trouble)).classList.add("settled");
    focus(element);
  };
  const choice = (label, work, selector) => {
    const once = async () => {
      if (settling) return;
      settling = true;
      await settle(work).finally(() => (settling = false));
    };
    return button(label, once, complain, selector);
  };
  open();
  return element;
}

function stale(record) {
  if (record.kind === "contradiction") return null; // settling one ends a side, which is no news
  const { id } = record;
  const reaffirm = async () => {
    await call("reaffirm", { id, reason: REASON });
    return { said: "Reaffirmed." };
  };
  const forget = async () => {
    await call("forget", { id, reason: REASON });
    return { said: "Forgotten.", undo: () => call("restore", { id }) };
  };
  return item(record.title || record.text, (choice) => [
    summary(record),
    doubts(record),
    h("div.actions", choice("Reaffirm", reaffirm), choice("Forget", forget, "button.danger")),
  ]);
}

function contradiction({ id, text, data }) {
  const move = (target, to, said) => async () => {
    await call("transition", { id: target, to, reason: REASON });
    return { said };
  };
  if (data.record) {
    // Two peers gave one record different states.
    return item(text, (choice) => [
      link(data.record, text),
      h(
        "div.actions",
        data.states.map((state) => choice(`Make it ${state}`, move(data.record, state, `Now ${state}.`))),
      ),
    ]);
  }
  return item(text, (choice) => {
    const side = (name, word) =>
      h(
        "div.side",
        later(
          call("get", { id: data[name], budget: 2000 }).then(({ record }) =>
            summary({ ...record, contradictions: [] }),
          ),
        ),
        choice(`Keep the ${word}`, move(id, name, `Kept the ${word}.`)),
      );
    return [
      h("div.sides", side("old", "earlier"), side("new", "later")),
      h(
        "div.actions",
        choice("Dismiss: both hold", move(id, "both", "Dismissed.")),
        choice("Keep neither", move(id, "neither", "Kept neither."), "button.danger"),
      ),
    ];
  });
}

function approval({ id, operation, arguments: given, requester, needs, question, votes, expires_at }) {
  const decide = (verb, option) => async () => {
    const { status, error } = (await call(verb, { id, option })).request;
    const said = { done: "Approved and done.", denied: "Denied.", pending: "Your approval is counted. It needs more." };
    return { said: error ? `Approved, but it failed. ${error}` : (said[status] ?? `It is ${status}.`) };
  };
  const options = question?.options.filter((option) => option !== "deny");
  const shown = (name, value) => {
    const text = typeof value === "string" ? value : JSON.stringify(value, null, 2);
    return [h("dt.stored", name), h("dd.stored", text, name === "id" && h("div", mention(text)))];
  };
  return item(`${operation} by ${requester}`, (choice) => [
    h(
      "div.byline",
      h("span.kind", operation),
      h("span", "asked by ", h("bdi", requester)),
      h("span", "lapses ", moment(expires_at)),
      votes.map(({ principal }) => badge(`approved by ${principal}`, "good")),
    ),
    question && h("p.stored", h("strong", question.prompt)),
    h(
      "dl.arguments",
      Object.entries(given ?? {}).map(([name, value]) => shown(name, value)),
    ),
    needs.map(({ why }) => h("p.aside.stored", prose(why))),
    h(
      "div.actions",
      options
        ? options.map((option) => choice(option, decide("approve", option)))
        : choice("Approve", decide("approve")),
      choice("Deny", decide("deny"), "button.danger"),
    ),
  ]);
}
