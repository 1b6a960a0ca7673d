"""Keeps a bridge serving: notes why it cannot, and picks up again once that is mended."""

import asyncio
import logging
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from chips_hermes import __version__
from chips_hermes.base import lock, redact
from chips_hermes.base.display import shown
from chips_hermes.base.paths import Paths
from chips_hermes.base.status import State, Status
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.errors import AlreadyRunning, BridgeError, Revoked
from chips_hermes.startup import logfile
from chips_hermes.startup.prepare import prepare
from chips_hermes.startup.reload import Reloader, stamps

log = logging.getLogger(__name__)

LOOK_EVERY = 2.0
RETRY_EVERY = 30.0


async def run(config: RuntimeConfig) -> None:
    """Serve until cancelled, taking up changes of the config and of Hermes's keys."""
    from chips_hermes import app

    async with app.running(config) as bridge:
        reloader = Reloader(config, bridge.runtime, bridge.profiles)
        reloader.listen(bridge.control)
        reloader.start()
        await asyncio.Future()


async def run_for_good(paths: Paths, variables: Path, restore: Callable[[Path], None]) -> None:
    """Serve as the login service, and wait out each lasting error: ending would only restart it.

    `restore` puts the file of `variables` that `keep` saved in the environment.
    """
    with ExitStack() as stack:
        while not _take_lock(stack, paths):
            await asyncio.sleep(LOOK_EVERY)
        logfile.to_file(paths.log)
        given, said = dict(os.environ), ""
        while True:
            watched = [paths.key, variables, paths.config]
            before = stamps(watched)
            os.environ.clear()
            os.environ.update(given)
            restore(variables)
            try:
                await run(await prepare(paths.config, None, purpose="service"))
            except BridgeError as error:
                _write_status(paths, error)
                if str(error) != said:
                    log.error("%s", said := str(error))
                # Chips is never asked again about a key that it revoked.
                patience = None if isinstance(error, Revoked) else RETRY_EVERY
                await _until_changed(watched, before, patience)
            except Exception as error:
                raise _unexpected(paths, error) from error


@contextmanager
def failure_noted(paths: Paths) -> Iterator[None]:
    """Leaves the reason for `logs` and `status`. Call it holding the lock."""
    try:
        yield
    except BridgeError as error:
        log.error("%s", error, extra=logfile.FILE_ONLY)
        _write_status(paths, error)
        raise
    except Exception as error:
        raise _unexpected(paths, error) from error


def _unexpected(paths: Paths, cause: Exception) -> BridgeError:
    log.error("The bridge failed.", exc_info=cause, extra=logfile.FILE_ONLY)
    error = BridgeError(
        f"The bridge ended on a fault of its own ({type(cause).__name__}).",
        f"Start it again, and report the fault with the end of {shown(paths.log)}.",
    )
    _write_status(paths, error)
    return error


def _write_status(paths: Paths, error: BridgeError) -> None:
    state = State.BAD_KEY if isinstance(error, Revoked) else State.BROKEN
    reason = redact.strike(str(error))
    with suppress(OSError):  # The error may be that the disk is full.
        Status(os.getpid(), time.time(), __version__, state, reason).write(paths.status)


def _take_lock(stack: ExitStack, paths: Paths) -> bool:
    """A bridge in a terminal may have it. The service takes over when that one ends."""
    with suppress(AlreadyRunning):
        stack.enter_context(lock.hold(paths))
        return True
    return False


async def _until_changed(files: Sequence[Path], before: object, patience: float | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(patience):
            await asyncio.sleep(LOOK_EVERY)
            while stamps(files) == before:
                await asyncio.sleep(LOOK_EVERY)
