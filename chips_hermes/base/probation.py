"""Keeps a new copy of the service from acting until `keep` has decided that it stays.

Until then the state may be put back as it was before its migration, and whatever the copy had
answered would be answered again.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

_NAME = "upgrade.lock"


@contextmanager
def imposed(state: Path) -> Iterator[None]:
    """Hold any bridge that starts on this state. If this process dies, that one goes on."""
    with FileLock(state / _NAME, mode=0o600):
        yield


def is_imposed(state: Path) -> bool:
    if not (state / _NAME).exists():
        return False
    try:
        with FileLock(state / _NAME, timeout=0, mode=0o600):
            return False
    except Timeout:
        return True
