"""`logs`: the end of the bridge's log, followed across its rotations if asked."""

import os
import sys
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from chips_hermes.base.display import shown
from chips_hermes.base.paths import Paths
from chips_hermes.errors import StateError

LINES = 100
_POLL = 0.25


def run(config_path: Path | None, *, follow: bool) -> None:
    path = Paths.of(config_path).log
    file, older = _open(path), _open(Path(f"{path}.1"))
    if file is None:
        print(f"There is no log yet at {shown(path)}.", file=sys.stderr)
    last: deque[str] = deque(maxlen=LINES)
    for each in filter(None, (older, file)):
        last.extend(each)
    _show("".join(last))
    if follow:
        with suppress(KeyboardInterrupt):
            _follow(path, file)


def _follow(path: Path, file: TextIO | None) -> None:
    while True:
        time.sleep(_POLL)
        # Asked before the last read, so that no line written before a rotation is missed.
        replaced = file is None or not _is_at(file, path)
        if file:
            _show(file.read())
        if replaced:
            if file:
                file.close()
            file = _open(path)


def _is_at(file: TextIO, path: Path) -> bool:
    try:
        now = path.stat()
    except OSError:
        return False
    return os.path.samestat(os.fstat(file.fileno()), now) and now.st_size >= file.tell()


def _open(path: Path) -> TextIO | None:
    try:
        return path.open(encoding="utf-8", errors="replace")
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise StateError(
            f"The log at {shown(path)} cannot be read: {error.strerror}.",
            "Check its owner and permissions.",
        ) from None


def _show(text: str) -> None:
    print(text, end="", flush=True)
