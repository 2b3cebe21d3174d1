"""Keeps the Dockerfile and the compose file in step with the product. Nothing here needs Docker."""

import json
import re
import subprocess
import sys

import yaml

from remanent.settings import Settings
from remanent.surfaces.cli import main
from tests.helpers import ROOT, only_sqlite

DOCKERFILE = (ROOT / "Dockerfile").read_text().replace("\\\n", " ")
SERVICES = yaml.safe_load((ROOT / "compose.yaml").read_text())["services"]


def instructions(name):
    return re.findall(rf"^{name} (.*)", DOCKERFILE, re.MULTILINE)


ENVIRONMENT = dict(pair.split("=") for line in instructions("ENV") for pair in line.split())
(PORT,) = instructions("EXPOSE")


def test_the_commands_are_the_command_lines():
    assert instructions("ENTRYPOINT") == ['["remanent"]']
    for name, *arguments in (json.loads(*instructions("CMD")), SERVICES["server"]["command"]):
        given = main.serve.make_context(name, arguments).params
        assert (name, given["host"], given["port"]) == (main.serve.name, "0.0.0.0", int(PORT))


def test_the_image_is_offline_and_keeps_its_keys_on_the_volume(home):
    settings = Settings.load(ENVIRONMENT, home=home)
    assert settings.offline and settings.require_model
    assert instructions("VOLUME") == [ENVIRONMENT["REMANENT_HOME"]]
    assert SERVICES["server"]["volumes"] == [f"keys:{ENVIRONMENT['REMANENT_HOME']}"]


def test_what_is_copied_exists_and_is_not_ignored():
    kept = (ROOT / ".dockerignore").read_text().split()
    sources = [source for line in instructions("COPY") for source in line.split()[:-1]]
    assert [source for source in sources if not (ROOT / source).exists() or f"!{source}" not in kept] == []


def test_nothing_is_open_by_default():
    assert "ports" not in SERVICES["database"]
    assert SERVICES["server"]["ports"] == [f"${{REMANENT_PUBLISH:-127.0.0.1:{PORT}}}:{PORT}"]
    assert SERVICES["database"]["environment"]["POSTGRES_PASSWORD"].startswith("${POSTGRES_PASSWORD:?")


@only_sqlite
def test_the_health_check_passes_on_a_running_server(db, serve):
    _, *arguments = json.loads(instructions("HEALTHCHECK")[0].partition("CMD")[2])
    assert PORT in arguments[-1]
    port = serve().url.rpartition(":")[2]
    subprocess.run([sys.executable, *(part.replace(PORT, port) for part in arguments)], check=True, timeout=60)
