"""What UserPromptSubmit injects: how often it holds the evidence, and how often it speaks up when it should not."""

import json
import re
from contextlib import nullcontext
from statistics import mean

from benchmarks import data, harness
from remanent.model.ids import new_id
from remanent.surfaces.agents.events import respond

# Model-labelled, from each chat's opening and questions: programming; mathematics; careers and writing.
SUBJECTS = ({"1", "2", "3"}, {"4", "5"}, {"6", "7", "8", "9", "10"})


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    conversations = data.load(arguments.data)
    locomo, beam = ([c for c in conversations if c.corpus == name] for name in ("LoCoMo", "BEAM"))
    with harness.filled(conversations, arguments.db) as (memory, address):

        def injected(conversation: data.Conversation, question: data.Question, by_meaning: bool) -> list[str]:
            """The hook's own code and output, without a process for each of some thousands of prompts."""
            event = {
                "hook_event_name": "UserPromptSubmit",
                "session_id": new_id(),
                "cwd": address["home"],
                "prompt": question.text,
            }
            environ = {"REMANENT_HOME": address["home"], "REMANENT_SPACE": conversation.space}
            output = respond(json.dumps(event), environ, lambda: nullcontext(memory), by_meaning=by_meaning)
            return re.findall(r"\\n\[(\w{12})\]", output)

        def useful(by_meaning: bool) -> float:
            return mean(
                any(memory.get(id).record.ref in question.evidence for id in injected(c, question, by_meaning))
                for c in locomo
                for question in c.questions
            )

        def intrusive(pairs: list[tuple[data.Conversation, data.Conversation]], by_meaning: bool) -> float:
            return mean(
                bool(injected(store, question, by_meaning)) for store, chat in pairs for question in chat.questions
            )

        across = [(store, chat) for store in locomo for chat in beam]
        within = [
            (store, chat)
            for store in beam
            for chat in beam
            if not any({store.name, chat.name} <= group for group in SUBJECTS) and store is not chat
        ]
        harness.table(
            [
                "Share of prompts",
                "Own, on LoCoMo: evidence injected",
                "Unrelated, on LoCoMo: anything",
                "Unrelated, on BEAM: anything",
            ],
            [
                [
                    name,
                    float(useful(by_meaning)),
                    float(intrusive(across, by_meaning)),
                    float(intrusive(within, by_meaning)),
                ]
                for name, by_meaning in (("With the socket", True), ("Without", False))
            ],
        )


if __name__ == "__main__":
    main()
