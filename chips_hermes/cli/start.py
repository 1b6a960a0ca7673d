"""`start`: the bridge, in a terminal or as the login service."""

import asyncio
import logging
import os
import signal
import sys
import threading
from collections.abc import Coroutine
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import TypeVar

from chips_hermes.base import lock
from chips_hermes.base.paths import Paths
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.startup import entry, logfile, running
from chips_hermes.startup.prepare import prepare
from chips_hermes.startup.profiles import ApiServerOff

log = logging.getLogger(__name__)

# Turns are on disk at every instant, so whatever has not wound down by then can be cut off.
_END_WITHIN = 1.5
_T = TypeVar("_T")


def run(config_path: Path | None, link: str | None, *, service: bool) -> None:
    paths = Paths.of(config_path)
    signals = _Signals()
    with suppress(asyncio.CancelledError):
        if service:
            _as_service(paths, signals)
        else:
            _in_terminal(paths, link, signals)
    log.info("Stopped. Any turn under way carries on at the next start.")


def _as_service(paths: Paths, signals: "_Signals") -> None:
    from chips_hermes.service import installed, variables

    saved = installed.kept_variables(paths.config)
    signals.run(running.run_for_good(paths, saved, variables.restore))


def _in_terminal(paths: Paths, link: str | None, signals: "_Signals") -> None:
    logfile.to_terminal()
    with ExitStack() as stack:
        with entry.before_spending(link):
            stack.enter_context(lock.hold(paths))
        logfile.to_file(paths.log)
        with running.failure_noted(paths):
            signals.run(running.run(_prepared(paths, link, signals)))


def _prepared(paths: Paths, link: str | None, signals: "_Signals") -> RuntimeConfig:
    """Offers `setup` once: on joining, or when nothing can work without it."""
    if joining := entry.is_link(link):
        with entry.before_spending(link):
            _offer_setup(paths)
    try:
        return signals.run(prepare(paths.config, link, purpose="start"))
    except ApiServerOff:
        if joining or not _offer_setup(paths):
            raise
    return signals.run(prepare(paths.config, link, purpose="start"))


def _offer_setup(paths: Paths) -> bool:
    if not (sys.stdin and sys.stdin.isatty()):
        return False  # Spares the bridge the memory that `setup` takes.
    from chips_hermes.cli import setup

    return setup.offer(paths.config)


class _Signals:
    """Makes SIGTERM and Ctrl-C a CancelledError, in the event loop or outside it."""

    def __init__(self) -> None:
        self._task: asyncio.Task[object] | None = None
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, self._end)

    def run(self, work: Coroutine[None, None, _T]) -> _T:
        with asyncio.Runner() as runner:
            loop = runner.get_loop()
            self._task = task = loop.create_task(work)
            return loop.run_until_complete(task)

    def _end(self, *_: object) -> None:
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN)
        cut_off = threading.Timer(_END_WITHIN, os._exit, [0])
        cut_off.daemon = True
        cut_off.start()
        if self._task is None or self._task.done():
            raise asyncio.CancelledError
        self._task.get_loop().call_soon_threadsafe(self._task.cancel)
