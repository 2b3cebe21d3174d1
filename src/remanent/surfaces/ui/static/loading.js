// Parts of a view that arrive in their own time, so that none waits for another.

import { fill, focus, h } from "./dom.js";
import { announce, problem } from "./notices.js";
import { follow } from "./store.js";

/** An element that is filled with what a promise gives, or with its error. @param {Promise<unknown>} promise */
export function later(promise, /** @type {"div" | "span"} */ tag = "div") {
  const place = h(tag, { "aria-busy": "true" });
  promise.catch(problem).then((content) => fill(place, content).removeAttribute("aria-busy"));
  return place;
}

/**
 * An element that is drawn now and after every change. The focus stays on the same control, or moves to its neighbour.
 * @param {() => Promise<unknown>} draw
 */
export function live(draw) {
  const place = h("div");
  let latest = 0;
  const reload = async () => {
    const turn = ++latest;
    place.setAttribute("aria-busy", "true");
    place.style.minHeight = `${place.offsetHeight}px`; // or the page would jump while its rows are moved
    const marks = focusMarks(place);
    const content = await draw().catch(problem);
    if (turn !== latest) return;
    const now = document.activeElement === marks?.active ? marks : focusMarks(place);
    fill(place, content).removeAttribute("aria-busy");
    place.style.minHeight = "";
    refocus(place, now ?? (document.activeElement === document.body ? marks : undefined));
  };
  follow(place, reload);
  reload();
  return Object.assign(place, { reload });
}

/** @param {HTMLElement} place */
function focusMarks(place) {
  const active = document.activeElement;
  if (!active || !place.contains(active)) return;
  const rows = [...place.querySelectorAll("[data-id]")].map((row) => row.getAttribute("data-id"));
  const at = rows.indexOf(active.closest("[data-id]")?.getAttribute("data-id") ?? "");
  return { active, ids: at < 0 ? [] : [...rows.slice(at), ...rows.slice(0, at).reverse()] };
}

/** @param {HTMLElement} place @param {ReturnType<typeof focusMarks>} marks */
function refocus(place, marks) {
  if (!marks) return;
  if (marks.active.isConnected) return focus(marks.active, true);
  const rows = new Map([...place.querySelectorAll("[data-id]")].map((row) => [row.getAttribute("data-id"), row]));
  const row = rows.get(marks.ids.find((id) => rows.has(id)) ?? "");
  const controls = [...(row ?? place).querySelectorAll("summary, button, a, input")];
  const same = controls.find(
    (one) => one.tagName === marks.active.tagName && one.textContent === marks.active.textContent,
  );
  focus(same ?? controls[0] ?? place, true);
}

/**
 * A button that does one thing at a time. It is not disabled meanwhile, which would lose the focus.
 * @param {string} label @param {() => unknown} work @param {(box: HTMLElement) => unknown} onError
 */
export function button(label, work, tone = "", onError = announce) {
  const element = h("button", { type: "button", class: tone || null }, label);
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
