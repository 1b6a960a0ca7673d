"""Keeps to one bridge for each state. Two would answer every message twice."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout, lock_descriptor

from chips_hermes.base.display import shown
from chips_hermes.base.paths import Paths, write_private
from chips_hermes.errors import AlreadyRunning, StateError


def file_lock(path: Path, within: float) -> FileLock:
    """Make a lock that excludes any other program's `flock` on the same file.

    The file stays, or a program that waits on it would go on to lock nothing.
    """
    return FileLock(path, timeout=within, mode=0o600, preserve_lock_file=True)


@contextmanager
def opened(path: Path) -> Iterator[int]:
    """Open a file or folder for `lock_descriptor`, writing nothing. Closing it ends the lock."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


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
            # `holder` takes the lock for an instant to test it, which must not turn a bridge away.
            stack.enter_context(file_lock(paths.lock, within=0.5))
            write_private(_pid_file(paths), str(os.getpid()))
        except Timeout:
            raise AlreadyRunning(
                f"A bridge is already running with this config, as process {holder(paths)}.",
                "Stop that one first, with chips-hermes bridge stop. If it is the login service, "
                "chips-hermes keep --stop removes it, and chips-hermes keep LINK gives it a new "
                "link.",
            ) from None
        except OSError as error:
            raise unwritable(paths.state, error) from None
        stack.callback(_pid_file(paths).unlink, missing_ok=True)
        yield


def holder(paths: Paths) -> int | None:
    """The running bridge's pid. The lock decides, so a killed bridge's pid is never given."""
    # A bridge writes its pid just after taking the lock, and removes it just before letting go.
    for _ in range(100):
        if not _locked(paths):
            return None
        with suppress(OSError, ValueError):
            return int(_pid_file(paths).read_text())
        time.sleep(0.01)
    raise StateError(
        f"A process holds {shown(paths.lock)} but left no id.",
        "Find it by running lsof on that file, and stop it.",
    )


def _locked(paths: Paths) -> bool:
    try:
        with opened(paths.state) as folder, opened(paths.lock) as lock:
            lock_descriptor(folder, poll_interval=0.005)  # Or one test takes another for a bridge.
            return not lock_descriptor(lock, blocking=False)
    except OSError:
        return False


def _pid_file(paths: Paths) -> Path:
    return paths.state / "bridge.pid"
