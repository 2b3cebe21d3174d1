// Correcting a record from its own page.

import { call } from "./api.js";
import { fill, h } from "./dom.js";
import { button } from "./loading.js";
import { announce } from "./notices.js";
import { counted } from "./parts.js";
import { address, go } from "./routes.js";

export function actions(record) {
  const { id, kind, standing } = record;
  const done = (to, ...message) => go(address("record", to), () => announce(message));

  const restore = async () => {
    const { affected } = await call("restore", { id });
    done(id, affected.length ? `Restored${others(affected)}.` : "Nothing changed.");
  };
  const forget = async (reason) => {
    const { affected } = await call("forget", { id, reason: reason.value.trim() || "Forgotten on its page" });
    done(id, `Forgotten${others(affected)}. `, button("Undo", restore, announce));
  };
  const reaffirm = async () => {
    const { changed } = await call("reaffirm", { id });
    done(id, changed ? "Reaffirmed. It is no longer stale." : "It was no longer stale.");
  };

  const askToForget = () => {
    const reason = h("input");
    const about = h("p.quiet", "Agents stop seeing it, and what rests on it becomes stale. You can restore it.");
    dialog(`Forget this ${kind}`, "Forget", [about, h("label", "Reason", reason)], () => forget(reason));
  };
  const askToRevise = () => {
    const fields = {
      title: h("input", { value: record.title ?? "" }),
      text: h("textarea", { rows: 8, value: record.text, autofocus: true }),
    };
    const before = { title: fields.title.value, text: fields.text.value };
    const reason = h("input");
    const labels = [h("label", "Title", fields.title), h("label", "Text", fields.text), h("label", "Reason", reason)];
    dialog(`Revise this ${kind}`, "Save new version", labels, async () => {
      const edits = Object.entries(fields).filter(([name, field]) => field.value !== before[name]);
      const changes = Object.fromEntries(edits.map(([name, field]) => [name, field.value]));
      const written = await call("revise", { id, reason: reason.value.trim() || null, ...changes });
      const masked = written.redacted > 0 && ` ${counted(written.redacted, "secret")} masked.`;
      done(
        written.record.id,
        written.changed ? "Revised. The earlier version stays as history." : "Nothing changed.",
        masked,
      );
    });
  };

  return h(
    "div.actions",
    standing === "live" && record.stale.length > 0 && button("Reaffirm", reaffirm, announce, "button.primary"),
    ["retracted", "expired"].includes(standing) && button("Restore", restore, announce, "button.primary"),
    ["live", "expired"].includes(standing) && h("button", { onclick: askToRevise }, "Revise"),
    kind === "contradiction" && record.state === "open" && h("a", { href: "#/review" }, "Settle it in Review"),
    standing !== "retracted" && kind !== "effort" && h("button.danger", { onclick: askToForget }, "Forget"),
  );
}

const others = (affected) => (affected.length > 1 ? `, with ${counted(affected.length - 1, "other record")}` : "");

/** It stays open if the work fails, so that nothing typed is lost. */
function dialog(title, verb, content, work) {
  const trouble = h("div");
  const finish = async () => {
    await work();
    element.close();
  };
  const confirm = button(verb, finish, (box) => fill(trouble, box), "button.primary");
  confirm.type = "submit";
  const cancel = h("button", { type: "button", onclick: () => element.close() }, "Cancel");
  const form = h(
    "form",
    { onsubmit: (event) => event.preventDefault() },
    content,
    trouble,
    h("div.actions", confirm, cancel),
  );
  const element = h("dialog", { "aria-label": title, onclose: () => element.remove() }, h("h2", title), form);
  document.body.append(element);
  element.showModal();
}
