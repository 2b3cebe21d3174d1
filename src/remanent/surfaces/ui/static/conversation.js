// A whole conversation, with what was kept from it marked.

import { call } from "./api.js";
import { focus, h } from "./dom.js";
import { keyed, recordList } from "./lists.js";
import { live } from "./loading.js";
import { badges, clip, day, link, marked, moment, quotedIn } from "./parts.js";
import { pick } from "./selection.js";
import { keep, recordOf } from "./store.js";
import { capital, counted, kind, spaceName, who } from "./words.js";

/** @import { Memory, Route } from "./types.js" */

const PAGE = 1000;
const LONG = 1500;
const KEPT = ["constraint", "preference", "fact", "decision", "lesson", "todo"];

/** @param {Route} route its id is that of any of the conversation's turns */
export async function conversation({ id }) {
  const { session, space, at } = await recordOf(id);
  // Turns that were stored with no session are read a day at a time.
  const [since, until] = [-12, 12].map((hours) => new Date(Date.parse(at) + hours * 3_600_000).toISOString());
  const within = session ? { space: [space], session } : { space: [space], since, until };
  let isPlaced = false;
  const transcript = live(async () => {
    const kept = keep((await call("records", { ...within, kinds: KEPT, history: true, limit: PAGE })).records);
    const row = keyed((turn) => message(turn, kept, id));
    return recordList({ ...within, kinds: ["turn"], order: "oldest", retracted: "include" }, PAGE, (found) => {
      const turns = found.filter((turn) => turn.space === space && turn.session === session);
      if (!isPlaced) requestAnimationFrame(() => focus(document.querySelector(".transcript [aria-current]")));
      isPlaced = true;
      const count = kept.filter(({ sources }) => turns.some((turn) => sources.includes(turn.id))).length;
      return [
        h(
          "p.count",
          `${counted(turns.length, "message")}. The marked words were kept, as ${counted(count, "memory", "memories")}.`,
        ),
        h("ol.transcript", turns.map(row)),
      ];
    });
  });
  return [h("h1", "A conversation on ", day(at), ", in ", h("bdi", spaceName(space))), transcript];
}

/** @param {Memory} turn @param {Memory[]} all @param {string} current */
function message(turn, all, current) {
  const kept = all.filter(({ sources, standing }) => sources.includes(turn.id) && standing !== "expired");
  const spans = kept.flatMap((statement) => quotedIn(turn, statement));
  const text = h("p.text.stored", marked(turn.text, spans));
  const isFolded = turn.text.length > LONG && !kept.length && turn.id !== current;
  const statement = (/** @type {Memory} */ record) =>
    h(
      "li",
      link(record.id, `Kept as ${kind(record.kind)}`),
      " ",
      badges(record, { state: false }),
      !turn.text.includes(record.text) && h("span.stored", `: ${record.text}`),
    );
  return h(
    "li",
    {
      class: `${turn.origin}${turn.standing === "retracted" ? " forgotten" : ""}`,
      "aria-current": turn.id === current && "true",
    },
    h(
      "div.byline",
      pick(turn),
      h("span.kind.stored", capital(who(turn))),
      link(turn.id, moment(turn.at)),
      badges(turn),
    ),
    isFolded ? h("details", h("summary.stored", clip(turn.text, 200)), text) : text,
    kept.length > 0 && h("ul.kept", kept.map(statement)),
  );
}
