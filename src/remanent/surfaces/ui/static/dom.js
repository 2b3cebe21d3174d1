// The only way that elements are made. A string becomes a text node, never markup.

// biome-ignore lint/suspicious/noControlCharactersInRegex: these are the characters to spell out
const UNPRINTABLE = /[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g;

/** Spells out control characters, so that stored text cannot reorder or hide what stands beside it. */
export function printable(/** @type {string} */ text) {
  const spell = (/** @type {string} */ character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replaceAll("\r\n", "\n").replace(UNPRINTABLE, spell);
}

/**
 * Replaces an element's children. Lists are flattened, and false, null, undefined and "" are left out.
 * @template {Element} E @param {E} element @param {unknown[]} children
 */
export function fill(element, ...children) {
  const kept = children.flat(Infinity).filter((child) => child || child === 0);
  element.replaceChildren(...kept.map((child) => (child instanceof Node ? child : printable(String(child)))));
  return element;
}

/** @template {Element} E @param {E} element @param {string[]} classes @param {Record<string, any>} attributes */
function dress(element, classes, attributes) {
  element.classList.add(...classes);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name === "href" && !value.startsWith("#/")) throw new Error("A link may lead only within the page.");
    else if (name === "value") Object.assign(element, { value });
    else if (value !== false && value != null) element.setAttribute(name, value === true ? "" : value);
  }
  return element;
}

/**
 * h("p.quiet", {id: "x", onclick}, "text", child). The attributes may be left out.
 * @template {string} S @param {S} selector @param {any[]} rest
 * @returns {HTMLElementTagNameMap[(S extends `${infer Tag}.${string}` ? Tag : S) & keyof HTMLElementTagNameMap]}
 */
export function h(selector, ...rest) {
  const [tag, ...classes] = selector.split(".");
  const attributes = rest[0]?.constructor === Object ? rest.shift() : {};
  return /** @type {any} */ (dress(fill(document.createElement(tag), rest), classes, attributes));
}

export function svg(/** @type {string} */ selector, attributes = {}) {
  const [tag, ...classes] = selector.split(".");
  return dress(document.createElementNS("http://www.w3.org/2000/svg", tag), classes, attributes);
}

/** An element of the frame, which is always there. */
export const part = (/** @type {string} */ selector) => /** @type {HTMLElement} */ (document.querySelector(selector));

/** @param {Element | null | undefined} element */
export function focus(element, preventScroll = false) {
  if (!(element instanceof HTMLElement)) return;
  if (element.tabIndex < 0) element.tabIndex = -1;
  element.focus({ preventScroll });
}

/** Whether a key was pressed where it types something, or in a dialog. @param {KeyboardEvent} event */
export const isTyping = ({ target }) =>
  target instanceof Element && Boolean(target.closest("input:not([type=checkbox]), textarea, select, dialog"));
