"""Strikes the keys that the bridge knows from all that it sends or logs."""

from typing import Protocol
from weakref import WeakSet

STRUCK = "[key]"
# Striking a shorter "key", such as "none", would mangle ordinary words.
_SHORTEST = 8
_known: set[str] = set()


class KeySource(Protocol):
    def refresh_keys(self) -> None:
        """Call `remember` with any key that is new. Must be quick, and never raise."""


_sources: WeakSet[KeySource] = WeakSet()


def consult(source: KeySource) -> None:
    """Ask a source before each strike, for as long as something else keeps it."""
    _sources.add(source)


def remember(*keys: str) -> None:
    _known.update(key for key in keys if len(key) >= _SHORTEST)


def known() -> list[str]:
    """Longest first, so that a key which holds another is struck whole."""
    for source in list(_sources):
        source.refresh_keys()
    return sorted(_known, key=len, reverse=True)


def strike(text: str) -> str:
    for key in known():
        text = text.replace(key, STRUCK)
    return text
