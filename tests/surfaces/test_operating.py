"""What an operator and a tenant's admin can do and see on a server."""

import json
import stat
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from tests.helpers import (
    POSTGRES,
    eventually,
    everything_stored,
    note,
    only_postgres,
    only_sqlite,
    refused,
    said,
    sql,
    texts,
)


@pytest.fixture
def server(db, serve):
    return serve()


@pytest.fixture
def lead(server, memory, opened):
    return opened(server.url, token=memory.token_create("lead", grants=["acme=admin"], person=True).secret)


def ask(server, secret, path="/metrics"):
    method = "GET" if path == "/metrics" else "POST"
    return httpx2.request(method, server.url + path, headers={"authorization": f"Bearer {secret}"}, timeout=60)


def test_one_operation_removes_an_end_user(server, lead, memory, opened, db):
    name = "quokka@example.org"
    user = opened(
        server.url, token=lead.token_create(name, grants=[f"acme/{name}=write", "acme/all=write"], person=True).secret
    )
    lead.policy_set(space=f"acme/{name}", forget="admin")
    user.capture([said("I live in Zanzibar.")], space=f"acme/{name}")
    shared = note(lead, "The office is in Oslo", space="acme/all")
    user.link(note(user, "Zanzibar is warm", space="acme/all"), "related_to", shared)
    user.forget(shared, reason="moved")
    with refused("forbidden"):
        user.forget(space=f"acme/{name}")
    assert lead.erase(principal=name, space=f"acme/{name}", dry_run=True).principals == [name] and user.stats().records

    receipt = lead.erase(principal=name, space=f"acme/{name}")
    assert (len(receipt.tokens), receipt.principals) == (1, [name]) and any(
        "logs" in line for line in receipt.unreachable
    )
    with refused("unauthenticated"):
        user.stats()
    assert not [word for word in ("quokka", "zanzibar") if word in everything_stored(db).lower()]
    assert texts(memory.records(space="/", history=True)) == ["The office is in Oslo"] and memory.verify().ok


@only_sqlite
def test_a_tenants_admin_manages_their_own_tenant_and_no_other(lead, memory, opened):
    theirs = memory.token_create("rival", grants=["other=write"]).token.id
    memory.token_create("both", grants=["other=read", "acme=read"])
    memory.policy_set(space="/", approver="auditor")
    for space in ("acme/a", "acme/b", "other"):
        note(memory, f"Kept in {space}", space=space)
    lead.token_create("bot", grants=["acme/a=write"])
    assert [token.principal for token in lead.tokens().tokens] == ["lead", "bot"]
    for code, attempt in (
        ("forbidden", lambda: lead.token_create("new", grants=["other=read"])),
        ("forbidden", lambda: lead.token_create("new", grants=["/=metrics"])),
        *(
            ("conflict", lambda n=name: lead.token_create(n, grants=["acme=read"]))
            for name in ("rival", "owner", "auditor")
        ),
        ("not_found", lambda: lead.token_revoke(theirs)),
        ("not_found", lambda: lead.token_revoke(principal="both")),
        ("forbidden", lambda: lead.erase(principal="both")),
        ("forbidden", lambda: lead.audit(space="other")),
        ("forbidden", lambda: lead.export("no.jsonl", space="other")),
    ):
        with refused(code):
            attempt()
    assert lead.token_revoke(principal="bot").tokens[0].status == "revoked"
    assert lead.export("acme.jsonl").records == 2
    copy = opened("copy.db")
    assert copy.import_("acme.jsonl").spaces == ["acme/a", "acme/b"]
    lead.erase(note(lead, "Brief", space="acme/a"))
    seen = [event.operation for event in lead.audit(space="acme/a").events]
    assert seen == ["erase", "token_revoke", "token_create", "remember"]
    assert len(lead.audit(space="acme/b").events) == 1


