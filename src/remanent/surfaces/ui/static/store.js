// The one cache of records, and the parts of the page that follow it.

import { call } from "./api.js";
import { tellOtherTabs, whenAnotherTabChanges } from "./session.js";

/** @import { Kind, Memory, Result } from "./types.js" */

/** @type {Map<string, Promise<Result<"get">>>} */
const details = new Map();
/** @type {Map<string, Promise<Memory>>} */
const records = new Map();
/** @type {Map<Element, () => Promise<unknown>>} */
const followers = new Map();

/** @type {Record<string, Kind>} */
export const KINDS = await (await fetch("/kinds.json")).json();

/** Keeps records that a list has read. @template {Memory} T @param {T[]} found */
export function keep(found) {
  for (const record of found) records.set(record.id, Promise.resolve(record));
  return found;
}

/** A record with its links, its history and its subject's. @param {string} id */
export function detailsOf(id) {
  const found = details.get(id) ?? call("get", { id, around: 3 });
  details.set(id, found);
  return found;
}

/** A record, whose text may be cut. @param {string} id */
export function recordOf(id) {
  const found = records.get(id) ?? call("get", { id, budget: 300 }).then(({ record }) => record);
  records.set(id, found);
  return found;
}

/** Has `reload` called after every change, while the element is on the page. */
export function follow(/** @type {Element} */ element, /** @type {() => Promise<unknown>} */ reload) {
  followers.set(element, reload);
}

export function empty() {
  details.clear();
  records.clear();
  for (const element of followers.keys()) if (!element.isConnected) followers.delete(element);
}

/** One change can affect any record, as by making it stale. So everything that is shown is read again. */
export async function refresh() {
  empty();
  await Promise.all([...followers.values()].map((reload) => reload()));
  dispatchEvent(new Event("refreshed"));
}

export function changed() {
  tellOtherTabs();
  return refresh();
}

whenAnotherTabChanges(refresh);
