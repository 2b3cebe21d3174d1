import asyncio
import json
import os
import subprocess
import sys

import jsonschema
from mcp import Client, StdioServerParameters

from remanent.memory import OPERATIONS
from tests.helpers import REMANENT, note, only_sqlite, said


def converse(talk, *arguments, **environment):
    async def run():
        server = StdioServerParameters(command=REMANENT, args=["mcp", *arguments], env=os.environ | environment)
        async with Client(server) as client:
            return await talk(client)

    return asyncio.run(run())


def test_an_agent_remembers_in_one_process_and_finds_it_in_the_next(db):
    stored = converse(
        lambda client: client.call_tool("remember", {"text": "Staging runs Postgres 16"}), "--as", "coder"
    )
    record = stored.structured_content["record"]
    assert (record["origin"], record["author"]) == ("agent", "coder")
    found = converse(lambda client: client.call_tool("recall", {"query": "which database do we test on?"}))
    assert (
        found.content[0].text
        == f"[{record['id']}] {record['at'][:10]}, note, agent coder, personal, live\n  Staging runs Postgres 16"
    )
    assert (found.structured_content["mode"], found.structured_content["degraded"]) == ("hybrid", [])


def test_ten_portable_tools_are_listed_with_no_model_and_a_backlog(opened, db, tmp_path):
    opened(db).capture([said(f"turn {i}") for i in range(2000)])

    async def talk(client):
        return (await client.list_tools()).tools, client.instructions

    tools, instructions = converse(talk, HF_HOME=str(tmp_path / "empty"))
    assert not (tmp_path / "empty").exists()
    assert 0 < len(instructions) < 2000
    read_only = {tool.name: tool.annotations.read_only_hint for tool in tools}
    assert [name for name in read_only if read_only[name]] == ["recall", "get", "brief", "discover", "inspect"]
    assert [name for name in read_only if not read_only[name]] == ["remember", "revise", "transition", "forget", "call"]
    assert len(json.dumps([tool.model_dump(by_alias=True, exclude_none=True) for tool in tools])) < 10_000


def test_every_schema_is_one_that_any_provider_accepts():
    def check(schema):
        assert isinstance(schema["type"], str) and not {"$ref", "$defs", "anyOf", "oneOf", "allOf"} & schema.keys()
        for part in (*schema.get("properties", {}).values(), *([schema["items"]] if schema["type"] == "array" else ())):
            check(part)

    tools = converse(lambda client: client.list_tools(), "--tools", "all").tools
    assert {tool.name for tool in tools} >= {name for name, operation in OPERATIONS.items()}
    for tool in tools:
        check(tool.input_schema)
        jsonschema.validate(
            OPERATIONS[tool.name].example if tool.name in OPERATIONS else {"operation": "why"}, tool.input_schema
        )


def test_inspect_and_call_reach_the_rest_and_errors_keep_their_codes(memory):
    source = note(memory, "source")
    resting = note(memory, "walrus " * 20_000, derives_from=[source], data={"blob": "x" * 100_000})

    async def talk(client):
        for tool, arguments, code in (
            ("recall", {"query": "x", "spcae": "a"}, "invalid_argument"),
            ("inspect", {"operation": "forget", "arguments": {"id": source}}, "invalid_argument"),
            ("call", {"operation": "forget", "id": source}, "invalid_argument"),
            ("call", {"operation": "erase", "arguments": {"id": source}}, "forbidden"),
            ("get", {"id": "nothing"}, "not_found"),
        ):
            reply = await client.call_tool(tool, arguments)
            assert reply.is_error and json.loads(reply.content[0].text)["error"]["code"] == code
        await client.call_tool("forget", {"id": source})
        for tool, arguments in (
            ("inspect", {"operation": "why", "arguments": {"id": resting}}),
            ("get", {"id": resting}),
            ("recall", {"query": "walrus"}),
        ):
            reply = await client.call_tool(tool, arguments)
            assert "STALE" in reply.content[0].text and len(reply.model_dump_json()) < 70_000
        return await client.call_tool(
            "call", {"operation": "capture", "arguments": {"messages": [said("I am the user")]}}
        )

    assert memory.get(converse(talk).structured_content["ids"][0]).record.origin == "agent"


NOISY_SERVER = """
from remanent.surfaces.served_memory import ServedMemory
from remanent.surfaces.mcp import serve_stdio

class Noisy:
    name = revision = "noisy"
    def embed(self, texts):
        print("loading weights...")
        return [[1.0, len(text)] for text in texts]

with ServedMemory(model=Noisy(), background=False) as memory:
    serve_stdio(memory, [])
"""


def test_standard_output_carries_only_the_protocol():
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    with subprocess.Popen(
        [sys.executable, "-c", NOISY_SERVER],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as server:
        for message in (
            {"id": 1, "method": "initialize", "params": hello},
            {"method": "notifications/initialized"},
            {"id": 2, "method": "tools/call", "params": {"name": "remember", "arguments": {"text": "cut \ud83d"}}},
        ):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            if "id" in message:
                assert (reply := json.loads(server.stdout.readline()))["id"] == message["id"]
        rest, noise = server.communicate(timeout=60)
    assert reply["result"]["structuredContent"]["record"]["text"] == "cut \ufffd"
    assert rest == "" and "loading weights" in noise


@only_sqlite
def test_a_list_sent_as_a_string_is_read_as_the_list_or_refused(db):
    async def talk(client):
        found = []
        for tags in ('["home", "shed"]', "home,shed", "home, shed"):
            stored = await client.call_tool("remember", {"text": f"The rake is in the shed: {tags}", "tags": tags})
            assert stored.structured_content["record"]["tags"] == ["home", "shed"]
            listed = {"operation": "records", "arguments": {"tags": tags, "kinds": '["note", "fact"]'}}
            found.append((await client.call_tool("inspect", listed)).structured_content["total"])
        for unclear in ({"tags": "['home', 'shed']"}, {"space": "a,b"}):
            assert (await client.call_tool("recall", {"query": "rake", **unclear})).is_error
        return found

    assert converse(talk) == [1, 2, 3]


@only_sqlite
def test_cards_only_leaves_out_the_structured_result(memory):
    for animal in ("otter", "heron", "bison"):
        note(memory, f"The {animal} service listens on a private port")

    async def talk(client):
        assert all(tool.annotations.open_world_hint is False for tool in (await client.list_tools()).tools)
        return await client.call_tool("recall", {"query": "service on a private port"})

    result = converse(talk, "--cards-only")
    assert result.structured_content is None and result.content[0].text.count("private port") == 3
    assert len(result.content[0].text) < 900


@only_sqlite
def test_a_server_that_starts_outside_any_project_takes_it_from_the_clients_roots(db, opened, tmp_path):
    subprocess.run(["git", "init", "-q", project := tmp_path / "a project"], check=True)
    opened(project=project).remember("The walrus lives in this project")
    hello = {
        "protocolVersion": "2025-06-18",
        "capabilities": {"roots": {}},
        "clientInfo": {"name": "t", "version": "1"},
    }
    with subprocess.Popen([REMANENT, "mcp"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=server.stdin, flush=True)
            return json.loads(server.stdout.readline()) if "id" in message else None

        send(id=1, method="initialize", params=hello)
        send(method="notifications/initialized")
        asked = send(id=2, method="tools/call", params={"name": "recall", "arguments": {"query": "walrus"}})
        reply = send(id=asked["id"], result={"roots": [{"uri": project.as_uri()}]})
    assert "lives in this project" in reply["result"]["content"][0]["text"]
