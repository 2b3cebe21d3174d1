// Lists that keep their place: how much was loaded, and each row that has not changed.

import { call } from "./api.js";
import { h } from "./dom.js";
import { button, live } from "./loading.js";
import { keep } from "./store.js";

/** @import { Arguments, Memory } from "./types.js" */

const LARGEST_PAGE = 1000;
/** How many pages each list has been asked for, by its name. @type {Map<string, number>} */
const pages = new Map();

/**
 * A list with a button for more. It is read again, to the same length, after a change or on coming back to it.
 * @template T
 * @param {string} name
 * @param {number} size
 * @param {(limit: number, cursor?: string) => Promise<[T[], string | null]>} read gives items and the next cursor
 * @param {(items: T[], hasMore: boolean) => unknown} draw
 */
export function paged(name, size, read, draw) {
  const list = live(async () => {
    /** @type {T[]} */
    const items = [];
    const wanted = size * (pages.get(name) ?? 1);
    /** @type {string | null | undefined} */
    let cursor;
    do {
      const [page, next] = await read(Math.min(wanted - items.length, LARGEST_PAGE), cursor ?? undefined);
      items.push(...page);
      cursor = next;
    } while (cursor && items.length < wanted);
    return [await draw(items, Boolean(cursor)), cursor && more];
  });
  const more = h(
    "div.more",
    button("Show more", () => {
      pages.set(name, (pages.get(name) ?? 1) + 1);
      return list.reload();
    }),
  );
  return list;
}

/**
 * @param {Arguments<"records">} filters @param {number} size
 * @param {(records: Memory[], total: number | null, hasMore: boolean) => unknown} draw
 */
export function recordList(filters, size, draw) {
  /** @type {number | null} */
  let total = null;
  /** @type {(limit: number, cursor?: string) => Promise<[Memory[], string | null]>} */
  const read = async (limit, cursor) => {
    const page = await call("records", { ...filters, limit, cursor });
    total = page.total;
    return [keep(page.records), page.next_cursor];
  };
  return paged(JSON.stringify(filters), size, read, (records, hasMore) => draw(records, total, hasMore));
}

/**
 * Wraps a function that draws a row, so that an unchanged record keeps its element, with whatever is typed in it.
 * @template {Memory} T @param {(record: T) => HTMLElement} draw
 */
export function keyed(draw) {
  /** @type {Map<string, [string, HTMLElement]>} */
  const rows = new Map();
  return (/** @type {T} */ record) => {
    const looks = JSON.stringify({ ...record, confidence: 0, score: 0, explain: 0 });
    const [before, kept] = rows.get(record.id) ?? [];
    const row = kept?.isConnected && before === looks ? kept : draw(record);
    row.dataset.id = record.id;
    rows.set(record.id, [looks, row]);
    return row;
  };
}
