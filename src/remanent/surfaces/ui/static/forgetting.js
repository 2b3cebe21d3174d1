// Forgetting, with whatever else holds the same words.

import { perform } from "./actions.js";
import { call } from "./api.js";
import { dialog } from "./dialogs.js";
import { h } from "./dom.js";
import { live } from "./loading.js";
import { byline, clip } from "./parts.js";
import { KINDS } from "./store.js";
import { kind, memories } from "./words.js";

/** @import { Memory } from "./types.js" */

/** The outline of a conversation, which Remanent makes for itself. @param {Memory | undefined} record */
const isSummary = (record) => record?.origin === "derived" && ["episode", "conversation"].includes(record.kind);

const words = (/** @type {Memory} */ record) =>
  h("div", byline(record, { space: false }), h("p.stored", clip(record.text, 220)));

/** Asks only if more would go than was chosen. Resolves with whether anything was done. @param {Memory[]} chosen */
export async function askToForget(chosen) {
  const records = chosen.filter((record) => record.standing !== "retracted" && !KINDS[record.kind].container);
  const rehearse = (/** @type {Memory[]} */ all) => call("forget", { ids: all.map(({ id }) => id), dry_run: true });
  const none = { same_words: [], affected: [], preview: [] };
  const { same_words: twins, affected, preview } = records.length ? await rehearse(records) : none;
  const chosenIds = new Set(records.map(({ id }) => id));
  const alsoGoing = affected.filter((id) => !chosenIds.has(id) && !isSummary(preview.find((one) => one.id === id)));
  if (!twins.length && !alsoGoing.length) return perform("forget", { records }).then(() => true);

  const boxes = twins.map(() => h("input", { type: "checkbox", checked: true, onchange: () => following.reload() }));
  const going = () => [...records, ...twins.filter((_, index) => boxes[index].checked)];
  const following = live(async () => {
    const named = new Set(going().map(({ id }) => id));
    const { affected, preview } = await rehearse(going());
    const others = preview.filter((record) => !named.has(record.id) && !isSummary(record));
    const unlisted = affected.filter((id) => !named.has(id) && !preview.some((record) => record.id === id)).length;
    return (
      others.length + unlisted > 0 && [
        h("p", "What was drawn from these alone goes with them:"),
        h(
          "ul.rows",
          others.map((record) => h("li", words(record))),
          unlisted > 0 && h("li", `${memories(unlisted)} besides.`),
        ),
      ]
    );
  });
  const untick = () => {
    for (const box of boxes) box.checked = false;
    following.reload();
  };
  const title = records.length === 1 ? `Forget this ${kind(records[0].kind)}` : `Forget ${memories(records.length)}`;
  const content = [
    twins.length > 0 && [
      h("p", "Agents would still see the same words in these, so they are forgotten too. Untick any that should stay."),
      twins.length > 3 && h("button", { type: "button", onclick: untick }, "Untick all"),
      h(
        "ul.rows.choices",
        twins.map((twin, index) => h("li", h("label.check", boxes[index], words(twin)))),
      ),
    ],
    following,
  ];
  return dialog(title, "Forget", content, () => perform("forget", { records: going() }));
}
