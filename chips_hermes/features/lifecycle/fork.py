"""Copies an agent's session for its fork.

The copy joins its room at once, without waiting for Hermes, which may be down or have every thread
in a run. Until the session is copied, neither side of it starts a run or is deleted. So the copy
holds what the original knew when it was asked for, however late it is made.
"""

import asyncio
import logging
from typing import Any
from weakref import WeakValueDictionary

from chips_hermes.base.record import Record
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.records import Agent
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.runtime.failures import Severity, judge
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.hermes import sessions
from chips_hermes.hermes.client import Refused
from chips_hermes.store.table import Schema, Table

log = logging.getLogger(__name__)

_COPIED = (
    "You are a copy of {name}, now in another room. All before this was said in the first one. "
    "Any work that is unfinished there is still the original's: do not carry it on."
)
_NOT_COPIED = "Hermes would not copy {name}'s memory, so I start without it. {why}"


class PendingCopy(Record):
    """A session that has yet to be copied. Its key is the id that the copy will have."""

    agent: str  # The key of the agent that gets it.
    source: str
    original: str | None = None  # The conversation that has the source.


COPIES = Schema("lifecycle_copies", PendingCopy)


class CopySession(Task):
    kind = "lifecycle.copy"
    work = "Copying an agent's memory"
    session: str


class SessionCopies:
    """Keeps the pending copies, and makes each before anything else touches its sessions."""

    def __init__(self, runtime: Runtime, directory: Directory, workplaces: Workplaces) -> None:
        self._runtime, self._directory, self._workplaces = runtime, directory, workplaces
        self._pending = Table(runtime.db, COPIES)
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        runtime.hooks.before_run.append(self._before_run)
        runtime.tasks.register(CopySession, lambda task: self.settle(task.session))

    def begin(self, original: Agent, key: str) -> None:
        """Store a copy of an agent under this key. Raises ConfigError if it has left the config."""
        directory = self._directory
        self._workplaces.connection(original)
        self._workplaces.folder(original)  # Chooses the one that the two share.
        present = (each for each in directory.conversations.of_agent(original.id) if each.present)
        conversation = next(present, None) or directory.find(
            original.id or "", original.space or ""
        )
        session, note = sessions.name(key), _COPIED.format(name=original.name)
        own = {"key": key, "id": None, "space": None, "seed": session, "seed_note": note}
        directory.agents.save(original.model_copy(update=own | {"is_copy": True, "lead": False}))
        if source := conversation.session if conversation else original.seed:
            whose = conversation.id if conversation else None
            self._pending.put(session, PendingCopy(agent=key, source=source, original=whose))
        self._runtime.tasks.add(CopySession(session=session), key)

    async def settle(self, *session_ids: str) -> None:
        """Make each copy that is pending from one of these sessions, or to it."""
        for copy, pending in self._pending.all().items():
            if copy in session_ids or pending.source in session_ids:
                await self._make(copy)

    async def _before_run(self, conversation_id: str) -> dict[str, Any]:
        if self._pending.keys():
            conversation = self._directory.conversations[conversation_id]
            await self.settle(*conversation.former, conversation.session)
        return {}

    async def _make(self, copy: str) -> None:
        conversations = self._directory.conversations
        async with self._locks.setdefault(copy, asyncio.Lock()):
            if (pending := self._pending.get(copy)) is None:
                return
            await self._make(pending.source)  # It may be a copy that is pending itself.
            if agent := self._directory.agents.get(pending.agent):
                await self._fork(agent, pending.source, copy)
            with self._runtime.db.transaction():
                self._pending.remove(copy)
                if pending.original and pending.original in conversations:
                    with conversations.changing(pending.original) as original:
                        original.forked = True

    async def _fork(self, agent: Agent, source: str, copy: str) -> None:
        connection = self._workplaces.connection(agent)
        await connection.abilities()
        try:
            async with connection.task_slots:
                await sessions.branch(connection.client, source, copy)
        except Refused as refusal:
            if judge(refusal) is Severity.PASSING:
                raise
            log.warning("The memory of %s was not copied: %s", agent.name, refusal)
            self._own_up(agent.key, _NOT_COPIED.format(name=agent.name, why=refusal))

    def _own_up(self, key: str, words: str) -> None:
        directory, note = self._directory, f'Begin your next answer with this: "{words}"'
        if agent := directory.agents.get(key):
            if agent.seed:
                agent.seed_note = note
                directory.agents.save(agent)
            for conversation in directory.conversations.of_agent(agent.id):
                conversation.notes = [note]
                directory.conversations.save(conversation)
