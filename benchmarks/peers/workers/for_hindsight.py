"""Hindsight, through its server's retain and recall, on one kept connection. A bank is a space."""

import json
import os
import subprocess
import sys
import time
from collections import defaultdict
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

from protocol import Hits, Store, Turn, serve, spoken

_STAGES = ("enable_reranking", "enable_graph_retrieval", "enable_temporal_retrieval")
# The graph is off: with no LLM to extract entities, its candidates only crowd out better ones.
_MODES = {
    "reranked": (("enable_reranking", "enable_temporal_retrieval"), "mid"),
    "not reranked": ((), "low"),
}
_CHUNK_CHARACTERS = 3000
_CHARACTERS_PER_TOKEN = 3


class Hindsight(Store):
    def __init__(self, server: subprocess.Popen[bytes]) -> None:
        self._server = server
        self._connection = HTTPConnection("127.0.0.1", int(os.environ["HINDSIGHT_API_PORT"]))
        self._longest: dict[str, int] = defaultdict(int)
        self._refs: dict[str, dict[str, str]] = {}
        self._await_server()

    def write(self, space: str, session: str, turns: list[Turn]) -> None:
        items = [
            {"content": spoken(turn), "timestamp": turn["at"], "document_id": session, "metadata": {"ref": turn["ref"]}}
            for turn in turns
        ]
        self._longest[space] = max(self._longest[space], *(len(item["content"]) for item in items))
        self._connection.close()  # the server may have hung up while the others had their turns
        self._send("POST", f"{space}/memories", {"items": items})

    def select(self, space: str, mode: str) -> None:
        self._connection.close()
        if space not in self._refs:  # a result that was reached through the graph comes without its metadata
            units = self._send("GET", f"{space}/memories/list?limit=1000000")["items"]
            self._refs[space] = {unit["id"]: unit["metadata"]["ref"] for unit in units}
        stages, _ = _MODES[mode]
        self._send("PATCH", f"{space}/config", {"updates": {stage: stage in stages for stage in _STAGES}})

    def ask(self, space: str, mode: str, question: str, limit: int) -> Hits:
        _, budget = _MODES[mode]
        # Recall is limited by tokens, not by count: leave room for `limit` of the longest chunks.
        room = limit * min(self._longest[space], _CHUNK_CHARACTERS) // _CHARACTERS_PER_TOKEN
        request = {"query": question, "budget": budget, "max_tokens": room, "include": {"entities": None}}
        best_chunks: dict[str, str] = {}
        for result in self._send("POST", f"{space}/memories/recall", request)["results"]:
            best_chunks.setdefault(self._refs[space][result["id"]], result["text"])
        return list(best_chunks.items())[:limit]

    def processes(self) -> list[int]:
        return [self._server.pid, int(os.environ["PEERS_POSTGRES_PID"])]

    def _await_server(self) -> None:
        while self._server.poll() is None:
            try:
                self._connection.connect()
            except ConnectionRefusedError:
                time.sleep(0.1)
            else:
                return
        raise RuntimeError(f"The server ended with status {self._server.returncode}.")

    def _send(self, method: str, path: str, body: dict[str, Any] | None = None) -> Any:
        payload = body and json.dumps(body).encode()
        self._connection.request(method, f"/v1/default/banks/{path}", payload, {"Content-Type": "application/json"})
        response = self._connection.getresponse()
        content = response.read()
        if response.status != 200:
            raise RuntimeError(f"{method} {path} gave {response.status}: {content[:300]!r}")
        return json.loads(content)


if __name__ == "__main__":
    with subprocess.Popen([Path(sys.executable).with_name("hindsight-api")], stdin=subprocess.DEVNULL) as started:
        try:
            serve(Hindsight(started))
        finally:
            started.terminate()
