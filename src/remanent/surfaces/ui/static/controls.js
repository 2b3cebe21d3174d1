// The buttons that act on one record, wherever it is shown.

import { perform } from "./actions.js";
import { call } from "./api.js";
import { dialog, form } from "./dialogs.js";
import { fill, focus, h } from "./dom.js";
import { askToForget } from "./forgetting.js";
import { button, live } from "./loading.js";
import { clip } from "./parts.js";
import { KINDS } from "./store.js";
import { capital, fate, kind, PLAIN_KINDS } from "./words.js";

/** @import { Memory, Step } from "./types.js" */

/** @param {Memory} record @param {() => unknown} [corrected] called once a new version has taken the record's place */
export function controls(record, corrected) {
  const { id, standing, state, pinned } = record;
  const { revisable, container, transitions } = KINDS[record.kind];
  const [records, isLive, editor] = [[record], standing === "live", h("div")];
  const correct = button("Correct", () => {
    const close = () => {
      if (editor.contains(document.activeElement)) focus(correct);
      fill(editor);
    };
    fill(editor, correction(record, close, corrected))
      .querySelector("textarea")
      ?.focus();
  });
  const steps = isLive && record.kind !== "contradiction" ? transitions.filter(({ source }) => source === state) : [];
  const buttons = h(
    "div.actions",
    isLive && record.stale.length > 0 && button("Still true", () => perform("reaffirm", { id }), "primary"),
    ["retracted", "expired"].includes(standing) && button("Restore", () => perform("restore", { records }), "primary"),
    standing === "invalidated" && button("Still true", () => perform("reinstate", { id }), "primary"),
    revisable && isLive && correct,
    isLive && button(pinned ? "Unpin" : "Pin", () => perform("pin", { records, pinned: !pinned })),
    steps.map((step) => button(`Mark as ${fate(step.to)}`, () => move(record, step))),
    isLive && !container && button("Mark as outdated", () => perform("outdate", { records })),
    standing !== "retracted" && !container && button("Forget", () => askToForget(records), "danger"),
  );
  return h("div.controls", buttons, editor);
}

/** @param {Memory} record @param {() => void} close @param {() => unknown} [corrected] */
function correction(record, close, corrected) {
  const title = h("input", { value: record.title ?? "" });
  const text = h("textarea", { rows: Math.min(12, 2 + Math.ceil(record.text.length / 80)), value: record.text });
  const sort = h(
    "select",
    PLAIN_KINDS.map((value) => h("option", { value, selected: value === record.kind }, capital(kind(value)))),
  );
  const canMove = PLAIN_KINDS.includes(record.kind) && !record.effort;
  const before = [title.value, text.value];
  const { states, transitions, container } = KINDS[record.kind];
  const resets = record.state && record.state !== states[0] && !container;
  const wayBack = transitions.find(({ source, to }) => source === states[0] && to === record.state);
  const keep = h("input", { type: "checkbox", checked: true });
  const canKeep = resets && wayBack && !wayBack.needs_evidence && !wayBack.needs_reason;
  const content = [
    record.title && h("label", "Title", title),
    h("label", "Text", text),
    canMove && h("div.filters", h("label", "It is a", sort)),
    resets &&
      h(
        "p.box.warn",
        `New words make this ${kind(record.kind)} ${states[0]} again${canKeep ? ", unless you keep it as it is" : ""}.`,
      ),
    canKeep && h("label.check", keep, `Keep it ${record.state}`),
  ];
  const save = async () => {
    const other = canMove && sort.value !== record.kind ? sort.value : undefined;
    if (title.value === before[0] && text.value === before[1] && !other) return;
    await perform("correct", {
      record,
      kind: other,
      title: title.value === before[0] ? undefined : title.value,
      text: text.value === before[1] ? undefined : text.value,
      keep: other === "decision" ? "accepted" : !other && canKeep && keep.checked ? String(record.state) : undefined,
    });
    await corrected?.();
  };
  return form("Save", content, save, close);
}

/** Asks for a reason or for evidence, if the step needs one. @param {Memory} record @param {Step} step */
function move({ id, space, text }, { to, needs_reason, needs_evidence }) {
  if (!needs_reason && !needs_evidence) return perform("move", { id, to });
  const reason = h("input");
  const query = h("input", { type: "search", value: clip(text, 80), oninput: () => choices.reload() });
  const choices = live(async () => {
    if (!needs_evidence) return;
    const { hits } = await call("recall", { query: query.value, space: [space], limit: 6 });
    const found = hits.length > 1 ? hits : (await call("records", { space: [space], limit: 6 })).records;
    return found
      .filter((other) => other.id !== id)
      .map((other) =>
        h(
          "label.check",
          h("input", { type: "radio", name: "evidence", value: other.id }),
          h("span.stored", clip(other.text, 140)),
        ),
      );
  });
  const content = [h("label", "Why?", reason), needs_evidence && [h("label", "Find what shows it", query), choices]];
  return dialog(`Mark as ${fate(to)}`, "Save", content, () => {
    const evidence = [...choices.querySelectorAll("input")].filter(({ checked }) => checked).map(({ value }) => value);
    return perform("move", { id, to, reason: reason.value.trim() || undefined, evidence });
  });
}
