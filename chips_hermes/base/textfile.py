"""Reads a file that a person may have saved, whatever editor they used."""

import json
import os
import stat
from pathlib import Path

from chips_hermes.base.display import shown
from chips_hermes.errors import ConfigError

LARGEST = 1024 * 1024


class NotText(ConfigError):
    """A file holds bytes that its encoding does not allow, first on `line`."""

    def __init__(self, path: Path, line: int) -> None:
        super().__init__(f"{shown(path)}, line {line}, is not UTF-8 text.", "Save it as UTF-8.")
        self.line = line


def read_text(
    path: Path, *, largest: int = LARGEST, encoding: str | None = None, errors: str = "strict"
) -> str | None:
    """Read a file's text with plain line ends, or give None if there is no such file.

    With no `encoding`, the file may be in any form of Unicode that JSON may be in.
    """
    try:
        # Without O_NONBLOCK, opening a named pipe would wait for ever.
        with open(path, "rb", opener=lambda name, how: os.open(name, how | os.O_NONBLOCK)) as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise ConfigError(f"{shown(path)} is not a regular file.", "Put a file there.")
            raw = file.read(largest + 1)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except IsADirectoryError:
        raise ConfigError(f"{shown(path)} is a folder.", "It should be a file.") from None
    except OSError as error:
        raise ConfigError(
            f"{shown(path)} cannot be read: {error.strerror}.", "Check its owner and permissions."
        ) from None
    if len(raw) > largest:
        raise ConfigError(
            f"{shown(path)} is larger than the limit of {largest / LARGEST:g} MiB.",
            "Check that it is the right file.",
        )
    return decode(raw, path, encoding, errors)


def decode(raw: bytes, path: Path, encoding: str | None = None, errors: str = "strict") -> str:
    """Give a file's bytes as text with plain line ends. Raises NotText."""
    try:
        text = raw.decode(encoding or json.detect_encoding(raw), errors)
    except UnicodeDecodeError as error:
        before = _with_plain_line_ends(error.object[: error.start].decode(error.encoding))
        raise NotText(path, before.count("\n") + 1) from None
    return _with_plain_line_ends(text.lstrip("\ufeff"))


def _with_plain_line_ends(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
