from remanent.model.kinds import STATEMENTS
from tests.helpers import said


def tell(memory, text, day=1, role="user", **options):
    return memory.capture([said(text, role, at=f"2025-03-{day:02}")], **options).ids[0]


def derived(memory, *kinds, **filters):
    kinds = kinds or STATEMENTS
    return memory.records(kinds=kinds, origins=["derived"], order="oldest", **filters).records


def claim(text, *quoted, **fields):
    return {"text": text, "evidence": [{"id": id, "quote": quote} for id, quote in quoted], **fields}


def copies(records):
    return [claim(turn["text"], (turn["id"], turn["text"])) for turn in records["inputs"]]


def task_of(memory, stage):
    """Answers every other stage with nothing, until this one has a task."""
    while stage not in (task := memory.consolidate_next().task).stage.split("+"):
        assert memory.consolidate_submit(task.id, {"claims": []}).status == "ok"
    return task


def answer(memory, stage, *claims):
    return memory.consolidate_submit(task_of(memory, stage).id, {"claims": [{"stage": stage} | one for one in claims]})


def model_reads(memory, text, value, day=1, **fields):
    """The user says something, and a model gives it an entity, a property and this value."""
    turn = tell(memory, text, day)
    subject = {"entity": " ".join(text.split()[1:2]), "property": "value", "value": value, "exclusive": True}
    assert answer(memory, "facts", claim(text, (turn, text), **subject, **fields)).status == "ok"
    return turn


def picture(memory):
    """All that a store believes, without what differs from one store or run to the next."""
    records = memory.records(space="/", history=True, limit=1000).records
    text = {record.id: record.text for record in records}
    links = {(text[k.source], k.relation, text[k.target]) for id in text for k in memory.get(id).links}
    return sorted((r.kind, r.text, r.origin, r.standing, r.state or "", r.confidence) for r in records), links
