// Forms: in place, or in a dialog. Each stays open if its work fails, so that nothing typed is lost.

import { fill, h } from "./dom.js";
import { button } from "./loading.js";

/** @param {string} verb @param {unknown} content @param {() => Promise<unknown>} work @param {() => void} close */
export function form(verb, content, work, close) {
  const trouble = h("div");
  const confirm = button(
    verb,
    () => work().then(close),
    "primary",
    (box) => fill(trouble, box),
  );
  confirm.type = "submit";
  const onkeydown = (/** @type {KeyboardEvent} */ event) => {
    const isText = event.target instanceof HTMLTextAreaElement;
    if (event.key === "Escape") close();
    else if (event.key === "Enter" && isText && !event.shiftKey && !event.isComposing) confirm.click();
    else return;
    event.preventDefault();
  };
  const onsubmit = (/** @type {Event} */ event) => event.preventDefault();
  const cancel = h("button", { type: "button", onclick: close }, "Cancel");
  return h("form.edit", { onsubmit, onkeydown }, content, trouble, h("div.actions", confirm, cancel));
}

/**
 * Resolves when the dialog closes, with whether its work was done.
 * @param {string} title @param {string} verb @param {unknown} content @param {() => Promise<unknown>} work
 * @returns {Promise<boolean>}
 */
export function dialog(title, verb, content, work) {
  const element = h("dialog", { "aria-label": title });
  const opener = document.activeElement;
  let isDone = false;
  // The dialog closes first, so that the focus is back in the list by the time that is redrawn.
  const finish = async () => {
    element.close("working");
    try {
      await work();
      isDone = true;
    } catch (error) {
      element.showModal();
      throw error;
    }
  };
  return new Promise((resolve) => {
    const close = () => {
      element.close();
      element.remove();
      if (opener instanceof HTMLElement && !isDone) opener.focus();
      resolve(isDone);
    };
    element.addEventListener("cancel", close);
    document.body.append(fill(element, h("h2", title), form(verb, content, finish, close)));
    element.showModal();
    // The button that opened it now waits for the person, and not for Remanent.
    for (const waiting of document.querySelectorAll("button[aria-busy]")) waiting.removeAttribute("aria-busy");
  });
}
