"""A process's log and command, as they may be shown: plain text, with no secret."""

import functools
import os
import re
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from chips_hermes.base import redact
from chips_hermes.base.display import as_a_terminal_shows
from chips_hermes.features.processes import keeper
from chips_hermes.features.processes.process import Process
from chips_hermes.hermes.settings import CurrentSettings
from chips_hermes.hermes.settings.secrets import is_secret

MOST_LINES = 1000
_READ = 64 * 1024
_POLL = 0.05
_CONTROLS = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"
_SETTING = r"""\b([A-Za-z][\w-]{0,60})(["']?(?:=|: ?)["']?)([^\s"',;&=:]{8,})"""
_SHAPES = (
    r"\b(?:sk-|[sr]k_live_|gh[pousr]_|github_pat_|glpat-|xox[a-z]-|AKIA|AIza|hf_|npm_|chips_[hj]_)"
    r"(?=[\w-]{0,40}[0-9A-Z])[\w-]{16,}"
    r"|\beyJ[\w-]{8,500}+\.[\w.-]{16,}"
    r"|(?<=[Bb]earer )[\w.~+/=-]{16,}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----[^-]*"
)
_PASSWORD_IN_A_URL = r"(://[^\s/:@]{0,200}:)[^\s/@]{1,200}(?=@)"


def redacted(process: Process, text: str) -> str:
    """Strike the keys that are known, and what has the name or the shape of one."""
    if process.order.hermes_home:
        _settings(process.order.hermes_home)
    text = re.sub(_SHAPES, redact.STRUCK, redact.strike(text))
    text = re.sub(_PASSWORD_IN_A_URL, rf"\1{redact.STRUCK}", text)
    return re.sub(_SETTING, _without_secret, text)


def plain(process: Process, output: bytes) -> str:
    """Give output as a terminal would leave it: no colours, and a redrawn line's last state."""
    text = as_a_terminal_shows(output.decode(errors="replace"))
    return redacted(process, re.sub(_CONTROLS, "", text))


def tail(process: Process, lines: int, characters: int = _READ) -> str:
    """Give the end of a log. Only its last 64 KiB are read, however much it holds."""
    output = b""
    for name in keeper.LOGS[:2]:
        with suppress(FileNotFoundError), (process.folder / name).open("rb") as file:
            wanted = _READ - len(output)
            file.seek(max(os.fstat(file.fileno()).st_size - wanted, 0))
            output = file.read(wanted) + output
    if len(output) == _READ:  # Its first line is cut, perhaps in a key.
        output = output.partition(b"\n")[2] or output[_READ // 2 :]
    return "\n".join(plain(process, output).rstrip().split("\n")[-lines:])[-characters:]


def following(process: Process, lines: int) -> Iterator[str]:
    """Give a log's last lines, and then each that is added, until the process has ended."""
    unfinished = b""  # A line is given whole, so that no secret in it is missed.
    for output in _added(process, lines):
        whole, newline, unfinished = (unfinished + output).rpartition(b"\n")
        if newline:
            yield plain(process, whole)
        if len(unfinished) > _READ:
            yield plain(process, unfinished)
            unfinished = b""
    if unfinished:
        yield plain(process, unfinished)


def _added(process: Process, lines: int) -> Iterator[bytes]:
    path, is_first = process.folder / keeper.LOGS[0], True
    while process.is_kept or path.exists():
        with suppress(FileNotFoundError), path.open("rb") as file:
            if is_first:
                is_cut = file.seek(max(os.fstat(file.fileno()).st_size - _READ, 0)) > 0
                yield b"\n".join(file.read(_READ).split(b"\n")[int(is_cut) :][-lines - 1 :])
            is_first = is_rotated = False
            while not is_rotated:
                # Asked before the last read, so that no line written just before either is missed.
                has_ended, is_rotated = not process.is_kept, not _is_at(file.fileno(), path)
                yield from iter(functools.partial(file.read, _READ), b"")
                if has_ended and not is_rotated:
                    return
                time.sleep(_POLL)
        time.sleep(_POLL)


def _is_at(descriptor: int, path: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(descriptor), path.stat())
    except FileNotFoundError:
        return False


def _without_secret(setting: re.Match[str]) -> str:
    name, between, value = setting.groups()
    return f"{name}{between}{redact.STRUCK}" if is_secret(name, value) else setting[0]


@functools.lru_cache(maxsize=256)
def _settings(home: str) -> CurrentSettings:
    """Have a profile's keys struck from now on, even in a command that runs with no bridge."""
    return CurrentSettings(Path(home))
