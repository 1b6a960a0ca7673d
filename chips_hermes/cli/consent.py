"""Asks the person at the terminal before a command changes their machine."""

import sys

from chips_hermes.errors import BridgeError


def require(question: str, unasked: str, *, yes: bool) -> None:
    """Raise unless the answer is a yes. `unasked` is the command that goes ahead without one."""
    if yes:
        return
    if not at_terminal():
        raise BridgeError(
            "Nothing was changed, since there is no terminal to ask at.",
            f"To go ahead, run: {unasked}",
        )
    if not agrees(question):
        raise BridgeError("Nothing was changed.")


def at_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))


def agrees(question: str) -> bool:
    try:
        return input(f"{question} [y/N] ").strip().lower() in ("y", "yes")
    except (EOFError, UnicodeError):
        print()
        return False
