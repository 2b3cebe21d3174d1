"""How many of a real chat model's claims the admission gate lets in. It uses the endpoint in REMANENT_LLM_URL."""

import tempfile
from collections import Counter

from benchmarks import harness
from remanent import Memory

# Model-written for this benchmark. Each is a task of its own.
TURNS = (
    "Our office is in Oslo, and the lease ends in 2027.",
    "I prefer tabs over spaces in Go files.",
    "We decided to use NATS for billing because Kafka was too heavy.",
    "Never deploy on Fridays.",
    "Staging runs Postgres 16, but production does not yet.",
    "Priya joined the team last week and is allergic to peanuts.",
)


def main() -> None:
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as home, Memory(f"{home}/memory.db", home=home, background=False) as memory:
        for number, text in enumerate(TURNS):
            (id,) = memory.capture([{"role": "user", "text": text}], space=str(number)).ids
            replayed = memory.replay(ids=[id], answerer="endpoint")
            counts += Counter(replayed.claims) + Counter(failed=len(replayed.errors))
            print(
                text,
                [record.text for record in memory.records(space=str(number), origins=["derived"]).records],
                replayed.errors,
                flush=True,
            )
    harness.table(
        ["Tasks", "Failed", "Claims admitted", "Claims refused"],
        [[len(TURNS), counts["failed"], counts["admitted"], counts["refused"]]],
    )


if __name__ == "__main__":
    main()
