// Why a hit ranked where it did: the ranker's features, gathered under plain names.

import { h } from "./dom.js";

const GROUPS = [
  ["Has the words you typed", /^keywords(_of_long_query)?$/],
  ["Is close in meaning", /^meaning(_of_opening|_of_sentence|_from_user)?$/],
  ["Holds something that lasts", /^lasting/],
  ["Words and meaning overlap", /^keywords_and_meaning$/],
  ["Answers a question that matches", /_of_question|^follows_question$/],
  ["Its conversation matches", /^(keywords|meaning)_in_session$/],
  ["The turns beside it match", /^(keywords|meaning)_/],
  ["Brings the subject up", /^(raises_subject|early_in_session)$/],
  ["Who said it", /^speaker_named$|first_person$/],
  ["Holds the kind of answer asked for", /_when_asked$/],
  ["Is from the time you named", /_period$/],
  ["Is itself a question", /^asks$/],
  ["Its length", /^(length|long|short)$/],
  ["Written as a note, which counts like a well-placed turn", /^stands_alone$/],
  ["Differs from similar records", /^unlike_its_crowd$/],
  ["Is the later word on the subject", /^later_on_the_subject$/],
  ["Was marked helpful or harmful", /^feedback$/],
  ["Its author's track record", /^calibration$/],
  ["The reranker's opinion", /^rerank$/],
];

export function explanation(hit) {
  const sums = new Map();
  for (const [feature, share] of Object.entries(hit.explain ?? {})) {
    const label = GROUPS.find(([, pattern]) => pattern.test(feature))?.[0] ?? feature;
    sums.set(label, (sums.get(label) ?? 0) + share);
  }
  const shares = [...sums].filter(([, share]) => Math.abs(share) >= 0.005).sort((a, b) => b[1] - a[1]);
  const most = Math.max(...shares.map(([, share]) => Math.abs(share)));
  const rows = shares.map(([label, share]) => {
    const bar = h(share < 0 ? "div.bar.against" : "div.bar");
    bar.style.width = `${(100 * Math.abs(share)) / most}%`;
    const figure = `${share < 0 ? "−" : "+"}${Math.abs(share).toFixed(2)}`;
    return h("tr", h("th", { scope: "row" }, label), h("td", bar), h("td", figure));
  });
  const total = h("tr.total", h("th", { scope: "row" }, "Score"), h("td"), h("td", hit.score.toFixed(2)));
  return h("details.explain", h("summary", "Why this rank"), h("table", h("tbody", rows, total)));
}
