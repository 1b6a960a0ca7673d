"""Lets a command that changes Hermes put things in order, however it is ended."""

import signal
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from chips_hermes.base import redact


@contextmanager
def tidying_when_ended() -> Iterator[None]:
    """Take SIGTERM, and a terminal that closes, as Ctrl-C."""
    numbers = [n for n in (signal.SIGTERM, signal.SIGHUP) if signal.getsignal(n) == signal.SIG_DFL]
    for number in numbers:
        signal.signal(number, signal.default_int_handler)
    try:
        yield
    finally:
        for number in numbers:
            signal.signal(number, signal.SIG_DFL)


def say(line: str) -> None:
    """Print a line. The work goes on if its reader has gone."""
    with suppress(OSError):
        print(redact.strike(line), flush=True)
