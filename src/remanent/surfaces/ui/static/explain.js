// Why a hit ranked where it did: the ranker's features, gathered into reasons that a newcomer can check.

import { h } from "./dom.js";

/** The first pattern that matches gives a feature's reason. One with no reason only corrects for a text's form. */
export const REASONS = /** @type {[RegExp, string][]} */ ([
  [/^keywords(_of_long_query)?$/, "It has words that you typed"],
  [/^keywords_and_meaning$/, ""],
  [/^meaning(_of_opening|_of_sentence|_from_user)?$/, "It is close in meaning"],
  [/^lasting/, "It says something that lasts"],
  [/_of_question|^follows_question$/, "It answers a question that matches"],
  [/^(keywords|meaning)_in_session$/, "Its conversation is on this subject"],
  [/^(keywords|meaning)_/, "The messages beside it match"],
  [/^raises_subject$/, "It brought the subject up"],
  [/^speaker_named$|^user_when_first_person$/, "It was said by the person you ask about"],
  [/_when_asked$/, "It holds the kind of answer that you ask for"],
  [/_period$/, "It is from the time that you named"],
  [/^unlike_its_crowd$/, "It fits better than others like it"],
  [/^later_on_the_subject$/, "It is the later word on something that matched"],
  [/^feedback$/, "It was marked as helpful"],
  [/^calibration$/, "Its author has often been right"],
  [/^rerank$/, "A second model rates it highly"],
  [/^(asks|length|long|short|early_in_session|first_person|stands_alone)$/, ""],
]);
const MOST = 4;

/** @param {import("./types.js").Hit} hit */
export function explanation({ explain, relevance }) {
  /** @type {Map<string, number>} */
  const sums = new Map();
  for (const [feature, share] of Object.entries(explain ?? {})) {
    const reason = REASONS.find(([pattern]) => pattern.test(feature))?.[1];
    if (reason) sums.set(reason, (sums.get(reason) ?? 0) + share);
  }
  const ranked = [...sums].sort((a, b) => b[1] - a[1]);
  const reasons = ranked.filter(([, share]) => share > Math.max(ranked[0][1] / 10, 0)).slice(0, MOST);
  const strength = relevance >= 0.7 ? "A strong match" : relevance >= 0.3 ? "A likely match" : "A weak match";
  return h(
    "details.explain",
    h("summary", "Why this rank"),
    h("p", `${strength}${reasons.length ? ". The reasons, weightiest first:" : "."}`),
    h(
      "ol",
      reasons.map(([reason]) => h("li", reason)),
    ),
  );
}
