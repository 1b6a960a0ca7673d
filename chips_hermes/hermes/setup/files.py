"""Reads and replaces a file of Hermes's, keeping its encoding, its mode and any link to it."""

import json
import os
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from chips_hermes.base.paths import write_whole
from chips_hermes.errors import HermesError

LARGEST = 1_000_000
BOM = "\ufeff"


class Unfit(ValueError):
    """Finishes a sentence that starts with the file's name."""


def newline_of(text: str) -> str:
    return "\r\n" if "\r\n" in text else "\r" if "\r" in text and "\n" not in text else "\n"


@contextmanager
def explained(path: Path, fix: str = "Correct it, then run: chips-hermes setup.") -> Iterator[None]:
    try:
        yield
    except (Unfit, UnicodeError) as error:
        problem = error if isinstance(error, Unfit) else "is not whole UTF-8 or UTF-16 text"
        raise HermesError(f"{path} {problem}.", fix) from None
    except OSError as error:
        raise HermesError(
            f"Could not use {path}: {error.strerror}.",
            "Check that it is a file of yours that you may write, and that the disk has room.",
        ) from error


def read_bytes(path: Path) -> bytes | None:
    with explained(path):
        if not path.exists():
            return None
        if not path.is_file() or path.stat().st_size > LARGEST:
            raise Unfit(f"is not a plain file of at most {LARGEST:,} bytes")
        return path.read_bytes()


def read_text(path: Path) -> str:
    with explained(path):
        return decode(read_bytes(path))


def decode(content: bytes | None) -> str:
    """In UTF-8, a byte-order mark stays as the first character, and so do stray bytes."""
    return (content or b"").decode(*_codec(content))


def encode(text: str, like: bytes | None) -> bytes:
    encoding, errors = _codec(like)
    content = text.encode(encoding, errors)
    if encoding == "utf-16" and like and like[:2] != content[:2]:
        units = array("H", content)  # Python writes in this machine's byte order.
        units.byteswap()
        return units.tobytes()
    return content


def _codec(content: bytes | None) -> tuple[str, str]:
    encoding = json.detect_encoding(content or b"").removesuffix("-sig")
    if encoding.startswith("utf-32"):
        raise Unfit("is in an encoding that Hermes does not read; it must be UTF-8")
    return encoding, "surrogateescape" if encoding == "utf-8" else "strict"


def replace(path: Path, content: bytes | None, *, private: bool = False) -> None:
    """Whole or not at all. None removes the file. A new file is for its owner alone."""
    with explained(path):
        target = Path(os.path.realpath(path))
        if content is None:
            target.unlink(missing_ok=True)
            return
        mode = target.stat().st_mode & 0o777 if target.exists() else 0o600
        if not mode & 0o200:
            raise Unfit("is read-only")
        write_whole(target, content, mode & 0o700 if private else mode)
