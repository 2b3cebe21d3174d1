// Grouping lines by subject. A line's subject is the thing that it names, or else a telling word that others share.

/** @import { Memory } from "./types.js" */

const COMMON = new Set(
  `about actually add after again agreed all also always and any anything are back bad because been before being best better
  both but can cannot chose could current currently day declined did does doing don done each either else even ever every
  everything first fine for from future get going good got had has have having her here him his how however instead into
  isn its just keep last later let like likes look made make many may maybe more most much must need needs never new next not
  nothing now off okay old once one only other our out over own please prefer probably put rather really remember right run
  runs said same say see seems set she should since some something start still stop stuff such sure take than that the their them
  then there these they thing things think this those though through time too try two use used user uses using very want was
  way well were what when whenever where whether which while who why will with without won work would yes yet you your`.split(
    /\s+/,
  ),
);
const LARGEST = 12;
const ALIKE = 0.15;

/** A text's telling words by their stems, each with how it was written. @param {Memory} record */
function candidates({ text, title }) {
  /** @type {Map<string, string>} */
  const found = new Map();
  for (const [word] of `${title ?? ""} ${text.slice(0, 600)}`.matchAll(/\p{L}[\p{L}\p{N}_-]*(?:\.\p{L}+)*/gu)) {
    const lower = word.toLowerCase();
    if ((lower.length > 2 || /^\p{Lu}{2}$/u.test(word)) && !COMMON.has(lower))
      found.set(lower.replace(/(?<=.{4})(?:ing|ed|s)$/, ""), word);
  }
  return found;
}

/**
 * Returns groups, each with a name and in the order of its first line. The lines that share nothing come last, unnamed.
 * @param {Memory[]} records @returns {[string, Memory[]][]}
 */
export function bySubject(records) {
  /** @type {Map<string, {name: string, weight: number, holders: Set<Memory>}>} */
  const subjects = new Map();
  const note = (/** @type {string} */ stem, /** @type {string} */ name, /** @type {Memory} */ record, weight = 1) => {
    const subject = subjects.get(stem) ?? { name, weight, holders: new Set() };
    subjects.set(stem, {
      ...subject,
      ...(name.length < subject.name.length && { name }),
      weight: Math.max(weight, subject.weight),
    });
    subject.holders.add(record);
  };
  const all = records.map(({ text }) => text.slice(0, 600)).join("\n");
  const names = new Set(all.match(/(?<=[\p{Ll},] )\p{Lu}\p{Ll}+|\p{Lu}\p{Ll}+(?=['’]s )/gu));
  const nouns = new Set(
    all.toLowerCase().match(/(?<=\b(?:the|an?|our|my|your|each|every|in|of|no|use|you|we) )[\p{L}-]+/gu),
  );
  for (const record of records) {
    const { entity } = record.data;
    if (typeof entity === "string" && entity && entity !== "user") note(entity.toLowerCase(), entity, record, 10);
    // A name, or a word from code, says more of the subject than a plain word does.
    for (const [stem, word] of candidates(record)) {
      const isName = names.has(word) || /.[\p{Lu}_.\d]/u.test(word);
      note(stem, word, record, isName ? 2 : nouns.has(word.toLowerCase()) ? 1 : 0);
    }
  }
  const stems = new Map(records.map((record) => [record, new Set(candidates(record).keys())]));
  const mass = (/** @type {string[]} */ some) =>
    some.reduce((sum, stem) => sum + Math.log(1 + records.length / (subjects.get(stem)?.holders.size ?? 1)), 0);
  const likeness = (/** @type {Memory} */ a, /** @type {Memory} */ b) => {
    const [ours, theirs] = [[...(stems.get(a) ?? [])], [...(stems.get(b) ?? [])]];
    return mass(ours.filter((stem) => theirs.includes(stem))) / Math.sqrt(mass(ours) * mass(theirs));
  };
  const left = new Set(records);
  /** @type {[string, Memory[]][]} */
  const groups = [];
  const ranked = [...subjects.values()].filter(
    ({ holders, weight }) => weight > 0 && holders.size > 1 && holders.size <= Math.max(LARGEST, records.length / 4),
  );
  for (const { name, weight, holders } of ranked.sort(
    (a, b) => b.weight * b.holders.size - a.weight * a.holders.size,
  )) {
    const free = [...holders].filter((record) => left.has(record));
    // One shared word may be chance, so a plain one groups only the lines that are also alike as a whole.
    const members = weight > 1 ? free : free.filter((a) => free.some((b) => a !== b && likeness(a, b) >= ALIKE));
    if (members.length < 2) continue;
    groups.push([name, members]);
    for (const member of members) left.delete(member);
  }
  groups.sort((a, b) => records.indexOf(a[1][0]) - records.indexOf(b[1][0]));
  return left.size ? [...groups, ["", [...left]]] : groups;
}
