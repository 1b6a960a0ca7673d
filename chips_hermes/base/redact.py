"""Strikes the keys that the bridge knows from all that it sends or logs."""

from typing import Protocol
from weakref import ref

STRUCK = "[key]"
# Striking a shorter "key", such as "none", would mangle ordinary words.
_SHORTEST = 8
_known: set[str] = set()


class KeySource(Protocol):
    def refresh_keys(self) -> None:
        """Call `remember` with any key that is new. Must be quick, and never raise."""


_sources: list[ref[KeySource]] = []  # Not a WeakSet, which a thread could not safely read.


def consult(source: KeySource) -> None:
    """Ask a source before each strike, for as long as something else keeps it."""
    _sources[:] = [*(kept for kept in _sources if kept()), ref(source)]


def remember(*keys: str) -> None:
    _known.update(key for key in keys if len(key) >= _SHORTEST)


def known() -> list[str]:
    """Longest first, so that a key which holds another is struck whole."""
    for kept in tuple(_sources):
        if source := kept():
            source.refresh_keys()
    return sorted(_known, key=len, reverse=True)


def strike(text: str) -> str:
    return without(text, known())


def without(text: str, keys: list[str]) -> str:
    """Strike these keys, for a caller with many texts that asks `known` once."""
    for key in keys:
        text = text.replace(key, STRUCK)
    return text
