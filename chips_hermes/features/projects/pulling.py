"""Before a turn: brings the clone up to date, and tells the agent of it."""

import asyncio
from dataclasses import dataclass
from functools import partial

from chips_hermes.bridge.directory import folder_rules
from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.features.projects import wording
from chips_hermes.features.projects.discovery import Discovery
from chips_hermes.features.projects.git import ProjectError
from chips_hermes.features.projects.keeper import Keeper
from chips_hermes.features.projects.keepers import Keepers
from chips_hermes.features.projects.places import Places
from chips_hermes.features.projects.records import Project
from chips_hermes.features.projects.sharing import Sharing
from chips_hermes.features.projects.trees import EMPTY
from chips_hermes.hermes import project_rules
from chips_hermes.store.table import Table

PULL_WITHIN = 10.0


@dataclass
class _Fetch:
    """A fetch, which goes on after a turn has stopped waiting for it."""

    ended: asyncio.Event
    wait_until: float
    failure: str = wording.SLOW  # Until it ends.


class Puller:
    """Gives a turn's briefing and instructions. Trouble with a project never fails a turn."""

    def __init__(
        self,
        runtime: Runtime,
        conversations: Conversations,
        workplaces: Workplaces,
        projects: Table[Project],
        discovery: Discovery,
        places: Places,
        keepers: Keepers,
        sharing: Sharing,
    ) -> None:
        self._runtime, self._conversations, self._workplaces = runtime, conversations, workplaces
        self._projects, self._discovery = projects, discovery
        self._places, self._keepers, self._sharing = places, keepers, sharing
        self._fetches: dict[str, _Fetch] = {}

    async def briefing(self, conversation: str, _: object = None) -> list[str]:
        chat = self._conversations.room_of(conversation)
        await self._discovery.learn(chat)
        if not self._discovery.exists(chat):
            return []
        await self._discovery.check_git()
        if self._discovery.obstacle(chat):
            return []
        with self._runtime.failures.attempt("Pulling a room's project") as attempt:
            return await self._pull(conversation, chat)
        return [wording.stale(str(attempt.error))]

    def instructions(self, conversation: str) -> str:
        chat, paragraphs = self._conversations.room_of(conversation), []
        if others := self._places.neighbours(chat):
            paragraphs.append(wording.not_yours(others))
        if (clone := self._places.find(chat)) and not self._discovery.obstacle(chat):
            limit = folder_rules.limit(self._workplaces.connection_in(conversation))
            rules = project_rules.as_instructions(project_rules.find(clone, limit), limit)
            paragraphs += [wording.instructions(clone), rules]
        return "\n\n".join(filter(None, paragraphs))

    async def _pull(self, conversation: str, chat: str) -> list[str]:
        keeper = await self._keepers.prepare(chat)
        failure = await self._fetch(chat, keeper)
        owed, is_first = self._projects[chat].owed, keeper.clone.ledger.base == EMPTY
        if is_first or self._sharing.may_pull(conversation):
            changed = await keeper.catch_up(owed.run if owed else "")
            if changed and not is_first:
                self._conversations.add_note(chat, wording.changed(changed))
        paragraphs = [wording.stale(failure)] if failure else []
        if conflicts := list(keeper.clone.ledger.conflicts):
            paragraphs.append(wording.conflict(keeper.clone.folder, conflicts))
        return paragraphs

    async def _fetch(self, conversation: str, keeper: Keeper) -> str:
        """Fetch, and say what went wrong. One that hangs holds up only the turn that began it."""
        clock, fetch = self._runtime.clock, self._fetches.get(conversation)
        if fetch is None or fetch.ended.is_set():
            ended = self._keepers.spawn(conversation, partial(self._run, conversation, keeper))
            fetch = self._fetches[conversation] = _Fetch(ended, clock.monotonic() + PULL_WITHIN)
        await clock.wait(fetch.ended, fetch.wait_until - clock.monotonic())
        return fetch.failure

    async def _run(self, conversation: str, keeper: Keeper) -> None:
        fetch = self._fetches[conversation]
        try:
            await keeper.fetch()
        except ProjectError as error:
            fetch.failure = str(error)
        else:
            fetch.failure = ""
