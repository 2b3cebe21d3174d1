// Every change that the page makes, each with its inverse.

import { call } from "./api.js";
import { isTyping, part } from "./dom.js";
import { button } from "./loading.js";
import { announce, problem } from "./notices.js";
import { changed } from "./store.js";
import { counted, fate, memories } from "./words.js";

/** @import { Memory, Request } from "./types.js" */
/** @typedef {(inverse: () => Promise<unknown>) => void} Undoable notes how to take back a step that was just made */

const ids = (/** @type {Memory[]} */ records) => records.map(({ id }) => id);
const masked = (/** @type {number} */ count) => (count ? ` ${counted(count, "secret")} masked.` : "");
/** The newest correction, whose line takes the focus. */
export const lastWritten = { id: "" };
const OUTDATED = "Marked as outdated";
/** The record through which the page puts another out of date. It is not listed. @param {Memory} record */
export const isMark = ({ text, standing }) => text === OUTDATED && standing === "expired";
const UNDONE = "Undone on the page";

/** Each action makes its change, notes the inverse of each step, and returns what to tell the person. */
const ACTIONS = {
  /** @param {{text: string, kind: string, space: string}} given @param {Undoable} undoable */
  async add(given, undoable) {
    const { record, redacted } = await call("remember", given);
    undoable(() => call("forget", { id: record.id, reason: UNDONE }));
    if (record.kind === "decision") await call("transition", { id: record.id, to: "accepted", keep_rivals: true });
    return `Added.${masked(redacted)}`;
  },

  /** @param {{record: Memory, text?: string, title?: string, reason?: string, keep?: string, kind?: string}} given @param {Undoable} undoable */
  async correct({ record: old, keep, kind, ...changes }, undoable) {
    const { space, tags, pinned } = old;
    const asAnother = { kind, space, tags, pinned, text: changes.text ?? old.text, supersedes: [old.id] };
    const { record, redacted } = await (kind
      ? call("remember", asAnother)
      : call("revise", { id: old.id, ...changes }));
    lastWritten.id = record.id;
    undoable(async () => {
      await call("unlink", { source: record.id, relation: "supersedes", target: old.id });
      await call("forget", { id: record.id, reason: UNDONE });
    });
    if (keep && record.state !== keep) await call("transition", { id: record.id, to: keep });
    const { links } = await call("get", { id: old.id, budget: 0 });
    const resting = links.filter(
      (link) => link.relation === "derives_from" && link.target === old.id && !link.valid_until,
    );
    const stale = resting.length ? " What rested on the old words may be out of date: see Review." : "";
    return `Corrected.${masked(redacted)}${stale}`;
  },

  /** @param {{records: Memory[], pinned?: boolean}} given @param {Undoable} undoable */
  async pin({ records, pinned = true }, undoable) {
    for (const { id } of records.filter((record) => record.pinned !== pinned)) {
      await call("revise", { id, pinned });
      undoable(() => call("revise", { id, pinned: !pinned }));
    }
    return pinned ? `Pinned ${memories(records.length)}. Agents are told what is pinned first.` : "Unpinned.";
  },

  /**
   * A record is put out of date by another. That one has expired from the start, so no agent is told of it.
   * @param {{records: Memory[]}} given @param {Undoable} undoable
   */
  async outdate({ records }, undoable) {
    for (const { id, space, effort } of records) {
      const within = effort ? { kind: "finding", effort } : { kind: "event" };
      const mark = { text: OUTDATED, space, invalidates: [id], expires_at: "2000-01-01", ...within };
      const { record } = await call("remember", mark);
      undoable(() => call("unlink", { source: record.id, relation: "invalidates", target: id }));
    }
    return `Marked ${memories(records.length)} as outdated.`;
  },

  /** @param {{id: string}} given @param {Undoable} undoable */
  async reinstate({ id }, undoable) {
    for (const { source, relation, target, valid_until } of (await call("get", { id, budget: 0 })).links) {
      if (relation !== "invalidates" || target !== id || valid_until) continue;
      await call("unlink", { source, relation, target });
      undoable(() => call("link", { source, relation, target }));
    }
    return "It holds again.";
  },

  /** @param {{records: Memory[], reason?: string}} given @param {Undoable} undoable */
  async forget({ records, reason = "Forgotten on the page" }, undoable) {
    const fresh = ids(records.filter(({ standing }) => standing !== "retracted"));
    if (!fresh.length) return "That is forgotten already.";
    const { affected } = await call("forget", { ids: fresh, reason });
    undoable(() => call("restore", { ids: fresh }));
    return `Forgot ${memories(fresh.length)}${affected.length > fresh.length ? ", and what was drawn from that alone" : ""}.`;
  },

  /** @param {{records: Memory[]}} given @param {Undoable} undoable */
  async restore({ records }, undoable) {
    const { affected } = await call("restore", { ids: ids(records) });
    for (const { id, standing, expires_at } of records) {
      undoable(() =>
        standing === "expired" && expires_at ? call("revise", { id, expires_at }) : call("forget", { id }),
      );
    }
    return `Restored ${memories(affected.length)}.`;
  },

  /** @param {{id: string}} given @param {Undoable} undoable */
  async reaffirm({ id }, undoable) {
    if ((await call("reaffirm", { id })).changed) undoable(() => call("restore", { id, undo: true }));
    return "Confirmed as still true.";
  },

  /** @param {{id: string, to: string, reason?: string, evidence?: string[], said?: string}} given @param {Undoable} undoable */
  async move({ said, ...given }, undoable) {
    const { changed, rejected } = await call("transition", given);
    if (changed) undoable(() => call("restore", { id: given.id, undo: true }));
    return (
      said ??
      `It is now ${fate(given.to)}.${rejected.length ? ` That rejects ${counted(rejected.length, "rival")}.` : ""}`
    );
  },

  /** @param {{request: Request, option?: string}} given @param {Undoable} undoable */
  async approve({ request: { id, operation }, option }, undoable) {
    const { status, error, records } = (await call("approve", { id, option })).request;
    if (status === "done" && records.length) undoable(() => takeBack(operation, records));
    if (error) return `Approved, but it failed. ${error}`;
    return status === "done" ? "Approved and done." : "Your approval is counted. It needs more.";
  },

  /** @param {{request: Request}} given */
  async deny({ request: { id } }) {
    await call("deny", { id });
    return "Denied. Nothing was changed, and it can be asked for again.";
  },
};

