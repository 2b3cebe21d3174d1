"""One tenant floods a server, and ignores `Retry-After`. How much slower are the recalls of the others?"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from benchmarks import data, harness
from remanent import Memory

SECONDS, QUIET = 10, 3
FLOODS = (("recall", 32), ("recall", 128), ("remember", 128))


def flood(port: int, token: str, operation: str, connections: int) -> Counter[str]:
    """Send over plain sockets, so that the flood's own process leaves the server its core."""
    statuses: Counter[str] = Counter()
    end = time.monotonic() + SECONDS + 2

    async def send() -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        while time.monotonic() < end:
            body = json.dumps(
                {"query" if operation == "recall" else "text": f"What did she paint in {statuses.total()}?"}
            )
            head = f"POST /v1/{operation} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}"
            writer.write(f"{head}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode())
            reply = (await reader.readuntil(b"\r\n\r\n")).decode()
            await reader.readexactly(int(reply.partition("content-length: ")[2].split()[0]))
            statuses[reply.split()[1]] += 1
        writer.close()

    async def together() -> None:
        await asyncio.gather(*(send() for _ in range(connections)))

    asyncio.run(together())
    return statuses


def main() -> None:
    arguments = harness.parser(__doc__).parse_args()
    conversation = data.load(arguments.data)[0]
    questions = [question.text for question in conversation.questions]
    with tempfile.TemporaryDirectory() as home, ProcessPoolExecutor(1) as pool:
        pool.submit(int).result()  # its process starts before the store is opened
        db = arguments.db or f"{home}/memory.db"
        with Memory(db, home=home, background=False) as memory:
            names = [f"tenant-{number}" for number in range(QUIET + 1)]
            for name in names:
                memory.capture(conversation.turns, space=name)
            memory.index()
            noisy, *quiet = (memory.token_create(name, grants=[f"{name}=write"]).secret for name in names)
        command = [Path(sys.executable).with_name("remanent"), "serve", "--db", db, "--port", "0"]
        environment = os.environ | {"REMANENT_HOME": home}
        with subprocess.Popen(
            command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
        ) as server:
            try:
                url = next(line for line in server.stdout if line.startswith("Serving")).split()[-1]
                clients = [Memory(url, token=token, home=home) for token in quiet]

                def ask(seconds: float) -> tuple[float, float]:
                    taken, end = [], time.monotonic() + seconds
                    while time.monotonic() < end:
                        taken.append(
                            harness.milliseconds(
                                clients[len(taken) % QUIET].recall, questions[len(taken) % len(questions)]
                            )
                        )
                        time.sleep(0.03)
                    return harness.percentiles(taken)

                ask(2)
                rows: list[list[str | float]] = [["None", *(calm := ask(SECONDS)), 1.0, "", ""]]
                for operation, connections in FLOODS:
                    flooding = pool.submit(flood, int(url.rpartition(":")[2]), noisy, operation, connections)
                    times, statuses = ask(SECONDS), flooding.result()
                    rows.append(
                        [
                            f"`{operation}` on {connections} connections",
                            *times,
                            times[1] / calm[1],
                            statuses["200"],
                            statuses["429"],
                        ]
                    )
            finally:
                server.terminate()
    harness.table(["Flood", "Others' p50, ms", "p95", "p95 ratio", "Flood served", "Refused"], rows)


if __name__ == "__main__":
    main()
