"""The folder in which copies of a post's files wait for their upload."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any


class Spool:
    """Each copy's name starts with the id of its turn, or its post, and a hyphen."""

    def __init__(self, state: Path) -> None:
        self.folder = state / "outgoing"

    def discard(self, parcels: Iterable[dict[str, Any]]) -> None:
        for parcel in parcels:
            _remove(Path(parcel["copy_at"]))

    def discard_turns(self, is_over: Callable[[str], bool]) -> None:
        """Remove the copies of the turns that will post nothing more, told by their ids."""
        for path in self.folder.glob("*"):
            if is_over(path.name.partition("-")[0]):
                _remove(path)

    def sweep(self, needed: Iterable[dict[str, Any]]) -> None:
        """Remove the copies that a crash left with no post."""
        kept = {parcel["copy_at"] for parcel in needed}
        for path in self.folder.glob("*"):
            if str(path) not in kept:
                _remove(path)


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
