"""`logs`: the end of the bridge's log, followed across its rotations if asked."""

import os
import sys
import time
from collections import deque
from contextlib import suppress
from pathlib import Path
from typing import TextIO

from chips_hermes.base import lock
from chips_hermes.base.display import printable, shown
from chips_hermes.base.paths import Paths
from chips_hermes.service import installed
from chips_hermes.service.copy import Copy
from chips_hermes.startup.log_reading import opened

LINES = 100
_POLL = 0.25


def run(config_path: Path | None, *, follow: bool) -> None:
    paths = Paths.of(config_path)
    path = paths.log
    file, older = opened(path), opened(Path(f"{path}.1"))
    if file is None:
        print(f"There is no log yet at {shown(path)}.", file=sys.stderr)
    last: deque[str] = deque(maxlen=LINES)
    for each in filter(None, (older, file)):
        last.extend(each)
    _show("".join(last))
    _say_what_the_service_printed(paths)
    if follow:
        with suppress(KeyboardInterrupt):
            _follow(path, file)


def _say_what_the_service_printed(paths: Paths) -> None:
    """Pass on why the service does not start, which the log cannot hold."""
    root = installed.kept_copy()
    is_down = installed.kept_config() == paths.config and not lock.holder(paths)
    if root and is_down and (said := Copy(root).last_words()):
        print(f"The login service is not running the bridge. {printable(said)}", file=sys.stderr)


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
            file = opened(path)


def _is_at(file: TextIO, path: Path) -> bool:
    try:
        now = path.stat()
    except OSError:
        return False
    return os.path.samestat(os.fstat(file.fileno()), now) and now.st_size >= file.tell()


def _show(text: str) -> None:
    print(text, end="", flush=True)
