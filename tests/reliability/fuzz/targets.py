"""What is fuzzed. A target takes bytes, and may raise a `RemanentError` and nothing else."""

import io
import json
import shutil
from contextlib import contextmanager, suppress
from functools import partial
from typing import get_args

from remanent import Memory
from remanent.capabilities.exchange import json_stream
from remanent.capabilities.exchange.items import Skipped
from remanent.capabilities.exchange.results import Format
from remanent.capabilities.folders import proof_journal
from remanent.errors import InvalidArgument
from remanent.files import front_matter
from remanent.model import times
from remanent.model.signing import hash_of, signed_message
from remanent.model.text import canonical, digest_of
from remanent.search.text.periods import periods_in
from remanent.store.keys import SigningKey
from tests.reliability.fuzz import seeds

OUTSIDE = [format for format in get_args(Format) if format != "remanent"]


def _open(folder, name="store"):
    return Memory(folder / name / "memory.db", home=folder / name, model="/no/model", space="acme", background=False)


@contextmanager
def _fresh(folder):
    """A copy of the store `template`. Whatever a target puts in it must also read back, and verify."""
    _copy(folder / "template", folder / "store")
    with _open(folder) as memory:
        yield memory
        memory.call("records", space="/", history=True)
        memory.brief()
        assert [problem for problem in memory.verify().problems if problem.code != "bad_file"] == []


def _copy(source, target):
    if target.exists():
        shutil.rmtree(target)
    shutil.copytree(source, target)


def _json(data):
    try:
        return json.loads(data)
    except (ValueError, RecursionError):
        raise InvalidArgument("This target takes JSON.") from None


@contextmanager
def importer(format, folder):
    def run(data):
        (file := folder / "input").write_bytes(data)
        memory.import_(file, format=format, dry_run=True)

    with _open(folder) as memory:
        yield run, seeds.outside(format)


@contextmanager
def container(folder):
    """Zip, Zstandard and encodings, with the format left to be detected."""

    def run(data):
        (file := folder / ("input.jsonl.zst" if data.startswith(b"(") else "input")).write_bytes(data)
        memory.import_(file, dry_run=True)

    with _open(folder) as memory:
        yield run, seeds.containers()


@contextmanager
def export(folder):
    def run(data):
        (file := folder / "input").write_bytes(data)
        with _fresh(folder) as memory:
            memory.import_(file, format="remanent")

    _open(folder, "template").close()
    with _open(folder, "source") as source:
        yield run, seeds.exports(source, folder)


@contextmanager
def json_reader(folder):
    def run(data):
        list(json_stream.objects(lambda: io.StringIO(data.decode(errors="replace")), Skipped()))

    yield run, [seed for format in OUTSIDE for seed in seeds.outside(format)]


@contextmanager
def yaml_reader(folder):
    """An edit must also read back as what was asked for."""

    def run(data):
        try:
            document = front_matter.read(data.decode(errors="replace"))
        except front_matter.Malformed as error:
            raise InvalidArgument(str(error)) from None
        keys = dict(list(document.keys.items())[1:]) | {"state": "open"}
        assert front_matter.read(document.edited(keys, ["state"])).keys == keys

    with _open(folder) as memory:
        yield run, seeds.skills() + [seed.partition(b"\n")[2] for seed in seeds.proof_files(memory, folder)]


@contextmanager
def proof_file(folder):
    """One file of a bound folder is edited by hand, beside its effort's. The folder is read, and then written to."""

    def run(data):
        path, _, content = data.partition(b"\n")
        _copy(folder / "clean", folder / "bound")
        (file := folder / "bound" / paths.get(path, "issues/other.md")).parent.mkdir(exist_ok=True)
        file.write_bytes(content)
        with _fresh(folder) as memory:
            memory.bind(folder / "bound")
            for record in memory.records(kinds=["issue", "finding", "decision", "risk", "constraint"]).records:
                memory.forget(record.id, reason="to have its file rewritten")

    _open(folder, "template").close()
    with _open(folder, "source") as source:
        files = seeds.proof_files(source, folder)
    paths = {(path := seed.partition(b"\n")[0]): path.decode() for seed in files}
    shutil.copytree(folder / "proof" / "efforts", folder / "clean" / "efforts")
    yield run, files


