"""Markdown's fenced code, and splitting a long reply without breaking it."""

import re

from chips_hermes.chips.text import head, units

_FENCE = re.compile(r"[ \t>]*(?:[-*+] +|\d+[.)] +)?(`{3,}(?!.*`)|~{3,})(.*)")
_BREAKS = ("\n\n", "\n", ". ", "。", " ")
_ROOM_FOR_A_FENCE = 100


def after_line(fence: str | None, line: str) -> str | None:
    """The line that opened the fence which is open after `line`, if one is."""
    found = _FENCE.match(line[:_ROOM_FOR_A_FENCE].rstrip())
    if found is None:
        return fence
    if fence is None:
        return found[1] + found[2]
    return None if found[1].startswith(_marks(fence)) and not found[2] else fence


def split(text: str, limit: int) -> list[str]:
    """Parts that fit, each ending at the best break in its second half. Nothing is left out."""
    parts: list[str] = []
    while units(text[: limit + 1]) > limit:
        fits = head(text, limit - _ROOM_FOR_A_FENCE - 1)
        ends = (fits.rfind(mark, len(fits) // 2) + len(mark) for mark in _BREAKS)
        end = next((end for end in ends if end > len(fits) // 2), len(fits))
        part, text = text[:end], text[end:]
        fence = None
        for line in part.splitlines():
            fence = after_line(fence, line)
        if fence:
            part, text = part.removesuffix("\n") + "\n" + _marks(fence), f"{fence}\n{text}"
        parts.append(part)
    return [part for part in (*parts, text) if part.strip()]


def _marks(fence: str) -> str:
    return fence[: len(fence) - len(fence.lstrip(fence[0]))]
