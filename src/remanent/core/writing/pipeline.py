"""The stages by which a record that a caller writes, or revises, is checked and stored."""

from remanent.core.provenance import derivation, linking
from remanent.core.writing import deduplication, revision
from remanent.core.writing.request import WriteRequest
from remanent.core.writing.writer import Writer
from remanent.errors import NotFound
from remanent.model.text import quoted
from remanent.store.rows import RecordRow


def write(w: Writer, request: WriteRequest) -> RecordRow:
    """Run the stages. Return the new record, or the stored one that it duplicates."""
    for stage in REVISION if request.revises else NEW_RECORD:
        stage(w, request)
        if request.existing:
            return request.existing
    return request.row


def let_capabilities_prepare(w: Writer, request: WriteRequest) -> None:
    for capability in w.capabilities:
        capability.prepare(w, request)


def choose_space(w: Writer, request: WriteRequest) -> None:
    if request.effort and not request.row.effort:
        raise NotFound(f"There is no effort {quoted(request.effort)}.", "Leave out `effort`.")
    request.row.space = request.row.space or w.caller.target(request.space)


def authorise_and_mask(w: Writer, request: WriteRequest) -> None:
    w.draft(request.row)


def let_capabilities_complete(w: Writer, request: WriteRequest) -> None:
    for capability in w.capabilities:
        capability.complete(w, request)


def find_targets(w: Writer, request: WriteRequest) -> None:
    near = [request.row.space]
    request.targets = {relation: [w.find(name, near) for name in names] for relation, names in request.links.items()}


def check_sources(w: Writer, request: WriteRequest) -> None:
    derivation.apply_sources(w, request.row, request.targets.get("derives_from", []))


def check_links(w: Writer, request: WriteRequest) -> None:
    for relation, targets in request.targets.items():
        for target in targets:
            w.check_link(request.row, relation, target)


def store(w: Writer, request: WriteRequest) -> None:
    for capability in w.capabilities:
        capability.before_store(w, request)
    w.add([request.row])


def link_to_targets(w: Writer, request: WriteRequest) -> None:
    for relation, targets in request.targets.items():
        for target in targets:
            linking.connect(w, request.row, relation, target, new=True)


NEW_RECORD = (
    let_capabilities_prepare,
    choose_space,
    authorise_and_mask,
    let_capabilities_complete,
    deduplication.inherit_privacy,
    find_targets,
    deduplication.match_ref_and_key,
    deduplication.start_after_superseded,
    check_sources,
    check_links,
    store,
    link_to_targets,
)
REVISION = (
    let_capabilities_prepare,
    find_targets,
    check_links,
    revision.choose_sources,
    authorise_and_mask,
    let_capabilities_complete,
    store,
    revision.take_over_links,
)
