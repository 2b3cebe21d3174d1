"""Whether notes hold their own among turns, and whether recall stays silent when it has nothing on a subject."""

from dataclasses import replace
from itertools import product
from statistics import mean

from benchmarks import data, harness
from remanent import Memory

# Model-written for this benchmark: a note, and a question that puts it in other words.
NOTES = (
    ("The staging cluster runs PostgreSQL 16", "which database version is used before production?"),
    ("Deployments are frozen every Friday afternoon", "can we release at the end of the week?"),
    ("The office wifi router is in the supply closet", "where is the wireless access point?"),
    ("Priya is allergic to peanuts and shellfish", "which foods must be left out of the team lunch?"),
    ("Invoices must be paid within thirty days", "how long do customers have to settle a bill?"),
    ("The car's tyres were replaced in the spring", "has the vehicle had new wheels fitted?"),
    ("Use pnpm, never npm, in the frontend repository", "which JavaScript package manager should I run?"),
    ("My passport expires next October", "when do I need to renew my travel documents?"),
    ("The boiler makes a banging noise when it starts", "what is wrong with the heating system?"),
    ("Backups are encrypted and copied to Frankfurt nightly", "where do we keep disaster recovery snapshots?"),
)
TURNS = 600
FOREIGN = 40


def found_among_turns(memory: Memory, conversation: data.Conversation) -> tuple[int, float, float]:
    """How many notes come in the top 3; and the conversation's own recall@10 before and after they were added."""
    mixed = memory.within(f"notes-{conversation.space}")
    room = TURNS
    for number, messages in enumerate(conversation.sessions):
        mixed.capture(messages[: max(room, 0)], session=str(number))
        room -= len(messages)
    mixed.index()

    def own_recall(**filters: list[str]) -> float:
        return mean(
            data.share_found(q, [h.ref for h in mixed.recall(q.text, **filters).hits]) for q in conversation.questions
        )

    ids = [mixed.remember(note, ref=note).record.id for note, _ in NOTES]
    found = sum(
        id in [hit.id for hit in mixed.recall(query, limit=3).hits] for id, (_, query) in zip(ids, NOTES, strict=True)
    )
    return found, own_recall(kinds=["turn"]), own_recall()


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    conversations = data.load(arguments.data)
    corpora = {
        name: [c for c in conversations if c.corpus == name] for name in dict.fromkeys(c.corpus for c in conversations)
    }
    with harness.filled(data.both_ways(conversations), arguments.db) as (memory, _):
        longest = [max(members, key=lambda c: len(c.turns)) for members in corpora.values()]
        harness.table(
            ["Conversation", "Turns", f"Notes in the top 3, of {len(NOTES)}", "recall@10 without them", "With them"],
            [[c.space, min(len(c.turns), TURNS), *found_among_turns(memory, c)] for c in longest],
        )

        def silent(conversation: data.Conversation, questions: list[data.Question]) -> list[bool]:
            return [not memory.recall(question.text, space=conversation.space).hits for question in questions]

        rows = []
        for (name, plain), form in product(corpora.items(), ("turns", "consolidated")):
            members = [replace(c, form=form) for c in plain]
            others = [q for c in conversations if c.corpus != name for q in c.questions]
            own = [quiet for c in members for quiet in silent(c, c.questions)]
            foreign = [
                quiet for i, c in enumerate(members) for quiet in silent(c, others[i :: len(others) // FOREIGN + 1])
            ]
            rows.append([f"{name}, {form}", float(mean(own)), float(mean(foreign)) if foreign else "not run"])
        harness.table(["Share answered with nothing", "Own questions", "The other set's questions"], rows)


if __name__ == "__main__":
    main()
