"""Lists the files of a clone that belong in its project.

git is not left to look for them: in a repository inside the clone it would obey that one's config.
"""

import asyncio
import os
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from chips_hermes.chips import text
from chips_hermes.features.projects import dot_git
from chips_hermes.features.projects.git import Git, ProjectError, joined

_READ_BY_GIT = (".gitignore", ".gitattributes")


@dataclass(frozen=True)
class _Entry:
    path: str
    size: int | None  # None for a folder.


async def sizes(
    git: Git, clone: Path, tracked: Collection[str], submodules: Collection[str]
) -> dict[str, int]:
    """Give the size of each file that is tracked or not ignored. A link counts as a file."""
    wanted = {str(above) for path in tracked for above in PurePosixPath(path).parents}
    wanted.update(tracked)
    found: dict[str, int] = {}
    folders = [""]
    while folders:  # A level at a time, so that an ignored folder is never entered.
        entries = await asyncio.to_thread(_entries, clone, folders)
        ignored = await _ignored(git, clone, [e.path for e in entries if e.path not in wanted])
        kept = [entry for entry in entries if entry.path not in ignored]
        found |= {entry.path: entry.size for entry in kept if entry.size is not None}
        folders = [f"{e.path}/" for e in kept if e.size is None and e.path not in submodules]
    return found


async def _ignored(git: Git, clone: Path, paths: list[str]) -> set[str]:
    if not paths:
        return set()
    feed = joined(f"./{path}" for path in paths)  # A name may begin with pathspecs' colon.
    arguments = ("check-ignore", "--no-index", "-z", "--stdin")
    result = await git(*arguments, folder=clone, feed=feed, codes=(0, 1))
    return {path.removeprefix("./") for path in result.fields}


def _entries(clone: Path, folders: list[str]) -> list[_Entry]:
    entries = []
    for folder in folders:
        with os.scandir(clone / folder) as listed:
            for entry in listed:
                path, name = folder + entry.name, entry.name.casefold()
                if name == ".git" or (name == ".gitmodules" and entry.is_symlink()):
                    continue  # git stores neither.
                if entry.is_dir(follow_symlinks=False):
                    if dot_git.owner(clone / path) is None:  # Or it is some room's clone.
                        entries.append(_Entry(path, None))
                elif entry.is_symlink() or entry.is_file():
                    entries.append(_Entry(path, entry.stat(follow_symlinks=False).st_size))
                elif name in _READ_BY_GIT:  # git would wait on a pipe for ever.
                    raise ProjectError(f"{text.file_name(path)} is not a file.", "Remove it.")
    return entries
