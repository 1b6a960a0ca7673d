"""One bridge for each state. Two would answer every message twice.

This is a bare flock, since filelock would cost `status` and the idle bridge more than it saves.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from chips_hermes.base.display import shown
from chips_hermes.base.paths import Paths, write_private
from chips_hermes.errors import AlreadyRunning, StateError


def unwritable(path: Path, error: OSError) -> StateError:
    return StateError(
        f"The bridge cannot write to {shown(path)}: {error.strerror}.",
        "Free some disk space, or correct the folder's owner and permissions.",
    )


def make_state_folder(paths: Paths) -> None:
    try:
        paths.state.mkdir(mode=0o700, parents=True, exist_ok=True)
        paths.state.chmod(0o700)
    except OSError as error:
        raise unwritable(paths.state, error) from None


@contextmanager
def hold(paths: Paths) -> Iterator[None]:
    """Be the one bridge of this state, or raise AlreadyRunning."""
    make_state_folder(paths)
    with ExitStack() as stack:
        try:
            descriptor = os.open(paths.lock, os.O_RDWR | os.O_CREAT, 0o600)
            stack.callback(os.close, descriptor)
            if not _take(descriptor):
                raise AlreadyRunning(
                    f"A bridge is already running with this config, as process {holder(paths)}.",
                    "Stop that one first. If it is the login service, chips-hermes keep --stop "
                    "removes it, and chips-hermes keep LINK gives it a new link.",
                )
            write_private(_pid_file(paths), str(os.getpid()))
        except OSError as error:
            raise unwritable(paths.state, error) from None
        stack.callback(_pid_file(paths).unlink, missing_ok=True)
        yield


def _take(descriptor: int) -> bool:
    # `holder` takes the lock for an instant to test it, which must not turn a bridge away.
    for _ in range(10):
        with suppress(BlockingIOError):
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return True
        time.sleep(0.02)
    return False


def holder(paths: Paths) -> int | None:
    """The running bridge's pid. The lock decides, so a killed bridge's pid is never given."""
    # A bridge writes its pid just after taking the lock, and removes it just before letting go.
    for _ in range(100):
        if not _locked(paths.lock):
            return None
        with suppress(OSError, ValueError):
            return int(_pid_file(paths).read_text())
        time.sleep(0.01)
    raise StateError(
        f"A process holds {shown(paths.lock)} but left no id.",
        "Find it by running lsof on that file, and stop it.",
    )


def _locked(lock: Path) -> bool:
    try:
        with lock.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except OSError:
        return False
    return False


def _pid_file(paths: Paths) -> Path:
    return paths.state / "bridge.pid"
