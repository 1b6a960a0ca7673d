"""Names of values, as in `out.draft.word_count`, and the texts that hold them."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from chips_hermes.base.display import quoted

PREFIX = "out."
_AFTER_AN_ID = re.compile(r"[.\[\s=!<>]|\Z")
_PATH = re.compile(r"(?:\.[^.\[\s=!<>]++|\[[0-9]++\])*+")
_PART = re.compile(r"\.([^.\[]+)|\[([0-9]+)\]")
_INDEX = re.compile(r"[0-9]{1,9}")
_PLACEHOLDER = re.compile(r"\{\{\s*+(out\.[^{}]*+)\}\}")


class Unusable(ValueError):
    """A value is not there, or cannot be used as the design asks. The words say which."""


class Reference(NamedTuple):
    """A node's output, or a part of it."""

    node: str
    path: tuple[str, ...] = ()

    def __str__(self) -> str:
        return PREFIX + ".".join((self.node, *self.path))

    def within(self, output: Any) -> Any:
        """Follow the path through the node's output. Raises Unusable."""
        value = output
        for part in self.path:
            if isinstance(value, dict) and part in value:
                value = value[part]
            elif isinstance(value, list) and _INDEX.fullmatch(part) and int(part) < len(value):
                value = value[int(part)]
            elif isinstance(value, str) and part == "word_count":
                value = len(value.split())
            else:
                raise Unusable(f"{self} is missing: there is no {quoted(part)} in {brief(value)}.")
        return value


Lookup = Callable[[Reference], Any]


class Names:
    """Reads the names of one design's values. An id may hold dots, so the longest one wins."""

    def __init__(self, ids: Iterable[str]) -> None:
        self._ids = set(ids)
        self._lengths = sorted({len(each) for each in self._ids})

    def leading(self, text: str) -> tuple[Reference, str]:
        """Read the name that a text starts with, and give the rest. Raises ValueError."""
        name = text.removeprefix(PREFIX)
        for length in reversed(self._lengths[: bisect_right(self._lengths, len(name))]):
            if _AFTER_AN_ID.match(name, length) and name[:length] in self._ids:
                path = _PATH.match(name, length)
                end = path.end() if path else length
                parts = (key or index for key, index in _PART.findall(name, length, end))
                return Reference(name[:length], tuple(parts)), name[end:]
        raise ValueError(f"{quoted(text)} names no step of this design.")

    def whole(self, text: str) -> Reference:
        """Read a text that is one name. Raises ValueError."""
        reference, rest = self.leading(text.strip())
        if rest:
            raise ValueError(f"{quoted(text)} is not a name such as out.draft or out.draft.title.")
        return reference


class Template(NamedTuple):
    """A text with `{{ out.… }}` in it."""

    parts: tuple[str | Reference, ...] = ()

    @classmethod
    def read(cls, text: str, names: Names) -> "Template":
        """Raises ValueError."""
        pieces = _PLACEHOLDER.split(text)
        known = {piece: names.whole(piece) for piece in dict.fromkeys(pieces[1::2])}
        return cls(tuple(known[piece] if at % 2 else piece for at, piece in enumerate(pieces)))

    @property
    def references(self) -> list[Reference]:
        return [part for part in dict.fromkeys(self.parts) if isinstance(part, Reference)]

    def fill(self, lookup: Lookup, longest: int) -> str:
        """Put each value in its place. What a value holds is never read as a name."""
        texts = {reference: as_text(lookup(reference)) for reference in self.references}
        pieces = [part if isinstance(part, str) else texts[part] for part in self.parts]
        if sum(map(len, pieces)) > longest:
            raise Unusable(f"With its values put in, the text is over {longest:,} characters.")
        return "".join(pieces)


def as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, indent=2)


def brief(value: Any) -> str:
    """Describe a value for an error."""
    if isinstance(value, dict):
        return f"an object with the keys {quoted(', '.join(value))}"
    if isinstance(value, list):
        return f"a list of {len(value)}"
    return f"the text {quoted(value)}" if isinstance(value, str) else json.dumps(value)[:60]
