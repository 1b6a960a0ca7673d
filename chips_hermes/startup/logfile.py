"""The bridge's log: on the terminal, and in a private file that rotates. Neither holds a key."""

import logging
import os
import sys
from contextlib import suppress
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path

from chips_hermes.base import redact
from chips_hermes.base.display import printable, shown
from chips_hermes.startup import progress

LARGEST = 5 * 1024 * 1024
OLDER_FILES = 3
FILE_ONLY = {"file_only": True}  # As `extra`, for what `cli` prints itself.
_CHATTY = ("httpx", "httpcore", "websockets", "filelock")


class _Struck(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # Indented, so that words from a room or a model cannot pass for a line of the log.
        lines = redact.strike(self._whole(record)).splitlines()
        return "\n    ".join(map(printable, lines))

    def _whole(self, record: logging.LogRecord) -> str:
        return super().format(record)


class _ForPeople(_Struck):
    """Leaves tracebacks to the file."""

    def _whole(self, record: logging.LogRecord) -> str:
        progress.erase()
        mark = "Warning: " if record.levelno == logging.WARNING else ""
        return mark + record.getMessage()


class _PrivateFile(RotatingFileHandler):
    def _open(self) -> TextIOWrapper:
        descriptor = os.open(self.baseFilename, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o600)
        with suppress(OSError):  # launchd or the Node bridge may have made it first.
            os.fchmod(descriptor, 0o600)
        return os.fdopen(descriptor, "a", encoding="utf-8")

    def handleError(self, record: logging.LogRecord) -> None:
        """A full disk loses the line. The default would print a traceback, with keys unstruck."""


def to_terminal() -> None:
    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(lambda record: not hasattr(record, "file_only"))
    _add(handler, _ForPeople())


def to_file(path: Path) -> None:
    """Only the holder of the lock may call this: two processes cannot share a rotation."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        handler = _PrivateFile(path, maxBytes=LARGEST, backupCount=OLDER_FILES)
    except OSError as error:
        logging.getLogger(__name__).warning(
            "No log is kept, since %s cannot be written: %s.", shown(path), error.strerror
        )
        return
    _add(handler, _Struck("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S%z"))


def _add(handler: logging.Handler, formatter: logging.Formatter) -> None:
    handler.setFormatter(formatter)
    root = logging.getLogger()
    for old in [each for each in root.handlers if type(each.formatter) is type(formatter)]:
        root.removeHandler(old)
        old.close()
    root.addHandler(handler)
    root.setLevel(logging.INFO)
    for name in _CHATTY:
        logging.getLogger(name).setLevel(logging.WARNING)
