"""The time from starting an MCP server to the answer of `tools/list`, as the SDK's client sees it."""

import asyncio
import socket
import subprocess
import time
from typing import TextIO
from urllib.parse import urlsplit

from mcp import Client, StdioServerParameters
from mcp.client.stdio import stdio_client

from benchmarks.peers.commands import Failed, last_line
from benchmarks.peers.systems import Setup

_PATIENCE_SECONDS = 180


def list_tools(command: tuple[str, ...], setup: Setup) -> tuple[int, float]:
    """How many tools there are, and the seconds."""
    whole = [str(setup.programs / command[0]), *command[1:]]
    path = setup.home / "mcp.log"
    with path.open("w") as log:
        talk = _over_http(whole, setup, log) if setup.mcp_url else _over_stdio(whole, setup, log)
        try:
            return asyncio.run(asyncio.wait_for(talk, _PATIENCE_SECONDS))
        except Exception as error:
            raise Failed(f"{error!r}; it said: {last_line(path.read_text(errors='replace'))}") from error


def import_sdk(setup: Setup) -> float:
    """The seconds until a new interpreter has imported the SDK's server. As for a server, its exit is not counted."""
    command = [setup.programs / "python", "-uc", "import mcp.server, mcp.server.stdio; print()"]
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=setup.environment, cwd=setup.home) as python:
        if not python.stdout.readline():
            raise Failed("the MCP SDK could not be imported")
        return time.perf_counter() - start


async def _over_stdio(command: list[str], setup: Setup, log: TextIO) -> tuple[int, float]:
    server = StdioServerParameters(command=command[0], args=command[1:], env=setup.environment, cwd=setup.home)
    return await _listed(Client(stdio_client(server, log)), time.perf_counter())


async def _over_http(command: list[str], setup: Setup, log: TextIO) -> tuple[int, float]:
    address = urlsplit(setup.mcp_url)
    start = time.perf_counter()
    with subprocess.Popen(command, stdout=log, stderr=log, env=setup.environment, cwd=setup.home) as server:
        try:
            while not _listens(address.hostname, address.port):
                if server.poll() is not None:
                    raise Failed(f"the server ended with status {server.returncode}")
                await asyncio.sleep(0.02)
            return await _listed(Client(setup.mcp_url), start)
        finally:
            server.kill()


def _listens(host: str, port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((host, port)) == 0


async def _listed(client: Client, start: float) -> tuple[int, float]:
    async with client:
        listed = await client.list_tools()
        return len(listed.tools), time.perf_counter() - start
