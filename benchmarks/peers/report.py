"""The results as Markdown."""

from collections.abc import Sequence
from statistics import mean, median

from benchmarks import harness
from benchmarks.peers.results import LIMIT, USEFUL_RECALL, Mode, Result, modes, recall_at, useful_peers


def show(results: Sequence[Result]) -> None:
    harness.table(
        ["System, mode", "recall@5", "any", "all", "recall@10", "any", "all", "Tokens", "p50, ms", "p95, ms"],
        [_asking(mode) for mode in modes(results)],
    )
    harness.table(
        ["System", "Writes/s", "Start to MCP tools, s", "Tools", "Peak memory, MB", "Installed, MB"],
        [_costs(result) for result in results],
    )
    if ratios := _ratios(results):
        harness.table(["Remanent", f"Peer, of those with recall@10 above {USEFUL_RECALL}", "Times as fast"], ratios)
    for result in results:
        if result.import_seconds and not result.listing_failure:
            print(f"- {result.title}: {_start(result)}")
        for note in result.notes:
            print(f"- {result.title}: {note}")
        if result.failure:
            print(f"- {result.title} failed: {result.failure}")
        if result.listing_failure:
            print(f"- {result.title} failed to list its tools: {result.listing_failure}")


def _asking(mode: Mode) -> list[str | float]:
    return [
        mode.label,
        *recall_at(mode.answers, 5),
        *recall_at(mode.answers, LIMIT),
        f"{mean(answer.tokens for answer in mode.answers):,.0f}",
        *(f"{mode.milliseconds(percent):,.1f}" for percent in (50, 95)),
    ]


def _costs(result: Result) -> list[str]:
    if result.failure:
        return [result.title, *["failed"] * 5]
    if result.listing_failure:
        listing = ["failed", ""]
    elif result.listing_seconds:
        listing = [f"{median(result.listing_seconds):.2f}", str(result.tools)]
    else:
        listing = ["no server", ""]
    sizes = [f"{size / 1e6:,.0f}" for size in (result.peak_bytes, result.installed_bytes)]
    return [result.title, f"{result.writes_per_second:,.1f}", *listing, *sizes]


def _ratios(results: Sequence[Result]) -> list[list[str]]:
    ours = {mode.name: mode for mode in modes(results) if mode.result.product == "remanent"}
    if not ours:
        return []
    hybrid, peers = ours["hybrid"], useful_peers(results)
    rows = []
    for what, mode, rivals in (
        ("Hybrid recall, against the fastest", hybrid, peers),
        ("Hybrid recall, against the fastest that embeds the query", hybrid, [peer for peer in peers if peer.embeds]),
        ("Keyword recall, against the fastest", ours.get("keyword"), peers),
    ):
        if mode and rivals:
            rival = _fastest(rivals)
            rows.append((what, rival.label, rival.milliseconds(50) / mode.milliseconds(50)))
    if peers:
        writer = max((peer.result for peer in peers), key=lambda result: result.writes_per_second)
        for what, rival in (("the fastest at recall", _fastest(peers).result), ("the fastest writer", writer)):
            rows.append(
                (f"Writes, against {what}", rival.title, hybrid.result.writes_per_second / rival.writes_per_second)
            )
    return [[what, rival, f"{ratio:.2f}"] for what, rival, ratio in rows]


def _fastest(rivals: Sequence[Mode]) -> Mode:
    return min(rivals, key=lambda mode: mode.milliseconds(50))


def _start(result: Result) -> str:
    bare = median(result.import_seconds)
    ratio = median(result.listing_seconds) / bare
    return f"it lists its tools in {ratio:.2f} times the {bare:.2f} s that importing the MCP SDK takes"
