"""The keepers of the clones that are in use, and the work that each has going."""

import asyncio
import shutil
from collections import defaultdict
from collections.abc import Awaitable, Callable
from pathlib import Path

from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.features.projects import wording
from chips_hermes.features.projects.clone import Clone
from chips_hermes.features.projects.discovery import Discovery
from chips_hermes.features.projects.keeper import Disowned, Keeper, explained
from chips_hermes.features.projects.places import Places
from chips_hermes.features.projects.records import Project
from chips_hermes.features.projects.remote import Remote
from chips_hermes.features.projects.sharing import Sharing
from chips_hermes.store.table import Table


class Keepers:
    """Gives each conversation its keeper, and makes and erases the bridge's repositories."""

    def __init__(
        self,
        runtime: Runtime,
        config: RuntimeConfig,
        chips: ChipsLink,
        conversations: Conversations,
        projects: Table[Project],
        discovery: Discovery,
        places: Places,
        sharing: Sharing,
    ) -> None:
        self._runtime, self._config, self._chips = runtime, config, chips
        self._projects, self._discovery, self._places = projects, discovery, places
        self._conversations, self._sharing = conversations, sharing
        self._preparing = asyncio.Lock()
        self._keepers: dict[str, Keeper] = {}
        self._jobs: dict[str, set[asyncio.Task[None]]] = defaultdict(set)

    def get(self, conversation: str) -> Keeper:
        """Give the keeper of a clone that is there. Raises Disowned."""
        folder, address = self._places.find(conversation), self._discovery.address(conversation)
        repository = self._repository(conversation)
        if not (folder and address and repository.exists()):
            raise Disowned
        if (keeper := self._keepers.get(conversation)) is None:
            clone = Clone(repository, folder, self._chips.file_limit)
            remote = Remote(clone.git, self._config.credentials, address)
            keeper = self._keepers[conversation] = Keeper(conversation, clone, remote)
        keeper.clone.folder, keeper.clone.size_limit = folder, self._chips.file_limit
        return keeper

    async def prepare(self, conversation: str) -> Keeper:
        """Give a conversation's keeper, with a new clone if it has none that is whole."""
        async with self._preparing:
            with explained():
                self._places.mend(conversation)
                self._places.follow_agent(conversation, self._is_idle)
                try:
                    keeper = self.get(conversation)
                except Disowned:
                    keeper = await self._start_over(conversation)
        await keeper.open()
        return keeper

    def spawn(self, conversation: str, do: Callable[[], Awaitable[None]]) -> asyncio.Event:
        """Begin work that may outlast whoever waits for it. The event is set at its end."""
        ended, jobs = asyncio.Event(), self._jobs[conversation]
        if job := self._runtime.background.spawn("Work on a room's project", do):
            jobs.add(job)
            job.add_done_callback(jobs.discard)
            job.add_done_callback(lambda _: ended.set())
        return ended

    async def before_run(self, conversation: str) -> dict[str, object]:
        """Wait until a merge that is under way has left the files."""
        if keeper := self._keepers.get(self._conversations.room_of(conversation)):
            async with keeper.files:
                pass
        return {}

    async def erase(self, conversation: str) -> None:
        """Remove the bridge's repository. The clone stays, like all else in an agent's folder."""
        if jobs := self._jobs.pop(conversation, None):
            for job in jobs:
                job.cancel()
            await asyncio.wait(jobs)
        self._keepers.pop(conversation, None)
        if (repository := self._repository(conversation)).exists():
            await asyncio.to_thread(shutil.rmtree, repository, ignore_errors=True)

    async def _start_over(self, conversation: str) -> Keeper:
        await self.erase(conversation)
        with self._projects.changing(conversation) as project:
            former, project.clone, project.owed = project.clone, None, None
            if former:
                self._conversations.add_note(conversation, wording.started_over(former))
        self._repository(conversation).mkdir(mode=0o700, parents=True)
        self._places.make(conversation)
        return self.get(conversation)

    def _is_idle(self, conversation: str) -> bool:
        keeper = self._keepers.get(conversation)
        return self._sharing.is_idle(conversation) and not (keeper and keeper.files.locked())

    def _repository(self, conversation: str) -> Path:
        return self._config.paths.state / "projects" / f"{conversation}.git"