@only_sqlite
def test_the_log_and_the_metrics_tell_what_happened_and_no_secret(server, lead, memory, home):
    scraper = memory.token_create("prometheus", grants=["/=metrics"]).secret
    assert stat.S_IMODE((home / "owner-token").stat().st_mode) == 0o600
    memory.backup("backup.db")
    lead.erase(note(lead, "The zanzibar deal"))
    assert [ask(server, *how).status_code for how in (("rmn_wrong", "/v1/zanzibar"), (scraper, "/v1/stats"))] == [
        401,
        403,
    ]
    eventually(lambda: "remanent_erasures_total 1.0" in ask(server, scraper).text)
    memory.recover("backup.db")
    memory.capture([said("Nobody has read this yet")])
    eventually(lambda: "remanent_recoveries_total 1.0" in ask(server, scraper).text)
    figures = dict(line.rsplit(" ", 1) for line in ask(server, scraper).text.splitlines() if line[0] != "#")
    assert (
        figures['remanent_refusals_total{code="unauthenticated"}']
        == figures['remanent_refusals_total{code="forbidden"}']
        == "1.0"
    )
    assert float(figures["remanent_oldest_unconsolidated_turn_seconds"]) > 0

    log = server.log.read_text()
    lines = [json.loads(line) for line in log.splitlines()]
    assert "rmn_" not in log and "zanzibar" not in log and all(line["time"] for line in lines)
    told = [(line["event"], line.get("principal"), line.get("operation"), line.get("status")) for line in lines]
    assert set(told) >= {
        ("operation", "lead", "remember", 200),
        ("refusal", None, None, 401),
        ("refusal", "prometheus", "stats", 403),
        ("erasure", "lead", "erase", None),
        ("recovery", "owner", "recover", None),
    }


@only_postgres
def test_metrics_answer_while_the_database_is_down(db, memory, serve):
    scraper, server, name = (
        memory.token_create("prometheus", grants=["/=metrics"]).secret,
        serve(),
        db.rpartition("/")[2],
    )
    sql(POSTGRES, f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
    sql(POSTGRES, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{name}'")
    assert "remanent_database_up 0.0" in ask(server, scraper).text
    assert ask(server, "rmn_wrong").status_code == 503
    sql(POSTGRES, f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
    eventually(lambda: "remanent_database_up 1.0" in ask(server, scraper).text)


@only_sqlite
@pytest.mark.parametrize("limit", ["REMANENT_REQUESTS_PER_SECOND", "REMANENT_REQUESTS_AT_ONCE"])
def test_a_flood_is_refused_and_others_are_served(memory, serve, limit):
    noisy, quiet = (memory.token_create(name, grants=[f"{name}=write"]).secret for name in ("noisy", "quiet"))
    server = serve(**{limit: "1"})
    with httpx2.Client(headers={"authorization": f"Bearer {noisy}"}) as client, ThreadPoolExecutor(20) as pool:
        replies = list(pool.map(lambda _: client.post(f"{server.url}/v1/stats"), range(40)))
    assert {(reply.status_code, reply.headers.get("retry-after")) for reply in replies} == {(200, None), (429, "1")}
    assert ask(server, quiet, "/v1/stats").status_code == 200


@only_sqlite
def test_removing_a_user_takes_their_words_and_leaves_their_colleagues(memory, opened, db):
    ines, bo = (opened(db, actor=name) for name in ("ines", "bo"))
    ines.revise(note(bo, "The office is in Oslo"), "The office is in Zanzibar")
    bo.revise(note(ines, "Lunch is quokka stew"), "We eat at noon")
    ines.forget(note(bo, "Meet on Monday"), reason="it clashes with my zanzibar trip")
    bo.notify("ines", "Hello")
    with refused("not_found"):
        memory.erase(principal="inse")
    memory.erase(principal="ines")
    assert sorted(texts(memory.records(history=True))) == ["Meet on Monday", "The office is in Oslo", "We eat at noon"]
    assert not [word for word in ("zanzibar", "quokka") if word in everything_stored(db).lower()]
