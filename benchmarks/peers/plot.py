"""recall@10 against recall's p50, as SVG. It has its own background, so it reads on a light page and on a dark one."""

import math
from collections.abc import Sequence
from html import escape

from benchmarks.peers.results import Mode

_WIDTH, _HEIGHT = 920, 420
_LEFT, _RIGHT, _TOP, _BOTTOM = 60, 590, 24, 364
_COLOURS = {"remanent": "#0b62b0", "mem0": "#b35400", "mempalace": "#00795a", "hindsight": "#9a3f86"}
_INK, _GRID = "#24292f", "#dde1e6"


def draw(modes: Sequence[Mode]) -> str:
    """Points are numbered and named in a key, since names beside close points would collide."""
    powers = [math.log10(mode.milliseconds(50)) for mode in modes]
    first, last = math.floor(min(powers)), math.floor(max(powers)) + 1
    lowest = min(math.floor(min(mode.recall for mode in modes) * 10), 9)

    def across(power: float) -> float:
        return _LEFT + (power - first) / (last - first) * (_RIGHT - _LEFT)

    def up(recall: float) -> float:
        return _BOTTOM - (recall * 10 - lowest) / (10 - lowest) * (_BOTTOM - _TOP)

    parts = [
        "<title>recall@10 against the median time of a recall</title>",
        f'<rect width="{_WIDTH}" height="{_HEIGHT}" rx="8" fill="#fff"/>',
    ]
    for power in range(first, last + 1):
        parts.append(f'<path d="M{across(power):.1f} {_TOP}V{_BOTTOM}" stroke="{_GRID}"/>')
        parts.append(_text(across(power), _BOTTOM + 18, f"{10**power:,}"))
    for tenth in range(lowest, 11):
        parts.append(f'<path d="M{_LEFT} {up(tenth / 10):.1f}H{_RIGHT}" stroke="{_GRID}"/>')
        parts.append(_text(_LEFT - 8, up(tenth / 10) + 4, f"{tenth / 10:.1f}", anchor="end"))
    parts.append(_text((_LEFT + _RIGHT) / 2, _BOTTOM + 42, "Recall p50, ms (log scale)"))
    parts.append(f'<g transform="rotate(-90)">{_text(-(_TOP + _BOTTOM) / 2, 20, "recall@10")}</g>')
    for number, (mode, power) in enumerate(zip(modes, powers, strict=True), 1):
        colour, line = _COLOURS[mode.result.product], _TOP + 26 * number - 14
        parts.append(_point(across(power), up(mode.recall), number, colour))
        parts.append(_point(_RIGHT + 34, line, number, colour))
        parts.append(_text(_RIGHT + 50, line + 4, mode.label, anchor="start"))
    size = f'width="{_WIDTH}" height="{_HEIGHT}" viewBox="0 0 {_WIDTH} {_HEIGHT}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} role="img" font-family="sans-serif">'
    return "\n".join([opening, *parts, "</svg>\n"])


def _point(x: float, y: float, number: int, colour: str) -> str:
    circle = f'<circle cx="{x:.1f}" cy="{y:.1f}" r="9" fill="{colour}" stroke="#fff"/>'
    return circle + _text(x, y + 3.5, str(number), colour="#fff", size=10)


def _text(x: float, y: float, words: str, *, anchor: str = "middle", colour: str = _INK, size: int = 13) -> str:
    style = f'text-anchor="{anchor}" fill="{colour}" font-size="{size}"'
    return f'<text x="{x:.1f}" y="{y:.1f}" {style}>{escape(words)}</text>'
