"""The `.git` in a clone, which is the agent's: it shows the history, and says whose the clone is.

The agent may have put anything there. So no git is run on it, and it is reached one name at a
time, through no link.
"""

import io
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from chips_hermes.features.projects.git import LEFT_OUT

_MARK = "chips-clone"
_PACK = "chips-"  # Then the commit that it brings the history up to.
_HEAD = b"ref: refs/heads/main\n"
_CONFIG = b"[core]\n\trepositoryformatversion = 0\n\tbare = false\n"


def create(clone: Path, conversation: str) -> None:
    """Make a clone's folder, which must not exist, with an empty repository in it."""
    clone.mkdir(parents=True)
    for folder in ("objects/pack", "refs/heads", "info"):
        (clone / ".git" / folder).mkdir(parents=True)
    _write(clone, _MARK, io.BytesIO(conversation.encode()))
    _write(clone, "HEAD", io.BytesIO(_HEAD))
    _write(clone, "config", io.BytesIO(_CONFIG))
    _write(clone, "info/exclude", io.BytesIO("\n".join([*LEFT_OUT, ""]).encode()))


def owner(clone: Path) -> str | None:
    """Name the conversation whose clone this is."""
    return _read(clone, _MARK)


def shows(clone: Path, commit: str) -> bool:
    return (_read(clone, "HEAD"), _read(clone, "refs/heads/main")) == (
        _HEAD.decode(),
        f"{commit}\n",
    )


def packed(clone: Path) -> list[str]:
    """List the commits whose packs were put there, and still are."""
    with _opened(clone, "objects", "pack") as packs:
        names = (name for name in os.listdir(packs) if name.startswith(_PACK))  # noqa: PTH208
        return [name[len(_PACK) : -len(".idx")] for name in names if name.endswith(".idx")]


def show(clone: Path, commit: str, pack: Path, index: Path, outdated: list[str]) -> None:
    """Add a pack in place of the `outdated` ones, and put the agent on main at this commit."""
    if pack.exists():
        for suffix in (".pack", ".idx"):
            with pack.with_suffix(suffix).open("rb") as content:
                _write(clone, f"objects/pack/{_PACK}{commit}{suffix}", content)
    with index.open("rb") as content:
        _write(clone, "index", content)
    _write(clone, "HEAD", io.BytesIO(_HEAD))
    _write(clone, "refs/heads/main", io.BytesIO(f"{commit}\n".encode()))
    with _opened(clone, "objects", "pack") as packs:
        for name in (f"{_PACK}{old}{suffix}" for old in outdated for suffix in (".idx", ".pack")):
            with suppress(FileNotFoundError):
                os.unlink(name, dir_fd=packs)


@contextmanager
def _opened(clone: Path, *folders: str) -> Iterator[int]:
    with ExitStack() as stack:
        descriptor = None
        for name in (str(clone), ".git", *folders):
            flags = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW
            descriptor = os.open(name, flags, dir_fd=descriptor)
            stack.callback(os.close, descriptor)
        assert descriptor is not None
        yield descriptor


def _read(clone: Path, path: str) -> str | None:
    *folders, name = path.split("/")
    with suppress(OSError), _opened(clone, *folders) as folder:
        file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=folder)
        try:
            return os.read(file, 200).decode(errors="replace")
        finally:
            os.close(file)
    return None


def _write(clone: Path, path: str, content: BinaryIO) -> None:
    *folders, name = path.split("/")
    draft = ".chips-draft"
    with _opened(clone, *folders) as folder:
        with suppress(FileNotFoundError):
            os.unlink(draft, dir_fd=folder)
        flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
        with os.fdopen(os.open(draft, flags, 0o644, dir_fd=folder), "wb") as file:
            shutil.copyfileobj(content, file)
        os.rename(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
