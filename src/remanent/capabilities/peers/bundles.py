"""Signing and checking bundles: journal events with the rows that they wrote, signed as a whole.

A bundle file has one bundle on each line.
"""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field, ValidationError

from remanent.errors import InvalidArgument, UnreadableInput
from remanent.model.records import Shape
from remanent.model.signing import hash_of, is_signed, key_id, signed_message
from remanent.model.text import counted, digest_of, quoted

Hex = Annotated[str, Field(pattern="^(?:[0-9a-f]{2}){1,64}$")]
Seq = Annotated[int, Field(ge=0, le=2**62)]

_LONGEST_LINE = 256 << 20


class Change(Shape):
    table: str | None = None
    id: str = ""
    hash: str | None = None
    set: dict[str, Any] = {}
    erased: bool = False
    alone: bool = False
    """Whether only this version was erased, and the record's other versions were kept."""
    erased_elsewhere: list[str] = []
    peer_event: dict[str, str] | None = None


class Body(Shape):
    chain: str
    seq: Seq
    previous: str
    signer: str
    operation: str
    changes: list[Change]


class Event(Shape):
    body: str
    signature: Hex
    rows: dict[str, dict[str, Any]] = {}
    """By row id: the content of each row that the event added.

    For a row that the event only changed, this holds a link's source and target, and otherwise nothing. Erased and
    withheld rows are absent.
    """
    lacking: list[str] = []
    """The ids of records that `rows` refer to, but that the sender will never send."""


class Bundle(Shape):
    device: Annotated[str, Field(pattern="^[a-z0-9]{1,32}$")]
    signers: list[Hex]
    events: dict[str, list[Event]]
    """The events of each top-level space."""
    have: dict[str, dict[str, tuple[Seq, str]]] = {}
    """By space, then by the receiver's device: the number and hash of the last event that the sender has from it."""
    restarted: list[str] = []
    """Spaces that are sent again from the start, as the last event acknowledged is gone from the sender's journal."""
    more: bool = False


class _Envelope(Shape):
    format: Literal["remanent-bundle"]
    version: Literal[1]
    key: Hex
    signature: Hex
    bundle: str


class Forged(Exception):
    """A bundle, event or row failed verification. The message says which, and how."""


@dataclass(frozen=True)
class CheckedEvent:
    event: Event
    body: Body
    hash: str


def check_keys(keys: Sequence[str]) -> list[str]:
    for key in (key for key in keys if not re.fullmatch("[0-9a-fA-F]{64}", key)):
        raise InvalidArgument(f"{quoted(key)} is no public key.", "Give the 64 hexadecimal digits that `peers` shows.")
    return [key.lower() for key in keys]


def seal(bundle: Bundle, public: bytes, sign: Callable[[bytes], bytes]) -> str:
    """Sign a bundle, and return it as one line of JSON."""
    text = bundle.model_dump_json(exclude_defaults=True)
    signed = {"key": public.hex(), "signature": sign(_signed_message(text)).hex(), "bundle": text}
    return json.dumps({"format": "remanent-bundle", "version": 1, **signed})


def unseal(line: str, keys: Collection[str]) -> Bundle:
    """Parse a line that `seal` made. Raise `Forged` unless one of these keys signed it."""
    try:
        envelope = _Envelope.model_validate_json(line)
        if envelope.key not in keys:
            raise Forged(f"It was signed by the key {envelope.key}, which is not pinned.")
        if not is_signed(
            bytes.fromhex(envelope.key), bytes.fromhex(envelope.signature), _signed_message(envelope.bundle)
        ):
            raise Forged("It has been changed since it was signed.")
        return Bundle.model_validate_json(envelope.bundle)
    except ValidationError:
        raise UnreadableInput("That is no bundle of this version, or it is cut short.", "Export it again.") from None


def check(bundle: Bundle, event: Event) -> CheckedEvent:
    """Check an event's signature against the bundle's `signers`, and its rows against the hashes in the event.

    Raises `Forged` if either check fails.
    """
    try:
        body, keys = Body.model_validate_json(event.body), {key_id(k): k for k in map(bytes.fromhex, bundle.signers)}
        found = CheckedEvent(event, body, hash_of(event.body))
        if not is_signed(keys.get(body.signer, b""), bytes.fromhex(event.signature), signed_message(found.hash)):
            raise Forged(f"Event {body.seq} does not bear its signer's signature.")
        for change in body.changes:
            if change.hash and change.id in event.rows and digest_of(event.rows[change.id]) != change.hash:
                raise Forged(f"Row {quoted(change.id)} is not what event {body.seq} wrote.")
    except ValueError:
        raise Forged("An event cannot be read.") from None
    return found


def lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            yield from filter(str.strip, iter(lambda: file.readline(_LONGEST_LINE), ""))
    except OSError as error:
        raise UnreadableInput(f"Cannot read {path}: {error.strerror}.", "Name a bundle's file.") from error


def verify(path: Path, keys: Collection[str]) -> tuple[Counter[str], list[tuple[str, str]], list[str]]:
    """Check a bundle file.

    Return the number of events that each key signed, each fault's code and message, and notes on what could not be
    checked.
    """
    signed: Counter[str] = Counter()
    faults, notes, withheld, more = [], [], 0, True
    heads: dict[str, tuple[int, str]] = {}
    for line in lines(path):
        try:
            bundle = unseal(line, keys)
            more = bundle.more
            for space, events in bundle.events.items():
                for found in (check(bundle, event) for event in events):
                    if space not in heads and found.body.seq > 1:
                        notes.append(f"The journal of {space!r} starts at event {found.body.seq} here.")
                    elif space in heads and heads[space] != (found.body.seq - 1, found.body.previous):
                        faults.append(
                            ("broken_chain", f"Event {found.body.seq} of {space!r} does not follow the last.")
                        )
                    heads[space] = found.body.seq, found.hash
                    signed[found.body.signer] += 1
                    added = [c.id for c in found.body.changes if c.hash and c.table == "records"]
                    withheld += sum(id not in found.event.rows for id in added)
        except Forged as error:
            faults.append(("bad_signature", str(error)))
    faults += [("cut_tail", "The file ends before the bundle does.")] * (more and not faults)
    notes += [f"Only the hashes are there of {counted(withheld, 'record')}: erased, private or filed."] * bool(withheld)
    return signed, faults, notes


def _signed_message(text: str) -> bytes:
    return b"remanent bundle 1\0" + hash_of(text).encode()
