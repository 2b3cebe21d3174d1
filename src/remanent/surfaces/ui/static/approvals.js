// Held operations, each as what it would change.

import { perform } from "./actions.js";
import { call } from "./api.js";
import { dialog } from "./dialogs.js";
import { h } from "./dom.js";
import { button, later, live } from "./loading.js";
import { badge, mention, moment, summary } from "./parts.js";
import { scope } from "./routes.js";
import { fate, kind, label, memories, phrase, plain, spaceName } from "./words.js";

/** @import { Request } from "./types.js" */

/** The arguments that name records, each with what would be done to those. @type {Record<string, string>} */
const NAMING = {
  id: "The memory",
  ids: "The memories",
  source: "From",
  target: "To",
  supersedes: "It would replace",
  invalidates: "It would put out of date",
  derives_from: "It would rest on",
  evidence: "The evidence",
  cites: "It would cite",
};
/** @type {Record<string, (given: any) => string>} */
const WISHES = {
  remember: ({ kind: name = "note" }) => `add ${name === "todo" ? "" : "a "}${kind(name)}`,
  capture: () => "store a conversation",
  revise: () => "change a memory",
  transition: ({ to }) => `mark a memory as ${fate(to)}`,
  reaffirm: () => "confirm that a memory is still true",
  forget: () => "forget",
  restore: () => "bring back",
  erase: () => "erase, for good",
  consolidate: () => "pick out what lasts from conversations",
};

const FINAL = "Denying erases the words of the request, so it cannot be undone. Its sender can ask again.";

export function approvals() {
  const isWithin = (/** @type {string} */ space) =>
    scope().some((parent) => parent === "/" || `${space}/`.startsWith(`${parent}/`));
  return live(async () => {
    const requests = (await call("approvals", {})).requests.filter(({ needs }) =>
      needs.some(({ space }) => isWithin(space)),
    );
    return requests.length ? h("ol.queue", requests.map(item)) : h("p.quiet", "Nothing waits for approval.");
  });
}

/** @param {Request} request */
function item(request) {
  const { id, operation, requester, needs, question, votes, expires_at, may_approve } = request;
  const wish = WISHES[operation]?.(request.arguments ?? {}) ?? label(operation).toLowerCase();
  const options = question?.options.filter((option) => option !== "deny") ?? [undefined];
  const deny = () => perform("deny", { request });
  return h(
    "li",
    { "data-id": id },
    h("p", h("strong.stored", `${requester} asks to ${wish}`), h("bdi.quiet", ` in ${spaceName(needs[0].space)}`)),
    question && h("p.stored", h("strong", question.prompt)),
    changes(request),
    needs.map(({ why }) => h("p.aside.stored", plain(why))),
    h(
      "div.byline",
      h("span", "It lapses on ", moment(expires_at), "."),
      votes.map(({ principal }) => badge(`approved by ${principal}`, "good")),
      !may_approve && h("span", "Someone else must approve it."),
    ),
    h(
      "div.actions",
      may_approve &&
        options.map((option) => button(option ?? "Approve", () => perform("approve", { request, option }))),
      button("Deny", () => dialog("Deny this request?", "Deny", h("p", FINAL), deny), "danger"),
    ),
  );
}

/** @param {Request} request */
function changes({ operation, arguments: held, needs }) {
  const { space, kind: _, to: __, ...given } = held ?? {};
  const row = (/** @type {string} */ name, /** @type {unknown} */ content) => [
    h("dt.stored", name),
    h("dd.stored", content),
  ];
  if (operation === "forget" || operation === "restore" || operation === "erase") {
    const named = given.id || given.ids ? [needs[0].space] : space;
    const rehearsal = call(operation, /** @type {{}} */ ({ ...held, space: space ?? named, dry_run: true })).then(
      ({ affected, preview }) => [
        h(
          "p",
          `That would take ${memories(affected.length)}${affected.length > preview.length ? ", among them" : ""}:`,
        ),
        h(
          "ul.rows.compact",
          preview.map((record) => h("li", summary(record, { space: false }))),
        ),
      ],
    );
    return h(
      "div.arguments",
      later(rehearsal),
      given.reason && h("dl", row("Reason", given.reason)),
      given.principal && h("dl", row("And the user", given.principal)),
    );
  }
  const shown = (/** @type {[string, any]} */ [name, value]) => {
    if (name in NAMING)
      return row(
        NAMING[name],
        [value].flat().map((id) => h("div", mention(id))),
      );
    if (name === "messages") return value.map((/** @type {any} */ message) => row(label(message.role), message.text));
    return row(label(name), phrase(value));
  };
  return h("dl.arguments", Object.entries(given).map(shown));
}