@contextmanager
def proof_recovery(folder):
    """What a writer that died left in a bound folder's journal."""
    places = {"intent": "txns/1/intent.json", "lock": "writer.lock", "generation": "generation.json"}

    def run(data):
        if not isinstance(parts := _json(data), dict):
            raise InvalidArgument("This target takes an object.")
        _copy(folder / "clean", root := folder / "bound")
        for name, place in (places | {"committed": "txns/1/committed"}).items():
            if parts.get(name):
                (root / ".journal" / place).write_text(json.dumps(parts[name]))
        with proof_journal.locked(root, wait=0) as journal, journal.writing({"issues/b.md": b"more"}):
            pass

    for place in (".journal/txns/1", "issues"):
        (folder / "clean" / place).mkdir(parents=True)
    (folder / "clean" / "issues" / "a.md").write_bytes(b"new")
    yield run, seeds.proof_journals()


@contextmanager
def skill(folder):
    def run(data):
        (folder / "skill" / "SKILL.md").write_bytes(data)
        with _fresh(folder) as memory:
            memory.skill_get(memory.skill_register(folder / "skill").name)

    (folder / "skill").mkdir()
    _open(folder, "template").close()
    yield run, seeds.skills()


@contextmanager
def bundle(folder):
    """From an enrolled peer, who signs whatever the fuzzer made: otherwise nothing would get past the signatures."""
    key = SigningKey(folder / "source")

    def run(data):
        bundle = _json(data)
        with suppress(LookupError, TypeError, ValueError, AttributeError):  # what cannot be signed goes as it is
            _sign_events(bundle["events"]["acme"], key)
        text = json.dumps(bundle)
        signature = key.sign(b"remanent bundle 1\0" + hash_of(text).encode())
        envelope = {"format": "remanent-bundle", "version": 1, "key": key.public.hex(), "signature": signature.hex()}
        (file := folder / "input").write_text(json.dumps(envelope | {"bundle": text}))
        with _fresh(folder) as memory:
            return memory.sync("source", receive=file)

    with _open(folder, "template") as receiver, _open(folder, "source") as source:
        receiver.peer_add("source", keys=source.peers().public_key, space="acme")
        sound = seeds.bundles(source, folder, receiver.peers().public_key)
    assert run(sound[0]).applied == len(json.loads(sound[0])["events"]["acme"]), "the events are signed wrongly"
    yield run, sound


def _sign_events(events, key):
    previous = None
    for event in events:
        body = event["body"] | ({"previous": previous} if previous else {})
        for change in body["changes"]:
            if "hash" in change and change["id"] in event["rows"]:
                change["hash"] = digest_of(event["rows"][change["id"]])
        event["body"] = canonical(body)
        previous = hash_of(event["body"])
        event["signature"] = key.sign(signed_message(previous)).hex()


@contextmanager
def query_dates(folder):
    """A line with the time of asking, and then the query."""

    def run(data):
        when, _, query = data.decode(errors="replace").partition("\n")
        try:
            now = times.micros(when.strip('": '))
        except ValueError:
            now = 0
        assert all(start < end for start, end in periods_in(query, now))

    yield run, seeds.queries()


TARGETS = {
    **{format: partial(importer, format) for format in OUTSIDE},
    "remanent": export,
    "container": container,
    "json": json_reader,
    "front-matter": yaml_reader,
    "proof-file": proof_file,
    "proof-journal": proof_recovery,
    "skill": skill,
    "bundle": bundle,
    "query-dates": query_dates,
}
"""Each takes an empty folder, and gives a function to fuzz and its seeds."""
