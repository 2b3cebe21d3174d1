"""Runs the README and the guides from top to bottom, and compares what is printed with what they show."""

import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import REMANENT, ROOT, only_postgres, only_sqlite

# A server stays in the foreground, and `pip` must leave this environment alone.
PRELUDE = f"""
trap 'kill $(jobs -p) 2>/dev/null; wait' EXIT
pip() {{ (cd '{ROOT}' && command pip "$@" --quiet --no-deps --target "$HOME/installed"); }}
remanent() {{
    case " $* " in
    *" serve "*) set -- "$@" --port "$PORT" ;;
    *" ui "*) ;;
    *) command remanent "$@" </dev/null; return ;;
    esac
    BROWSER=true '{REMANENT}' "$@" </dev/null >"$HOME/started" 2>&1 &
    until grep -qs http:// "$HOME/started"; do kill -0 $! || return 1; sleep 0.1; done
    cat "$HOME/started"; rm "$HOME/started"
}}
"""
VARIES = re.compile(
    r"(?<![\w@])(?:rmn_\w+|shop-\w+|\d{4}-\d\d-\d\d(?: [\d:]{8})?|(?=[a-z]*\d)(?=\d*[a-z])[0-9a-z]{6,16}\b)|…"
)
ADR = (
    "# 1. Use Redis for the job queue\n\nDate: 2024-02-01\n\n## Status\n\nAccepted\n\n## Decision\n\nJobs go"
    " through Redis.\n"
)


def compare(shown, printed, real):
    """Each line that is shown must be printed, in that order. `real` learns the true value of each id and secret."""
    lines = iter(printed.splitlines())
    for line in filter(str.strip, shown.splitlines()):
        examples = VARIES.findall(line)
        pattern = "(.*)".join(map(re.escape, VARIES.split(line)))
        if line == "…":
            continue
        found = next(filter(None, (re.fullmatch(pattern, one) for one in lines)), None)
        assert found, f"{line!r} is not in:\n{printed}"
        real.update((a, b) for a, b in zip(examples, found.groups(), strict=True) if len(a) > 11)


def follow(page, real):
    Path("docs/adr").mkdir(parents=True)
    Path("docs/adr/0001-job-queue.md").write_text(ADR)
    (Path.home() / ".claude").mkdir()
    subprocess.run(
        "git init -q && git add . && git -c user.name=t -c user.email=t@t commit -qm Start", shell=True, check=True
    )
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = str(probe.getsockname()[1])
    environment = os.environ | {"PATH": f"{Path(REMANENT).parent}{os.pathsep}{os.environ['PATH']}", "PORT": port}
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / page).read_text().replace(":7437", f":{port}"), re.DOTALL)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(["bash"], text=True, env=environment, **pipes) as shell:
        shell.stdin.write(PRELUDE)
        printed = ""
        for language, body in blocks:
            if language == "python":
                printed = subprocess.run(
                    [sys.executable, "-c", body], stdout=subprocess.PIPE, text=True, check=True
                ).stdout
            elif language == "text":
                compare(body, printed, real)
                assert printed.count("\n") == body.count("\n"), printed
            else:
                assert language == "console" or body.startswith("scripts/"), "only those blocks are run"
            for command, shown in re.findall(
                r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", body * (language == "console"), re.MULTILINE
            ):
                for example, value in real.items():
                    command = command.replace(example, value)
                print(f"{command}\necho @status $?", file=shell.stdin, flush=True)
                printed = ""
                while not (line := shell.stdout.readline()).startswith("@status"):
                    assert line, printed
                    printed += line
                assert line.split()[1] == "0" or shown, f"{command}\n{printed}"
                assert "Traceback" not in printed and "warning:" not in printed, printed
                compare(shown, printed, real)
    return blocks


@only_sqlite
@pytest.mark.parametrize("page", ["README.md", "docs/guides/coding-agent.md", "docs/guides/building.md"])
def test_a_guide_does_what_it_shows(db, page):
    assert len(follow(page, {})) > 3


@only_postgres
def test_the_teams_guide_does_what_it_shows(db):
    assert len(follow("docs/guides/team.md", {"postgresql://remanent@db.internal/memory": f"'{db}'"})) > 3
