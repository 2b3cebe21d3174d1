import asyncio
import os
import re
import subprocess
import sys
from pathlib import Path

import httpx2
import pytest
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

from remanent import Memory, RemanentError
from remanent.memory import OPERATIONS
from tests.helpers import note, only_sqlite, refused, said
from tests.surfaces.test_mcp import converse


@pytest.fixture
def server(db, serve):
    return serve("--allow-host", "memory.example")


@pytest.fixture
def http(server):
    with httpx2.Client(base_url=server.url, headers={"authorization": f"Bearer {server.token}"}, timeout=60) as client:
        yield client


def outcome(memory, operation, /, **arguments):
    try:
        return memory.call(operation, **arguments)
    except RemanentError as error:
        return type(error), error.to_json()


def test_a_server_gives_the_same_results_and_errors_as_the_store(server, memory, opened, cli):
    remote = opened(server.url, token=server.token)
    source = note(
        remote, "The office is in Oslo \ud83d", ref="office", at="2025-01-01", data={"n": [1.5]}, citations=["u"]
    )
    resting = note(remote, "Fly to Oslo", derives_from=[source], kind="decision")
    remote.revise("office", "The office is in Bergen")
    remote.index()
    assert remote.recall("office").hits == memory.recall("office").hits != []
    assert asyncio.run(remote.why.aio(resting)) == memory.why(resting)
    for operation, arguments in (
        ("records", {"history": True, "until": "2025-01-01"}), ("brief", {}), ("spaces", {}), ("verify", {}),
        ("get", {"id": "nothing"}), ("revise", {"id": source, "text": "x"}), ("transition", {"id": resting, "to": "x"}),
        ("recall", {"query": "x", "limt": 1}), ("remember", {"text": "x" * 2**21}),
    ):  # fmt: skip
        assert outcome(remote, operation, **arguments) == outcome(memory, operation, **arguments)
    with refused("not_found"):
        remote.within("other/é").get(source)
    assert remote.within("other/é").remember("x").record.space == "other%2Fé"
    assert (
        cli("why", resting, "--db", server.url, env=os.environ | {"REMANENT_TOKEN": server.token}).stdout
        == cli("why", resting).stdout
    )


def test_a_token_for_another_space_learns_and_changes_nothing(server, memory, opened):
    """Each operation is aimed at a real record and space, then at imagined ones. The answers must agree."""
    ids = [
        note(memory, f"Quokka secret {i}", space="theirs", kind="decision", ref=f"ref.{i}", key=f"key.{i}")
        for i in range(2)
    ]
    memory.link(ids[0], "related_to", ids[1])
    memory.index()
    outsider = opened(server.url, token=memory.token_create("outsider", grants=["mine=admin"]).secret)
    own = note(outsider, "Quokka of my own")
    before = memory.call("records", space="theirs", history=True), memory.call("get", id=ids[0]), memory.call("tokens")

    def attempts(operation, id, other, space):
        names = operation.schema["properties"]
        plain = {
            name: {"ID": id, "OTHER_ID": other}.get(str(value), value) for name, value in operation.example.items()
        }
        plain |= {"url": "http://127.0.0.1:1/"} if "url" in names else {}  # no test may look a name up
        plain |= {"overwrite": True} if "overwrite" in names else {}
        plain |= {name: "quokka secret" for name in ("query", "text") if name in names}
        mine = {name: own if value == id else value for name, value in plain.items()}
        yield plain
        yield from (
            mine | {name: [id] if schema["type"] == "array" else id}
            for name, schema in names.items()
            if name in NAMING_RECORDS
        )
        if "space" in names:
            yield from (
                {name: value for name, value in plain.items() if name != "id"}
                | {"space": s, "dry_run": names.get("dry_run") and s == "/"}
                for s in (space, "/")
            )

    def answers(operation, *aims):
        found = [
            outcome(outsider, operation.name, **{k: v for k, v in a.items() if v is not None})
            for a in attempts(operation, *aims)
        ]
        assert not re.search(r"secret \d|(ref|key)\.\d", re.sub("|".join(aims), "", str(found))), operation.name
        assert not any(name in str(answer) for answer in found if isinstance(answer, dict) for name in (*ids, "theirs"))
        return [re.sub("|".join(aims), "X", str(answer)) for answer in found if not isinstance(answer, dict)]

    for operation in OPERATIONS.values():
        imagined = answers(operation, "zzzzzzzzzzzz", "yyyyyyyyyyyy", "nobodys")
        assert answers(operation, *ids, "theirs") == answers(operation, "ref.0", "ref.1", "theirs") == imagined
    assert (
        memory.call("records", space="theirs", history=True),
        memory.call("get", id=ids[0]),
        memory.call("tokens"),
    ) == before
    assert outsider.stats().records == memory.stats(space="mine").records and memory.verify().ok


NAMING_RECORDS = (
    "id",
    "ids",
    "other",
    "task",
    "source",
    "target",
    "derives_from",
    "supersedes",
    "invalidates",
    "evidence",
    "rejects",
    "cites",
    "effort",
    "entity",
)


