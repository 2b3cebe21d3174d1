from tests.helpers import only_sqlite

# Model-labelled.
INTENTS = {
    "save this so I have it next time": "remember",
    "store a chat transcript": "capture",
    "look for anything about the billing bug": "recall",
    "what should I know before I start": "brief",
    "fix a mistake in a note": "revise",
    "mark an issue as resolved": "transition",
    "this memory is wrong, drop it": "forget",
    "bring back something I removed": "restore",
    "delete something for good": "erase",
    "where did this belief come from": "why",
    "clear a stale warning because it is still true": "reaffirm",
    "connect two notes": "link",
    "remove the connection between two records": "unlink",
    "how are these two things related": "graph",
    "show all decisions": "records",
    "open one record": "get",
    "has anyone tampered with the log?": "verify",
    "how big is my memory": "stats",
    "make a safety copy": "backup",
    "load my ChatGPT history": "import",
    "dump everything to a file": "export",
    "move the store to PostgreSQL": "migrate",
    "give a colleague access": "token_create",
    "take away someone's access": "token_revoke",
    "extract facts from conversations": "consolidate",
    "do these two statements disagree": "compare",
    "summarise where the project stands": "compact",
    "what is stopping us from finishing": "blockers",
    "keep decisions in my git repository": "bind",
    "say what I am working on right now": "focus",
    "add a nickname for a person": "entity_register",
    "who does this nickname refer to": "entity_get",
    "write down a lesson from several observations": "reflect",
    "break a long document into pieces": "atomise",
    "describe what we know about a customer": "persona",
    "make a reusable procedure from an insight": "skill_promote",
    "hand a skill to another agent": "skill_export",
    "that result was not useful": "feedback",
    "see which results a past search looked at": "recall_log",
    "which agent is too sure of itself": "calibrate",
}


@only_sqlite
def test_the_right_operation_is_in_the_top_three_for_nine_intents_in_ten(memory):
    found = {intent: [operation.name for operation in memory.discover(intent).operations] for intent in INTENTS}
    missed = {intent: names for intent, names in found.items() if INTENTS[intent] not in names}
    assert len(missed) <= len(INTENTS) // 10, missed
