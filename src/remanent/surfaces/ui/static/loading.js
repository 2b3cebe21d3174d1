// Parts of a view that arrive in their own time, so that none waits for another.

import { fill, focus, h } from "./dom.js";
import { problem } from "./notices.js";

/** An element that is filled with what a promise gives, or with its error. */
export function later(promise, selector = "div") {
  const place = h(selector, { "aria-busy": "true" });
  promise.catch(problem).then((content) => fill(place, content).removeAttribute("aria-busy"));
  return place;
}

/** A button that does one thing at a time. It is not disabled meanwhile, which would lose the focus. */
export function button(label, work, onError, selector = "button") {
  const element = h(selector, { type: "button" }, label);
  element.addEventListener("click", async () => {
    if (element.hasAttribute("aria-busy")) return;
    element.setAttribute("aria-busy", "true");
    try {
      await work();
    } catch (error) {
      onError(problem(error));
    } finally {
      element.removeAttribute("aria-busy");
    }
  });
  return element;
}

/** A list with a button for more. `page(cursor)` gives [items, next cursor]. */
export async function paged(selector, page, whenEmpty) {
  let cursor;
  const list = h(selector);
  const footer = h("div.more");
  const extend = async () => {
    let items;
    do [items, cursor] = await page(cursor);
    while (cursor && !items.length);
    list.append(...items);
    fill(footer, cursor && more);
    return items[0];
  };
  const more = button(
    "Show more",
    async () => focus((await extend()) ?? list),
    (box) => fill(footer, box, more),
  );
  return (await extend()) ? [list, footer] : whenEmpty;
}
