"""One agent's clone: its files, and the bridge's own repository of their history.

The bridge keeps no commit that Chips has not taken. The files are a commit of the project, `base`,
and the agent's changes to it. Each push makes a new commit of those, so whatever Chips refused is
in no history, and a commit that was lost on its way is made again from the files.
"""

import asyncio
import json
import logging
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from chips_hermes.base import redact
from chips_hermes.base.paths import write_private
from chips_hermes.chips import text
from chips_hermes.features.projects import dot_git, listing, trees
from chips_hermes.features.projects.git import Git, ProjectError, joined
from chips_hermes.features.projects.remote import FETCHED
from chips_hermes.features.projects.trees import EMPTY, Change

log = logging.getLogger(__name__)

_SECRETS_FILE = re.compile(r"(.*/)?\.env(?!\.(example|sample|template)$)(\.[^/]+)?", re.DOTALL)
_COMMIT_ID = re.compile(r"[0-9a-f]{40}")
_MOST_PACKS, _MOST_SENT = 50, 20
_BY_NAME = "holds secrets, by its name: keep it outside the project."
_OWN_KEY = "holds one of the bridge's keys: take it out."
_SET_ASIDE = "was set aside when an update was cut short: take what you need, and delete it."
_TOO_LARGE = "is larger than the {megabytes:.3g} MB that Chips takes: keep it outside the project."


@dataclass
class Ledger:
    """What is known of a clone. It is written whole, before each step that a crash could cut."""

    base: str = EMPTY
    # The commits whose push has no known end, and the one that last landed, each with its run.
    sent: dict[str, str] = field(default_factory=dict)
    landed: dict[str, str] = field(default_factory=dict)
    rewriting: list[str] = field(default_factory=list)  # The files are between these two trees.
    conflicts: dict[str, str] = field(default_factory=dict)  # Each with the run that met it.
    refused: dict[str, list[str]] = field(default_factory=dict)  # Each with its object, and why.


@dataclass(frozen=True)
class Work:
    """The run whose changes are to be committed, and what the commit says."""

    run: str
    subject: str
    name: str
    email: str


@dataclass(frozen=True)
class Proposal:
    """What there is to push, and what stays behind."""

    commit: str | None
    changes: dict[str, Change]
    held: dict[str, str]  # Each path with why, in words that follow its name.
    conflicts: list[str]


