"""Splits a long reply into messages, without breaking its code or its tables."""

import re

from chips_hermes.chips.text import head, units
from chips_hermes.turn import markdown

_BREAKS = ("\n\n", "\n", ". ", "。", " ")
_DASHES = re.compile(r"[ >|:]*+-[- |:]*+\r?\n")


def split(text: str, limit: int) -> list[str]:
    """Give parts that fit, each ending at the best break in its second half. Nothing is left out.

    A fence that is cut is closed and opened again, and a table gets its header again.
    """
    parts: list[str] = []
    while units(text[: limit + 1]) > limit:
        end = _best_end(text, head(text, limit - markdown.LONGEST_OPENING - 1))
        part, text = text[:end], text[end:]
        block = markdown.unfinished(markdown.lines_of(part))
        # What is said again must leave room for more, or the parts would never end.
        if block and len(block.opening) < end // 2:
            if block.kind == "code":
                part, text = part.removesuffix("\n") + "\n" + block.closing, block.opening + text
            elif part.endswith("\n") and "|" in text[:limit].partition("\n")[0]:
                text = block.opening + text
        parts.append(part)
    return [part for part in (*parts, text) if part.strip()]


def _best_end(text: str, fits: str) -> int:
    half = len(fits) // 2
    ends = (fits.rfind(mark, half) + len(mark) for mark in _BREAKS)
    end = next((end for end in ends if end > half), len(fits))
    if fits[end - 1] == "\n" and _DASHES.match(text, end):  # A header stays with its table.
        return max(fits.rfind("\n", half, end - 1) + 1, 0) or end
    return end
