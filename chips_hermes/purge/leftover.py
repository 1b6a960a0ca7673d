"""One row of the list that a purge shows, and how files are removed."""

import os
import shutil
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from chips_hermes.base.display import shown
from chips_hermes.errors import BridgeError


@dataclass(frozen=True)
class Leftover:
    """Something that the bridge put on the machine, or left running."""

    what: str  # Its line in the list.
    remove: Callable[[], object]  # May raise BridgeError or OSError.
    paths: tuple[Path, ...] = ()
    afterwards: str = ""  # What the person is told once it is gone.
    details: tuple[str, ...] = ()  # Further lines in the list.


def delete(paths: Iterable[Path]) -> None:
    """Remove files and whole folders. A link is removed, and never what it leads to."""
    for path in paths:
        if is_folder(path):
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def is_folder(path: Path) -> bool:
    """Say whether this is a folder itself, and not a link to one."""
    return os.path.isdir(path) and not path.is_symlink()  # noqa: PTH112 (never raises)


def entries(folder: Path) -> list[Path]:
    """List a folder. One that is missing is empty, but one that cannot be read raises."""
    try:
        return sorted(folder.iterdir())
    except (FileNotFoundError, NotADirectoryError):
        return []


def real(path: Path) -> Path:
    """Follow every link in a path. Unlike `Path.resolve`, this never raises."""
    return Path(os.path.realpath(path))


def trouble_from(error: BridgeError | OSError) -> BridgeError:
    if isinstance(error, BridgeError):
        return error
    where = shown(Path(error.filename)) if isinstance(error.filename, str | Path) else "a file"
    return BridgeError(
        f"Could not read or remove {where}: {error.strerror or error}.",
        "Correct its owner and permissions, and its folder's.",
    )
