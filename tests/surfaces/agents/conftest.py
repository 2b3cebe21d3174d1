import json
import os
import subprocess
from pathlib import Path

import pytest

from remanent.files.project import default_spaces


@pytest.fixture
def space(home):
    subprocess.run(["git", "init", "-q", "."], check=True)
    return default_spaces(Path(), home)[0]


@pytest.fixture
def hook(cli, space):
    """Sends an event to the real hook, and returns what it injects."""

    def send(event, session="s1", env=None, client="claude-code", **fields):
        sent = {
            "hook_event_name": event,
            "session_id": session,
            "cwd": str(Path.cwd()),
            "transcript_path": str(Path(f"{session}.jsonl").absolute()),
        }
        # A busy test machine may need longer than an editor would wait.
        done = cli(
            "hook",
            "--client",
            client,
            input=json.dumps(sent | fields),
            env=os.environ | {"REMANENT_HOOK_SECONDS": "60"} | (env or {}),
        )
        if not done.stdout:
            return ""
        output = json.loads(done.stdout)["hookSpecificOutput"]
        assert output["hookEventName"] == event and len(output["additionalContext"]) <= 10_000
        return output["additionalContext"]

    return send
