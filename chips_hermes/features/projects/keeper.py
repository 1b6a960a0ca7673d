"""Keeps one clone and its project in step: fetches, merges, and pushes until it lands."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from dataclasses import dataclass, field

from chips_hermes.chips import text
from chips_hermes.features.projects import dot_git
from chips_hermes.features.projects.clone import Clone, Work
from chips_hermes.features.projects.git import ProjectError
from chips_hermes.features.projects.remote import Overtaken, Refused, Remote

_MOST_PUSHES = 12


class InUse(Exception):
    """The agent is at work again, so its files are left alone."""


class Disowned(ProjectError):
    def __init__(self) -> None:
        super().__init__("The clone, or the .git in it, was removed or replaced.")


@dataclass(frozen=True)
class Delivery:
    """What did not reach the project, of a run's changes."""

    held: dict[str, str] = field(default_factory=dict)  # As in a `Proposal`.
    conflicts: list[str] = field(default_factory=list)
    refusal: str = ""  # Why none of them did.


class Keeper:
    """Orders the work on one clone. A wait for Chips never holds its files. Raises ProjectError."""

    def __init__(self, conversation: str, clone: Clone, remote: Remote) -> None:
        self._conversation, self.clone, self._remote = conversation, clone, remote
        self.files, self._network = asyncio.Lock(), asyncio.Lock()
        self._is_open = False

    async def open(self) -> None:
        async with self._holding_files():
            if not self._is_open:
                await self.clone.open()
                self._is_open = True

    async def fetch(self) -> None:
        async with self._network:
            await self._remote.fetch()

    async def catch_up(self, run: str) -> list[str]:
        async with self._holding_files():
            changed = await self.clone.catch_up(run)
            await self.clone.show_history()
            return changed

    async def deliver(self, work: Work, is_free: Callable[[], bool]) -> Delivery:
        """Commit and push. Raises InUse if the files are needed while they are not free."""
        await self.open()
        if self.clone.ledger.sent:  # One of those may have landed.
            await self.fetch()
        for _ in range(_MOST_PUSHES):
            async with self._holding_files():
                if not is_free():
                    raise InUse
                await self.clone.catch_up(work.run)
                await self.clone.show_history()
                proposal = await self.clone.propose(work)
            try:
                if proposal.commit:
                    await self._push(proposal.commit, is_free)
            except Overtaken:
                await self.fetch()
            except Refused as refusal:
                async with self._holding_files():
                    if not self.clone.withdraw(proposal, refusal.lines):
                        why = text.in_brief(" ".join(refusal.lines), 400)
                        return Delivery(proposal.held, proposal.conflicts, why)
            else:
                return Delivery(proposal.held, proposal.conflicts)
        raise ProjectError(f"Chips turned {_MOST_PUSHES} pushes in a row away.")

    async def tidy(self) -> None:
        with suppress(ProjectError):
            await self.clone.git("gc", "--auto", "--quiet")

    async def _push(self, commit: str, is_free: Callable[[], bool]) -> None:
        async with self._network:
            await self._remote.push(commit)
        async with self._holding_files():
            await self.clone.settle()
            if is_free():
                await self.clone.show_history()

    @asynccontextmanager
    async def _holding_files(self) -> AsyncIterator[None]:
        async with self.files:
            if dot_git.owner(self.clone.folder) != self._conversation:
                raise Disowned
            with explained():
                yield


@contextmanager
def explained() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        name = text.file_name(str(error.filename)) if error.filename else "A file"
        raise ProjectError(f"{name} cannot be read or written: {error.strerror}.") from None
