from tests.helpers import note, refused, said, texts


def test_registering_is_idempotent_and_lookup_ignores_case(memory):
    first = memory.entity_register("Ines Aalto", aliases=["Nessa"]).record
    assert not memory.entity_register("ines  aalto", aliases=["NESSA"]).changed
    more = memory.entity_register("Ines Aalto", aliases=["the boss", "Инес"]).record
    assert more.data["aliases"] == ["Nessa", "the boss", "Инес"] and memory.records(kinds="entity").total == 1
    assert {memory.entity_get(name).record.id for name in ("THE BOSS", "инес", first.id)} == {more.id}
    other = memory.entity_register("Vanessa Berg", aliases=["nessa"]).record
    with refused("conflict", other.id):
        memory.entity_get("Nessa")
    assert "ambiguous" in memory.recall("what does Nessa like?").degraded[0]
    memory.erase(other.id)
    memory.index(rebuild=True)
    assert memory.entity_get("Nessa").record.id == more.id
    with refused("not_found"):
        memory.entity_get("Ines")


def test_recall_finds_a_record_by_any_alias_of_its_entity(memory):
    entity = memory.entity_register("Quillon Ledger", aliases=["QLX", "bluebook"], space="acme").record.id
    here = {"space": "acme/api"}
    named, aliased = note(memory, "Quillon Ledger restarts at noon", **here), note(memory, "QLX needs 4 GB", **here)
    fielded = note(memory, "It is owned by finance", kind="fact", data={"entity": "qlx"}, **here)
    memory.link(linked := note(memory, "Invoices are rounded up", **here), "related_to", entity)
    (turn,) = memory.capture([said("I broke qlx again")], **here).ids
    note(memory, "The ledger of the club is lost", **here)
    for mode in ("hybrid", "keyword"):
        found = memory.recall("Bluebook", mode=mode, **here).hits
        assert {named, aliased, fielded, linked, turn} <= {hit.id for hit in found}
    assert texts(memory.within("acme", "api").recall("bluebook", mode="keyword")) == []