@only_sqlite
def test_all_but_health_needs_a_token_and_a_known_host_and_origin(server, http, memory, serve):
    assert server.url.startswith("http://127.0.0.1:") and serve().token is None
    assert httpx2.get(f"{server.url}/health").json() == {"status": "ok"}
    for path in ("/v1/stats", "/mcp", "/metrics", "/openapi.json", "/nowhere"):
        for token in ("", "Bearer rmn_wrong", f"Basic {server.token}"):
            reply = http.post(path, headers={"authorization": token})
            assert (reply.status_code, reply.json()["error"]["code"]) == (401, "unauthenticated")
    for headers, status in (
        ({"host": "evil.example"}, 403), ({"origin": "https://evil.example"}, 403), ({"origin": "null"}, 403),
        ({"host": "memory.example", "origin": "https://memory.example"}, 200), ({"origin": server.url}, 200),
    ):  # fmt: skip
        assert http.post("/v1/stats", headers=headers).status_code == status
    memory.token_revoke(principal="owner")
    assert http.post("/v1/stats").status_code == 401


@only_sqlite
def test_identity_comes_from_the_token_and_admin_operations_give_403(server, http, memory):
    claims = {
        "authorization": f"Bearer {memory.token_create('bot', grants=['a=write']).secret}",
        "x-agent-id": "owner",
        "remanent-within": "%2F",
    }
    record = http.post("/v1/remember", json={"text": "x"}, headers=claims).json()["record"]
    assert (record["author"], record["origin"], record["space"]) == ("bot", "agent", "a")
    assert http.post("/v1/remember", json={"text": "x"}, headers=claims | {"remanent-spaces": "b"}).status_code == 403
    assert http.get("/metrics", headers=claims).status_code == 403
    for name, operation in OPERATIONS.items():
        if operation.access == "admin":
            assert http.post(f"/v1/{name}", json=operation.example, headers=claims).status_code == 403
        if operation.on_disk:
            assert "remote caller" in http.post(f"/v1/{name}", json=operation.example).json()["error"]["message"]
    assert not list(Path().iterdir())
    assert 'remanent_operations_total{operation="remember",outcome="forbidden"} 1.0' in http.get("/metrics").text
    with refused("invalid_argument", "token"):
        Memory(server.url, token=server.token, actor="someone")


@only_sqlite
def test_malformed_and_oversized_bodies_get_4xx_with_our_error(http):
    for body, status in (
        (b"{", 400), (b"[]", 400), (b"\xff\xfe\x00", 400), (b'{"text": NaN}', 400), (b'{"\\ud800": 1}', 400),
        (b'{"text": "x", "priority": 1' + b"0" * 5000 + b"}", 400), (b"[" * 200_000, 413),
        (b" " * (32 * 2**20 + 1), 413), (iter([b" " * 2**20] * 33), 413),
    ):  # fmt: skip
        reply = http.post("/v1/remember", content=body)
        assert (reply.status_code, reply.json()["error"].keys()) == (status, {"code", "message", "hint"})
    assert [
        r.status_code for r in (http.post("/v1/nothing"), http.get("/v1/stats"), http.get("/x")) if r.json()["error"]
    ] == [404, 405, 404]


@only_sqlite
def test_mcp_is_served_over_http_as_the_tokens_holder(server, memory):
    note(memory, "The walrus of another space", space="b")
    headers = {"authorization": f"Bearer {memory.token_create('bot', grants=['a=write']).secret}"}

    async def talk():
        async with (
            httpx2.AsyncClient(headers=headers, timeout=60) as http,
            Client(streamable_http_client(f"{server.url}/mcp", http_client=http)) as client,
        ):
            assert len((await client.list_tools()).tools) == 10
            assert (await client.call_tool("call", {"operation": "import", "arguments": {"path": "x"}})).is_error
            await client.call_tool("remember", {"text": "The walrus of mine"})
            return await client.call_tool("recall", {"query": "walrus", "space": ["/"]})

    assert [(hit["text"], hit["author"]) for hit in asyncio.run(talk()).structured_content["hits"]] == [
        ("The walrus of mine", "bot")
    ]


@only_sqlite
def test_a_model_that_borrows_a_persons_token_over_stdio_is_still_an_agent(server):
    reply = converse(
        lambda client: client.call_tool("remember", {"text": "x"}), "--db", server.url, REMANENT_TOKEN=server.token
    )
    assert reply.structured_content["record"]["origin"] == "agent"


def test_schemathesis_finds_no_server_error(server, http, memory):
    memory.capture([said("Something to find")])
    assert set(http.get("/openapi.json").json()["paths"]) == {
        f"/v1/{o.name}" for o in OPERATIONS.values() if o.downloadable or not o.on_disk
    }
    # The fuzzer's token is not the owner's, whose tokens it might otherwise revoke by name.
    token = memory.token_create("fuzzer-5e1d", grants=["/=admin"]).secret
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{server.url}/openapi.json",
        "-H",
        f"Authorization: Bearer {token}",
    ]
    command += [
        "--checks",
        "not_a_server_error,response_schema_conformance",
        "--phases",
        "examples,fuzzing",
        "--max-examples",
        "8",
        "--seed",
        "1",
    ]
    command += ["--exclude-operation-id", "webhook_add"]  # it would look up the names that the fuzzer makes
    command += ["--exclude-operation-id", "policy_set"]  # it would shut the fuzzer out of everything else
    done = subprocess.run([*command, "--generation-database", "none"], capture_output=True, text=True, timeout=280)
    assert done.returncode == 0, done.stdout[-4000:]
    assert 'operation="remember",outcome="ok"' in http.get("/metrics").text and memory.verify().ok
