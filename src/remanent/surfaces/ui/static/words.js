// Remanent's names, in a newcomer's words.

/** @import { Memory } from "./types.js" */

/** @type {Record<string, string>} */
const KINDS = { constraint: "rule", todo: "open work", turn: "message", compaction: "summary", persona: "profile" };
/** @type {Record<string, string>} */
const FATES = {
  retracted: "forgotten",
  superseded: "replaced",
  invalidated: "out of date",
  absent: "absent from this checkout",
  code_gone: "gone from the code",
  code_rewritten: "rewritten in the code",
  wontfix: "not to be fixed",
};
export const ORIGINS = {
  user: "The user",
  agent: "An agent",
  derived: "Kept from a conversation",
  tool: "A tool",
  service: "The system",
};
/** What a link says, read from its source and from its target. @type {Record<string, string[]>} */
export const RELATIONS = {
  related_to: ["It is related to", "It is related to"],
  supersedes: ["It replaces", "It was replaced by"],
  invalidates: ["It shows to be wrong", "It was put out of date by"],
  updates: ["It is the later word on", "A later word is"],
  repeats: ["It repeats", "It was said again in"],
  contradicts: ["It contradicts", "It contradicts"],
  derives_from: ["It rests on", "It supports"],
  cites: ["It cites", "It is cited by"],
  causes: ["It caused", "It was caused by"],
  blob: ["Its attachment is", "It is attached to"],
  resolved_by: ["It was settled by", "It settled"],
  rejected_by: ["It was rejected in favour of", "It was chosen over"],
  mitigated_by: ["It is answered by", "It answers the risk"],
  evidence: ["It was closed because of", "It closed the risk"],
};
/** Operations and acts, each as what someone did. @type {Record<string, string>} */
const DEEDS = {
  remember: "added",
  capture: "stored a conversation",
  revise: "changed",
  transition: "changed the state",
  forget: "forgot",
  restore: "brought back",
  reaffirm: "confirmed",
  erase: "erased",
  consolidate: "picked out what lasts",
  import: "imported",
  link: "linked",
  unlink: "unlinked",
  maintain: "did upkeep",
  policy_set: "set a policy",
  source_changed: "reported a changed source",
};
/** Arguments that an error may name. @type {Record<string, string>} */
const ARGUMENTS = {
  since: "the From date",
  until: "the To date",
  text: "the text",
  title: "the title",
  reason: "the reason",
  evidence: "evidence",
  query: "the search",
  space: "the space",
  tags: "the tags",
  write: "writing",
  forget: "forgetting",
};

const spaced = (/** @type {string} */ name) => name.replaceAll("_", " ");
export const kind = (/** @type {string} */ name) => KINDS[name] ?? name;
export const fate = (/** @type {string} */ name) => FATES[name] ?? name;
export const deed = (/** @type {string} */ name) => DEEDS[name] ?? spaced(name);
export const capital = (/** @type {string} */ text) => text.charAt(0).toUpperCase() + text.slice(1);
export const label = (/** @type {string} */ name) => capital(spaced(name));
export const counted = (/** @type {number} */ count, /** @type {string} */ one, many = `${one}s`) =>
  `${count.toLocaleString()} ${count === 1 ? one : many}`;
export const memories = (/** @type {number} */ count) => counted(count, "memory", "memories");

/** A project's space is its name and a hash. The hash is for telling namesakes apart. @param {string} space */
export const spaceName = (space) => space.replace(/^([\w.-]+)-[0-9a-f]{8}(?=\/|$)/, "$1");

/** One of Remanent's messages, without its ids and the names of its arguments. @param {string} message */
export function plain(message) {
  const named = message
    .replace(/: `approve \w+`/, ", under Review")
    .replace(/`(\w+)`/g, (whole, name) => ARGUMENTS[name] ?? whole);
  return capital(
    named
      .replace(/^\w{12} is no longer the head\./, "Someone has changed this since you opened it.")
      .replace(/^There is no record with .*/, "There is no such memory. It may have been erased.")
      .replace(/\b(?=[a-z]*\d)[0-9a-z]{12}\b/g, "this memory"),
  );
}

/** The kinds that a person chooses between. */
export const PLAIN_KINDS = ["constraint", "preference", "fact", "decision", "lesson", "todo", "note"];

/** Whose words a record holds. @param {Memory} record */
export function who({ origin, role, speaker, author, data }) {
  const name = role || origin === "derived" ? speaker : author;
  const side = origin === "derived" ? data.grounds : origin;
  const sort = { user: "the user", agent: "an agent", tool: "a tool", service: "the system" }[String(side)];
  if (!sort) return "made by Remanent";
  return name && !["user", "assistant", "agent", "tool", "system", "owner"].includes(name) ? `${name}, ${sort}` : sort;
}

/** Any value from `data`, as a phrase. @param {unknown} value @returns {string} */
export function phrase(value) {
  if (typeof value === "string" && /^\d{4}-\d\d-\d\dT[\d:.]+Z$/.test(value)) return new Date(value).toLocaleString();
  if (Array.isArray(value)) return value.map(phrase).join(", ");
  if (value && typeof value === "object") {
    return Object.entries(value)
      .map(([name, part]) => `${spaced(name)}: ${phrase(part)}`)
      .join("; ");
  }
  return value === true ? "yes" : value === false ? "no" : String(value ?? "nothing");
}
