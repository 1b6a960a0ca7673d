"""Reads a file that a person may have saved, whatever editor they used."""

import codecs
import os
import stat
from pathlib import Path

from chips_hermes.base.display import shown
from chips_hermes.errors import ConfigError

LARGEST = 1024 * 1024

# UTF-32's little-endian mark begins with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path, *, largest: int = LARGEST, fallback: str | None = None) -> str | None:
    """The file's text with plain line ends, or None if there is no such file.

    `fallback` is the encoding to assume for bytes that are not Unicode.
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
    try:
        text = raw.decode(_encoding(raw))
    except UnicodeDecodeError as error:
        if fallback is None:
            line = raw.count(b"\n", 0, error.start) + 1
            raise ConfigError(
                f"{shown(path)}, line {line}, is not UTF-8 or UTF-16.", "Save it as UTF-8."
            ) from None
        text = raw.decode(fallback, errors="replace")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def _encoding(raw: bytes) -> str:
    for mark, encoding in _MARKS:
        if raw.startswith(mark):
            return encoding
    # These files begin with ASCII, so a zero byte gives away UTF-16 that has no mark.
    if raw[:1] == b"\0":
        return "utf-16-be"
    return "utf-16-le" if raw[1:2] == b"\0" else "utf-8"
