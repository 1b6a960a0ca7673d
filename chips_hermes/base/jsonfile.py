"""Reads a JSON object as people write it: with comments, trailing commas or a code fence."""

import json
import re
from pathlib import Path
from typing import Any

from chips_hermes.base.display import quoted, shown
from chips_hermes.base.textfile import LARGEST, read_text
from chips_hermes.errors import ConfigError

DEEPEST = 16

# An unclosed string or comment matches to its end, so that no text is scanned twice.
_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENTS = re.compile(rf"{_STRING}|(?P<drop>(?://|#|```)[^\n]*|/\*[\s\S]*?(?:\*/|\Z)|\u00a0)")
_LAST_COMMAS = re.compile(rf"{_STRING}|(?P<drop>,(?=\s*+[\]}}]))")
_BRACKETS = re.compile(rf"{_STRING}|[\[\]{{}}]")


def read_object(path: Path, *, largest: int = LARGEST) -> dict[str, Any] | None:
    """None if there is no such file. A blank file is an empty object."""
    text = read_text(path, largest=largest)
    return None if text is None else parse_object(text, shown(path))


def parse_object(text: str, source: str, *, deepest: int = DEEPEST) -> dict[str, Any]:
    """Parse text that an error calls `source`. Raises ConfigError."""
    text = without_last_commas(without_comments(text))
    if not text.strip():
        return {}
    _check_depth(text, source, deepest)

    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for name, value in pairs:
            if name in fields:
                raise ConfigError(f"{source}: {quoted(name)} is given twice.", "Remove one.")
            fields[name] = value
        return fields

    try:
        fields = json.loads(text, object_pairs_hook=without_repeats)
    except json.JSONDecodeError as error:
        raise ConfigError(
            f"{source}, line {error.lineno}, column {error.colno}, is not valid JSON.",
            _hint(error),
        ) from None
    except ValueError:
        raise ConfigError(f"{source} holds a number that is too long.", "Remove it.") from None
    if not isinstance(fields, dict):
        raise ConfigError(f"{source} is not a JSON object.", "Put its fields between { and }.")
    return fields


def without_comments(text: str) -> str:
    return _COMMENTS.sub(_blank, text)


def without_last_commas(text: str) -> str:
    return _LAST_COMMAS.sub(_blank, text)


def _blank(match: re.Match[str]) -> str:
    """Spaces of the same shape, so that an error's line and column stay true."""
    return re.sub(r"[^\n]", " ", match[0]) if match["drop"] else match[0]


def _check_depth(text: str, source: str, deepest: int) -> None:
    depth = 0
    for match in _BRACKETS.finditer(text):
        depth += {"[": 1, "{": 1, "]": -1, "}": -1}.get(match[0], 0)
        if depth > deepest:
            raise ConfigError(
                f"{source} is nested deeper than the limit of {deepest} levels.",
                "Check that it is the right file.",
            )


def _hint(error: json.JSONDecodeError) -> str:
    found = error.doc[error.pos : error.pos + 1]
    if not found:
        return "It ends too soon: close every {, [ and comment."
    if found in "“”„‘’'":
        return f'Use straight double quotes (") in place of {found}.'
    if "escape" in error.msg:
        return "Write a backslash twice."
    if "control character" in error.msg or "Unterminated" in error.msg:
        return "Close the quotes on the line that opens them."
    if "',' delimiter" in error.msg:
        return "A comma or a closing bracket is missing before that place."
    if "':' delimiter" in error.msg:
        return "A colon is missing before that place."
    if "Extra data" in error.msg:
        return "Keep all fields inside one pair of { and }."
    return "Put names and text in double quotes, and write true and false in lower case."
