"""Shows that a command is still at work during a long wait. A short wait shows nothing."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

QUIET_FOR = 2.0
REDRAW_EVERY = 1.0  # On a terminal.
LINE_EVERY = 10.0  # Anywhere else.
_ERASE = "\r\x1b[K"

_drawn = threading.Event()


@contextmanager
def waiting(doing: str, *, shown: bool = True) -> Iterator[None]:
    """Count the block's seconds on standard error. `doing` reads as "Starting Hermes"."""
    if not shown:
        yield
        return
    done = threading.Event()
    counter = threading.Thread(target=_count, args=(doing, done), name="progress", daemon=True)
    counter.start()
    try:
        yield
    finally:
        done.set()
        counter.join()
        erase()


def erase() -> None:
    """Take the count off the terminal, so that a line can be printed in its place."""
    if _drawn.is_set():
        _drawn.clear()
        _write(_ERASE)


def _count(doing: str, done: threading.Event) -> None:
    began, pause = time.monotonic(), QUIET_FOR
    while not done.wait(pause):
        line = f"{doing}... {time.monotonic() - began:.0f} s"
        if sys.stderr and sys.stderr.isatty():
            _drawn.set()
            _write(_ERASE + line)
            pause = REDRAW_EVERY
        else:
            _write(line + "\n")
            pause = LINE_EVERY


def _write(text: str) -> None:
    with suppress(OSError):  # Whoever read it may have gone.
        print(text, end="", file=sys.stderr, flush=True)
