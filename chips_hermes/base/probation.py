"""Keeps a new copy of the service from acting until `keep` has decided that it stays.

Until then the state may be put back as it was before its migration, and whatever the copy had
answered would be answered again.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import lock_descriptor

from chips_hermes.base import lock

_NAME = "upgrade.lock"


@contextmanager
def imposed(state: Path) -> Iterator[None]:
    """Hold any bridge that starts on this state. If this process dies, that one goes on."""
    with lock.file_lock(state / _NAME, within=-1):
        try:
            yield
        finally:
            (state / _NAME).unlink(missing_ok=True)


def is_imposed(state: Path) -> bool:
    try:
        with lock.opened(state / _NAME) as descriptor:
            return not lock_descriptor(descriptor, blocking=False)
    except FileNotFoundError:
        return False