/** Takes back an operation that was approved. The first of its records is the one that it wrote. */
async function takeBack(/** @type {string} */ operation, /** @type {string[]} */ records) {
  if (operation === "forget") return call("restore", { ids: records });
  if (["transition", "reaffirm"].includes(operation)) return call("restore", { id: records[0], undo: true });
  if (operation === "capture" || operation === "restore") return call("forget", { ids: records, reason: UNDONE });
  for (const { source, relation, target, valid_until } of (await call("get", { id: records[0], budget: 0 })).links) {
    const ends = relation === "supersedes" || relation === "invalidates";
    if (ends && source === records[0] && !valid_until) await call("unlink", { source, relation, target });
  }
  return call("forget", { id: records[0], reason: UNDONE });
}

/** The inverses of this tab's actions, oldest first. @type {(() => Promise<unknown>)[][]} */
const done = [];

/**
 * Runs an action, redraws what it changed, and offers to undo it. If it fails half way, that half can be undone.
 * @template {keyof typeof ACTIONS} Name @param {Name} name @param {Parameters<(typeof ACTIONS)[Name]>[0]} given
 */
export async function perform(name, given) {
  /** @type {(() => Promise<unknown>)[]} */
  const inverses = [];
  try {
    const said = await ACTIONS[name](/** @type {never} */ (given), (inverse) => inverses.push(inverse));
    announce(said, " ", inverses.length > 0 && button("Undo", undo));
  } finally {
    if (inverses.length) done.push(inverses);
    await changed();
  }
}

async function undo() {
  const inverses = done.at(-1);
  if (!inverses) return announce("There is nothing to undo.");
  try {
    while (inverses.length) await inverses.pop()?.();
    announce("Undone.");
  } finally {
    if (!inverses.length) done.pop();
    await changed();
  }
}

addEventListener("keydown", (event) => {
  if (isTyping(event) || event.key !== "z" || !(event.ctrlKey || event.metaKey) || event.shiftKey) return;
  event.preventDefault();
  const main = part("main");
  main.setAttribute("aria-busy", "true");
  undo()
    .catch((error) => announce(problem(error)))
    .finally(() => main.removeAttribute("aria-busy"));
});
