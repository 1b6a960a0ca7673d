"""Strikes the keys that the bridge knows from all that it sends or logs."""

STRUCK = "[key]"
# Striking a shorter "key", such as "none", would mangle ordinary words.
_SHORTEST = 8
_known: set[str] = set()


def remember(*keys: str) -> None:
    _known.update(key for key in keys if len(key) >= _SHORTEST)


def known() -> list[str]:
    """Longest first, so that a key which holds another is struck whole."""
    return sorted(_known, key=len, reverse=True)


def strike(text: str) -> str:
    for key in known():
        text = text.replace(key, STRUCK)
    return text
