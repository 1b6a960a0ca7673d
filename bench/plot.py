"""Draws each figure as a share of its target."""

from collections.abc import Sequence
from html import escape

from bench.figure import Figure

_WIDTH, _LINE, _TOP = 900, 22, 34
_LEFT, _TARGET = 410, 260  # Where the bars start, and how long one that just holds is.
_LONGEST = 1.35  # A longer bar is cut off.


def draw(figures: Sequence[Figure]) -> str:
    bars = [(each, each.value / each.limit) for each in figures if each.limit]
    height, target = _TOP + _LINE * len(bars) + 10, _LEFT + _TARGET
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {_WIDTH} {height}" '
        'font-family="sans-serif" font-size="13" fill="#222">',
        "<title>Each figure as a share of its target</title>",
        f'<rect width="{_WIDTH}" height="{height}" fill="#fff"/>',
        f'<text x="{_LEFT}" y="20" text-anchor="middle">0</text>',
        f'<text x="{target}" y="20" text-anchor="middle">target</text>',
    ]
    for number, (figure, share) in enumerate(bars):
        top, length = _TOP + _LINE * number, min(max(share, 0), _LONGEST) * _TARGET
        colour, verdict = ("#3b7ea1", "") if figure.holds else ("#c8553d", ": missed")
        what = escape(figure.what.replace("`", ""))
        parts += [
            f'<text x="{_LEFT - 8}" y="{top + 12}" text-anchor="end">{what}</text>',
            f'<rect x="{_LEFT}" y="{top}" width="{length:.0f}" height="15" fill="{colour}"/>',
            f'<text x="{max(_LEFT + length, target) + 8:.0f}" y="{top + 12}">'
            f"{figure.shown} of {figure.target}{verdict}</text>",
        ]
    parts.append(f'<path d="M{target} {_TOP - 8}V{height - 10}" stroke="#222"/>')
    return "\n".join([*parts, "</svg>\n"])
