"""How a path, or anyone's text, is put in an error, a log or a terminal."""

import re
from pathlib import Path

_ESCAPES = r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))"


def shown(path: Path) -> str:
    """A path as a person would write it, with ~ for their home."""
    for home in (Path.home(), Path.home().resolve()):
        if path.is_relative_to(home) and home != home.parent:
            return str("~" / path.relative_to(home))
    return str(path)


def printable(text: str) -> str:
    """Safe for a terminal: no line break or escape sequence survives."""
    return "".join(each if each.isprintable() else " " for each in text)


def as_a_terminal_shows(output: str) -> str:
    """Drop a program's colours and links, and keep the last state of a line that was drawn over."""
    lines = re.sub(_ESCAPES, "", output).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


def quoted(text: str) -> str:
    """A person's words for an error: short, on one line, and safe to print."""
    start = "".join(each if each.isprintable() else "?" for each in text[:60])
    return f'"{start}{"…" if len(text) > 60 else ""}"'
