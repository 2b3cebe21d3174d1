"""Whole-process time of UserPromptSubmit at 50,000 turns, as a ratio to `python -c pass` in a clean environment."""

import json
import subprocess
from itertools import cycle, islice
from pathlib import Path

from benchmarks import data, harness, startup
from remanent.model.ids import new_id

TURNS = 50_000
SESSION = 25


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    conversations = [c for c in data.load(arguments.data) if c.corpus == "LoCoMo"]
    turns = [turn for conversation in conversations for turn in conversation.turns]
    # Real turns, gone through again and again. A number keeps each from being folded into its earlier selves.
    repeated = [
        turn | {"text": f"{turn['text']} ({i})", "ref": str(i)} for i, turn in enumerate(islice(cycle(turns), TURNS))
    ]
    large = data.Conversation("hooks", "large", [repeated[i : i + SESSION] for i in range(0, TURNS, SESSION)], [])
    questions = [question.text for conversation in conversations for question in conversation.questions][::20]
    with startup.installed() as programs, harness.filled([large], arguments.db) as (_, address):
        environment = startup.environment_for(
            address, REMANENT_SPACE=large.space, REMANENT_HELPER_SECONDS="0", REMANENT_CONSOLIDATE_EVERY="0"
        )
        answered = []

        def prompt(number: int) -> None:
            event = {
                "hook_event_name": "UserPromptSubmit",
                "session_id": new_id(),
                "cwd": address["home"],
                "prompt": questions[number % len(questions)],
            }
            done = subprocess.run(
                [programs / "remanent", "hook"],
                input=json.dumps(event).encode(),
                capture_output=True,
                env=environment,
                check=True,
            )
            answered.append(bool(done.stdout))

        rows = [["Without the socket", *startup.against_python(programs, prompt)]]
        with startup.serving(programs, environment):
            rows.append(["With it", *startup.against_python(programs, prompt)])
        if Path(address["home"], "hooks.log").exists() or not any(
            answered
        ):  # a hook that fails is quick, and exits with 0
            raise SystemExit("The hooks failed, so their times mean nothing.")
    harness.table([f"UserPromptSubmit, {TURNS:,} turns", "p50, ms", "`python -c pass`, ms", "Ratio"], rows)


if __name__ == "__main__":
    main()
