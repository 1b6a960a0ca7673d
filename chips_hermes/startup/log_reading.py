"""Reads the bridge's log back, for `logs` and the panel."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple, TextIO

from chips_hermes.base import redact
from chips_hermes.base.display import shown
from chips_hermes.errors import StateError

_HEAD = re.compile(r"(\d{4}-\d\d-\d\d) (\d\d:\d\d:\d\d[+-]\d\d)(\d\d) ([A-Z]+) ")


class Entry(NamedTuple):
    at: str  # As ISO 8601. This and `level` are empty in what another program wrote there.
    level: str
    text: str


def opened(path: Path) -> TextIO | None:
    """Open one of the log's files, or give None if it is not there."""
    try:
        return path.open(encoding="utf-8", errors="replace")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise StateError(
            f"The log at {shown(path)} cannot be read: {error.strerror}.",
            "Check its owner and permissions.",
        ) from None


def newest_first(path: Path) -> Iterator[Entry]:
    """Give the entries of the log and of the file before it, each with its indented lines."""
    for name in (path, Path(f"{path}.1")):
        if file := opened(name):
            with file:
                text = redact.strike(file.read())
            yield from map(_entry, filter(None, reversed(re.split(r"\n(?! )", text))))


def _entry(written: str) -> Entry:
    if head := _HEAD.match(written):
        return Entry(head.expand(r"\1T\2:\3"), head[4], written[head.end() :])
    return Entry("", "", written)