class Clone:
    """Does all that needs no network. Its caller runs one method at a time."""

    def __init__(self, repository: Path, folder: Path, size_limit: int) -> None:
        self.git, self.folder, self.size_limit = Git(repository), folder, size_limit
        self._ledger_file = repository / "ledger.json"
        self.ledger = Ledger()
        if self._ledger_file.exists():
            self.ledger = Ledger(**json.loads(self._ledger_file.read_bytes()))

    async def open(self) -> None:
        """Make the repository, or mend what a crash left in it."""
        self.git.clear_locks()
        if not self._ledger_file.exists():
            await self.git.create()
            self._save()

    async def catch_up(self, run: str = "") -> list[str]:
        """Merge what was fetched into the files, and list the paths that others have changed."""
        git, ledger = self.git, self.ledger
        if ledger.rewriting:
            await self._set_strays_aside()
            await self._rewrite()
        theirs = await self.settle()
        if theirs == ledger.base:
            return []
        # Not `base` if Chips has gone back to a backup. What it lost is then pushed again.
        ancestor = await self._ancestor(ledger.base, theirs)
        incoming = await trees.changes(git, ancestor, theirs)
        if incoming:
            ours, _ = await self._snapshot(theirs)
            merged, conflicts = theirs, list[str]()
            if await trees.changes(git, ancestor, ours):
                merged, conflicts = await trees.merge(git, ancestor, ours, theirs)
            # This fails, with nothing changed, if some process has written a file meanwhile.
            await git("read-tree", "--dry-run", "-m", "-u", ours, merged, folder=self.folder)
            ledger.rewriting = [ours, merged]
            ledger.conflicts |= dict.fromkeys(conflicts, run)
        ledger.base, ledger.sent = theirs, {}
        self._save()
        await self._rewrite()
        return list(incoming)

    async def settle(self) -> str:
        """Note a commit of ours that has landed, and give the newest that was fetched."""
        ledger = self.ledger
        fetched = await self.git("rev-parse", "--quiet", "--verify", FETCHED, codes=(0, 1))
        theirs = fetched.word or EMPTY
        for commit, run in ledger.sent.items():
            if await self._ancestor(commit, theirs) == commit:
                ledger.base, ledger.landed, ledger.sent = commit, {run: commit}, {}
                self._save()
                break
        return theirs

    async def propose(self, work: Work) -> Proposal:
        """Commit the agent's changes, but for those that must stay behind."""
        git, ledger = self.git, self.ledger
        tree, sizes = await self._snapshot()
        changes = await trees.changes(git, ledger.base, tree)
        held = await self._held(tree, changes, sizes)
        marked = await trees.holding(git, tree, list(changes), trees.MARKS)
        # Some conflicts have no marks. The agent settles those by having a run after it is told.
        untold = {path: run for path, run in ledger.conflicts.items() if run == work.run}
        ledger.conflicts = dict.fromkeys(marked, "") | untold
        behind = held.keys() | ledger.conflicts.keys()
        wanted = {path: change for path, change in changes.items() if path not in behind}
        commit = None
        if wanted:
            if len(wanted) < len(changes):
                tree = await trees.with_changes(git, ledger.base, wanted)
            commit = await self._commit(tree, work)
            ledger.sent = dict([*ledger.sent.items(), (commit, work.run)][-_MOST_SENT:])
        self._save()
        return Proposal(commit, wanted, held, list(ledger.conflicts))

    def withdraw(self, proposal: Proposal, reasons: list[str]) -> bool:
        """Forget a commit that Chips did not take. Say whether its reasons name any file."""
        self.ledger.sent.pop(proposal.commit or "", None)
        named = {
            path: [change.new, text.in_brief(reason[len(path) :], 300)]
            for reason in reasons
            for path, change in proposal.changes.items()
            if reason.startswith((f"{path} holds ", f"{path} is "))
        }
        self.ledger.refused |= named
        self._save()
        return bool(named)

    async def show_history(self) -> None:
        """Bring the agent's own `.git` to `base`, if it is still fit to be written to."""
        git, base = self.git, self.ledger.base
        if base == EMPTY or dot_git.shows(self.folder, base):
            return
        try:
            had = list(filter(_COMMIT_ID.fullmatch, dot_git.packed(self.folder)))
            outdated = [old for old in had if old != base] if len(had) >= _MOST_PACKS else []
            revisions = "".join([f"{base}\n", *(f"^{old}\n" for old in had if not outdated)])
            with trees.scratch(git) as (folder, index):
                name = await git(
                    *("pack-objects", "--quiet", "--revs", "--non-empty", str(folder / "new")),
                    feed=revisions.encode(),
                )
                await git("read-tree", base, variables=index)
                files = (folder / f"new-{name.word}.pack", Path(index["GIT_INDEX_FILE"]))
                await asyncio.to_thread(dot_git.show, self.folder, base, *files, outdated)
        except (OSError, ProjectError) as error:
            log.info("The history in %s was not brought up to date: %s", self.folder, error)

    async def _snapshot(self, incoming: str = EMPTY) -> tuple[str, dict[str, int]]:
        """Store the files as a tree, and give their sizes.

        One that is ignored or too large is in it only if it is tracked, or is about to be.
        """
        git, folder = self.git, self.folder
        tracked = {*await trees.paths(git, self.ledger.base), *await trees.paths(git, incoming)}
        rows = [row.split("\t", 1) for row in (await git("ls-files", "-sz")).fields]
        submodules = {path for about, path in rows if about.startswith(trees.SUBMODULE)}
        sizes = await listing.sizes(git, folder, tracked, submodules)
        files = {path for path, size in sizes.items() if size <= self.size_limit or path in tracked}
        gone = {path for _, path in rows} - files - submodules
        for options, paths in ((["--force-remove"], gone), (["--add", "--replace"], files)):
            if paths:
                arguments = ("update-index", *options, "--remove", "-z", "--stdin")
                await git(*arguments, folder=folder, feed=joined(sorted(paths)))
        return (await git("write-tree")).word, sizes

    async def _held(
        self, tree: str, changes: dict[str, Change], sizes: dict[str, int]
    ) -> dict[str, str]:
        """Find the files that Chips has refused as they are, or must not be sent at all."""
        ledger = self.ledger
        written = {path: change.new for path, change in changes.items() if change.letter != "D"}
        ledger.refused = {p: was for p, was in ledger.refused.items() if written.get(p) == was[0]}
        held = {path: why for path, (_, why) in ledger.refused.items()}
        held |= dict.fromkeys(filter(_SECRETS_FILE.fullmatch, written), _BY_NAME)
        with_keys = await trees.holding(self.git, tree, list(written), redact.known())
        held |= dict.fromkeys(with_keys, _OWN_KEY)
        unchanged = set(await trees.paths(self.git, tree)) - written.keys()
        large = (p for p, size in sizes.items() if size > self.size_limit and p not in unchanged)
        return held | dict.fromkeys(large, _TOO_LARGE.format(megabytes=self.size_limit / 2**20))

    async def _commit(self, tree: str, work: Work) -> str:
        parent = () if self.ledger.base == EMPTY else ("-p", self.ledger.base)
        author = [("user.name", work.name), ("user.email", work.email)]
        message = f"{work.subject}\n".encode()
        return (await self.git("commit-tree", *parent, tree, feed=message, settings=author)).word

    async def _rewrite(self) -> None:
        """Carry out the change of files that the ledger names. It is harmless to repeat."""
        if self.ledger.rewriting:
            ours, merged = self.ledger.rewriting
            await self.git("read-tree", "--reset", ours, folder=self.folder)
            await self.git("read-tree", "--reset", "-u", ours, merged, folder=self.folder)
            self.ledger.rewriting = []
            self._save()

    async def _set_strays_aside(self) -> None:
        """Keep each file that a rewrite would replace, and that has been written to since."""
        ours, merged = self.ledger.rewriting
        now, _ = await self._snapshot(merged)
        due = await trees.changes(self.git, ours, merged)
        for path, change in (await trees.changes(self.git, ours, now)).items():
            if path in due and change.letter != "D" and change.new != due[path].new:
                aside = f"{path}.{change.new[:7]}"
                self.ledger.refused[aside] = [change.new, _SET_ASIDE]
                self._save()
                (self.folder / path).rename(self.folder / aside)

    async def _ancestor(self, one: str, other: str) -> str:
        if EMPTY in (one, other):
            return EMPTY
        # 128: a commit that never landed has since been pruned.
        return (await self.git("merge-base", one, other, codes=(0, 1, 128))).word or EMPTY

    def _save(self) -> None:
        write_private(self._ledger_file, json.dumps(asdict(self.ledger)))
