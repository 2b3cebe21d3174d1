from tests.helpers import note, refused


def test_the_journal_is_listed_and_filtered(memory, agent):
    id = note(agent, "One", space="acme/api")
    agent.forget(id, reason="mistaken")
    note(memory, "Two")
    first = memory.audit(limit=2)
    rest = memory.audit(cursor=first.next_cursor)
    assert [(e.operation, e.actor) for e in first.events + rest.events] == [
        ("remember", "owner"),
        ("forget", "helper"),
        ("remember", "helper"),
    ]
    assert (first.events[1].changes, first.events[1].notes) == ({"records changed": [id]}, ["forget: mistaken"])
    for filters, count in (
        ({"space": "acme"}, 2),
        ({"id": id}, 2),
        ({"actor": "owner"}, 1),
        ({"operation": "forget"}, 1),
        ({"until": "2020-01-01"}, 0),
    ):
        assert len(memory.audit(**filters).events) == count
    with refused("forbidden"):
        agent.audit()


def test_an_agent_signs_with_its_own_key_and_rotation_keeps_old_events_sound(memory, agent):
    before = agent.remember("Before").record
    own = memory.key_rotate(agent="helper")
    after = agent.remember("After", derives_from=[before.id]).record
    assert (before.attestation, after.attestation, after.signer) == ("store", "self_signed", own.id)
    assert agent.get(after.id).links[0].signer == own.id
    rotated = memory.key_rotate()
    assert (rotated.replaces, memory.remember("Later").record.signer) == (before.signer, rotated.id)
    verified = memory.verify()
    assert verified.ok and {signer.id for signer in verified.signers} == {before.signer, own.id, rotated.id}
