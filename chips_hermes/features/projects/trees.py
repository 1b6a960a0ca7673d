"""Reads, merges and edits trees in the bridge's repository. Nothing here touches a clone."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from chips_hermes.features.projects.git import Git, ProjectError, joined

EMPTY = "4b825dc642cb6eb9a060e54bf8d69288fbee4904"
SUBMODULE = "160000"
_OURS, _THEIRS = "your version", "the project's version"
MARKS = (f"<<<<<<< {_OURS}", f">>>>>>> {_THEIRS}")
_PATHS_A_COMMAND = 100


class Change(NamedTuple):
    """One path's modes and objects in two trees. Where it is absent, they are all zeros."""

    old_mode: str
    new_mode: str
    old: str
    new: str
    letter: str


@contextmanager
def scratch(git: Git) -> Iterator[tuple[Path, dict[str, str]]]:
    """Give an empty folder, and the variable that gives git an empty index."""
    top = git.repository / "scratch"
    shutil.rmtree(top, ignore_errors=True)
    (top / "files").mkdir(parents=True)
    try:
        yield top / "files", {"GIT_INDEX_FILE": str(top / "index")}
    finally:
        shutil.rmtree(top, ignore_errors=True)


async def paths(git: Git, tree: str) -> list[str]:
    return (await git("ls-tree", "-r", "-z", "--name-only", tree)).fields


async def changes(git: Git, old: str, new: str) -> dict[str, Change]:
    fields = (await git("diff-tree", "-r", "-z", "--no-renames", old, new)).fields
    pairs = zip(fields[::2], fields[1::2], strict=True)
    return {path: Change(*about[1:].split()) for about, path in pairs}


async def holding(git: Git, tree: str, among: Sequence[str], words: Sequence[str]) -> list[str]:
    """List the files that hold any of these words, which reach git by its input alone."""
    found: list[str] = []
    for start in range(0, len(among) if words else 0, _PATHS_A_COMMAND):
        result = await git(
            *("grep", "-lzF", "-f", "-", tree, "--", *among[start : start + _PATHS_A_COMMAND]),
            feed="\n".join(words).encode(),
            variables={"GIT_LITERAL_PATHSPECS": "1"},
            codes=(0, 1),
        )
        found += [field.removeprefix(f"{tree}:") for field in result.fields]
    return found


async def with_changes(git: Git, base: str, wanted: dict[str, Change]) -> str:
    """Make the tree that has only these changes."""
    rows = joined(f"{change.new_mode} {change.new}\t{path}" for path, change in wanted.items())
    with scratch(git) as (folder, index):
        await git("read-tree", base, variables=index)
        await git("update-index", "-z", "--index-info", feed=rows, folder=folder, variables=index)
        return (await git("write-tree", variables=index)).word


async def merge(git: Git, ancestor: str, ours: str, theirs: str) -> tuple[str, list[str]]:
    """Give the merged tree, with marks where it needs them, and the paths that conflict."""
    ours = (await git("commit-tree", "-m", "The clone", ours)).word
    with scratch(git) as (folder, index):
        variables = index | {f"GITHEAD_{ours}": _OURS, f"GITHEAD_{theirs}": _THEIRS}

        async def run(*arguments: str) -> list[str]:
            return (await git(*arguments, folder=folder, variables=variables)).fields

        await run("read-tree", "--reset", "-u", ours)
        merged = await git(
            *("merge-recursive", ancestor, "--", ours, theirs),
            folder=folder,
            variables=variables,
            settings=[("merge.directoryRenames", "false")],
            codes=(0, 1),
        )
        unmerged = [row.partition("\t")[2] for row in await run("ls-files", "-z", "--unmerged")]
        if merged.code and not unmerged:
            raise ProjectError(f"git could not merge: {merged.complaint}")
        # Where a file met a folder, it has been given another name.
        unmerged += await run("ls-files", "-z", "--others")
        await run("add", "--all", "--force")
        tree = (await git("write-tree", variables=index)).word
    return tree, list(dict.fromkeys(unmerged))
