"""A real failover: two servers under load, the primary killed, and its synchronous standby promoted.

It exits with 1 if an acknowledged write is lost or `verify` fails. Run it with `scripts/failover`.
"""

import itertools
import os
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

from remanent import Memory, RemanentError
from tests.helpers import ROOT, Server, eventually, sql

CLIENTS, WRITES = 8, 400


def postgres(*arguments):
    return subprocess.run(
        [ROOT / "scripts/postgres", *arguments], check=True, stdout=subprocess.PIPE, text=True
    ).stdout.strip()


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp")))
        folder.chmod(0o755)
        os.environ["HOME"] = str(folder)
        primary = postgres("start", folder / "primary")
        stack.callback(postgres, "stop", folder / "primary")
        standby = postgres("standby", folder / "standby", folder / "primary")
        stack.callback(postgres, "stop", folder / "standby")
        eventually(lambda: sql(primary, "SELECT sync_state FROM pg_stat_replication") == [("sync",)])
        hosts = f"{urlsplit(primary).netloc},{urlsplit(standby).netloc.partition('@')[2]}"
        both = f"postgresql://{hosts}/postgres?target_session_attrs=read-write"
        servers = []
        for name in "ab":
            servers.append(Server(["--db", both], {"REMANENT_HOME": str(folder / name)}))
            stack.callback(servers[-1].kill)
        clients = [stack.enter_context(Memory(server.url, token=servers[0].token, home=folder)) for server in servers]
        acknowledged, moments, codes, done = {}, [], set(), threading.Event()

        def write(client):
            for ref in (f"{client}-{n}" for n in itertools.count()):
                while ref not in acknowledged:
                    if done.is_set():
                        return
                    try:
                        acknowledged[ref] = (
                            clients[client % 2].remember(f"Note {ref}", ref=ref, space=f"t{client % 4}").record.id
                        )
                        moments.append(time.monotonic())
                    except RemanentError as error:
                        codes.add(error.code)
                        time.sleep(0.1)

        with ThreadPoolExecutor(CLIENTS) as pool:
            writers = [pool.submit(write, client) for client in range(CLIENTS)]
            try:
                eventually(lambda: len(acknowledged) >= WRITES, 120)
                postgres("stop", folder / "primary")
                before = len(acknowledged)
                postgres("promote", folder / "standby")
                eventually(lambda: len(acknowledged) >= before + WRITES, 40)
            except AssertionError:
                print(*(server.log.read_text()[-1500:] for server in servers), sep="\n")
                raise
            finally:
                done.set()
            for writer in writers:
                writer.result()
        stored = dict(sql(standby, "SELECT ref, id FROM records"))
        lost = [ref for ref, id in acknowledged.items() if stored.get(ref) != id]
        problems = [problem.message for client in clients for problem in client.verify().problems]
    pause = max(later - earlier for earlier, later in itertools.pairwise(moments))
    print(f"{before} writes acknowledged before the failover and {len(acknowledged) - before} after; {len(lost)} lost.")
    print(f"The longest pause was {pause:.1f} s. Errors seen: {', '.join(sorted(codes))}.")
    print(*problems or ["verify passes on both servers."], sep="\n")
    raise SystemExit(bool(lost or problems))


if __name__ == "__main__":
    main()
