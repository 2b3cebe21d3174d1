from tests.helpers import note, refused, sql


def test_a_child_only_tightens_and_reading_back_names_each_source(memory, agent):
    memory.policy_set(space="/", max_depth=5, retention={"turn": 30})
    memory.policy_set(space="acme", write="author", records_per_day=100)
    memory.policy_set(space="acme/api", write="admin", retention={"turn": 7})
    for loosening in (
        {"write": "any"},
        {"max_depth": 6},
        {"retention": {"turn": 31}},
        {"wirte": "any"},
        {"unset": "x"},
    ):
        with refused("invalid_argument"):
            memory.policy_set(space="acme/api", **loosening)
    memory.policy_set(space="acme/api/v2", mode="advisory")
    fields = {name: (f.value, f.source) for name, f in agent.policy_get(space="acme/api/v2").fields.items()}
    assert fields.items() >= {
        ("write", ("admin", "acme/api")),
        ("records_per_day", (100, "acme")),
        ("max_depth", (5, "/")),
        ("retention.turn", (7, "acme/api")),
        ("forget", ("any", None)),
        ("max_bytes", (None, None)),
    }
    with refused("forbidden", "admins"):
        agent.remember("No", space="acme/api/v2")
    with refused("forbidden"):
        agent.policy_set(space="acme", write="any")
    memory.policy_set(space="acme/api", unset="write")
    assert note(agent, "Yes", space="acme/api/v2") and memory.verify().ok


def test_quotas_count_each_principal_over_the_subtree(memory, agent, opened, db):
    note(agent, "From before", space="acme/a")
    memory.policy_set(space="acme", records_per_day=2, max_bytes=1000)
    large = note(agent, "x" * 700, space="acme/b")
    with refused("quota_exceeded", "2 records a day"):
        agent.remember("Third", space="acme/c")
    assert note(opened(db, actor="other"), "Own", space="acme/c") and note(agent, "Elsewhere")
    sql(db, "UPDATE usage SET day = day - 1")
    with refused("quota_exceeded", "max_bytes"):
        agent.remember("y" * 300, space="acme/c")
    memory.erase(large)
    assert note(agent, "y" * 300, space="acme/c")
