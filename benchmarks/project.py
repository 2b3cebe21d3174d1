"""How often one `recall` finds a question's evidence in a fictional project, and what `brief` saves in tokens."""

import argparse
import tempfile
from statistics import mean

from benchmarks import harness, project_words
from benchmarks.fictional import Project
from remanent import Memory
from remanent.model import cards
from remanent.model.efforts import REASONING
from remanent.model.kinds import KINDS


def live_tokens(memory: Memory, effort: str) -> int:
    tokens, cursor = 0, None
    while True:
        page = memory.records(effort=effort, kinds=REASONING, limit=1000, cursor=cursor)
        tokens += sum(cards.cost(record) for record in page.records if record.state in KINDS[record.kind].current)
        if not (cursor := page.next_cursor):
            return tokens


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--scales", type=int, nargs="+", default=[1, 10, 100])
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    found, read = [], []
    for scale in arguments.scales:
        with (
            tempfile.TemporaryDirectory() as home,
            Memory(f"{home}/memory.db", home=home, require_model=True) as memory,
        ):
            project = Project(memory, arguments.seed)
            project.build(scale)
            memory.index()
            asked = [(q, {hit.id for hit in memory.recall(q.text, limit=5).hits}) for q in project.questions]
            by_hops = [mean(not top.isdisjoint(q.evidence) for q, top in asked if q.hops == n) * 1.0 for n in range(5)]
            records = f"{memory.stats().records:,}"
            overall = mean(not top.isdisjoint(q.evidence) for q, top in asked) * 1.0
            found.append(
                [records, len(asked), overall, *by_hops, mean(q.evidence[-1] in top for q, top in asked) * 1.0]
            )
            briefs = [memory.brief(effort, budget=10**6).tokens for effort in project_words.EFFORTS]
            whole = [live_tokens(memory, effort) for effort in project_words.EFFORTS]
            read.append([records, f"{round(mean(briefs)):,}", f"{round(mean(whole)):,}", sum(briefs) / sum(whole)])
    hops = ["Lookups", "1 hop", "2", "3", "4"]
    harness.table(["Records", "Questions", "Evidence in the top 5", *hops, "The answer's own record"], found)
    harness.table(["Records", "Tokens in an effort's `brief`", "In its live records", "Ratio"], read)


if __name__ == "__main__":
    main()
