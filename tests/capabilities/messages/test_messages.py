from tests.helpers import note, refused, stale, texts


def test_a_message_waits_in_its_recipients_inbox(memory, agent):
    id = memory.notify("helper", "The walrus is ready", space="acme").record.id
    assert texts(agent.inbox()) == ["The walrus is ready"] and texts(memory.inbox()) == []
    assert not agent.recall("walrus", space="acme").hits
    with refused("forbidden", "recipient"):
        memory.transition(id, "read")
    agent.transition(id, "read")
    assert texts(agent.inbox()) == [] and agent.inbox(history=True).records[0].author == "owner"


def test_a_shared_copy_says_where_it_came_from_and_follows_its_source(memory, agent):
    source = note(memory, "The walrus eats at noon", kind="fact")
    copy = agent.share(source, "team").record
    assert (copy.origin, copy.data["shared_from"]["author"], copy.sources) == ("derived", "owner", [source])
    assert not agent.share(source, "team").changed
    memory.revise(source, "The walrus eats at one")
    assert stale(memory, copy.id) == {(source, "superseded")} and copy.id in memory.erase(source).affected
