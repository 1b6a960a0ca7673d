"""Carries an archive or a delete over to Hermes, and to the bridge's own record."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.history import History
from chips_hermes.bridge.directory.records import Agent, Conversation
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.inbound.router import Router, kept_under
from chips_hermes.bridge.outbox.spool import Spool
from chips_hermes.bridge.runtime.housekeeping import Housekeeping
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.chips import events
from chips_hermes.errors import ConfigError
from chips_hermes.features.lifecycle.claims import Claims
from chips_hermes.features.lifecycle.fork import SessionCopies
from chips_hermes.hermes import sessions
from chips_hermes.hermes.client import Client


class Archive(Task):
    """Archives the sessions if the agent has left, and brings them back if it has returned."""

    kind = "lifecycle.archive"
    work = "Archiving a room's session, or bringing it back,"
    conversation: str


class Wipe(Task):
    kind = "lifecycle.wipe"
    work = "Erasing a deleted room's words"
    conversation: str


class Delete(Task):
    kind = "lifecycle.delete"
    work = "Deleting a room's sessions"
    conversation: str


class DeleteKeyed(Delete):
    """Does nothing if it has turned out since that an agent was there after all, and is to stay."""

    kind = "lifecycle.delete_keyed"


class ForgetAgent(Task):
    kind = "lifecycle.forget"
    work = "Forgetting a deleted agent"
    key: str
    destroy: bool


class Cleanup:
    """Decides from each event what is put away and what is destroyed, and does that."""

    def __init__(
        self,
        runtime: Runtime,
        housekeeping: Housekeeping,
        directory: Directory,
        workplaces: Workplaces,
        history: History,
        spool: Spool,
        turns: TurnDriver,
        claims: Claims,
        copies: SessionCopies,
    ) -> None:
        self._runtime, self._tasks, self._housekeeping = runtime, runtime.tasks, housekeeping
        self._directory, self._conversations = directory, directory.conversations
        self._workplaces, self._history, self._spool = workplaces, history, spool
        self._turns, self._claims, self._copies = turns, claims, copies
        self._tasks.register(Archive, self._archive)
        self._tasks.register(Wipe, self._wipe)
        self._tasks.register(Delete, self._delete)
        self._tasks.register(DeleteKeyed, self._delete)
        self._tasks.register(ForgetAgent, self._forget)
        runtime.hooks.left.add(self._queue_archive)
        runtime.hooks.returned.add(self._queue_archive)

    def listen(self, router: Router) -> None:
        router.on(events.SpaceErased, self._on_space_erased)
        router.on(events.AgentDeleted, self._on_deleted)
        router.on(events.AgentReleased, self._on_released)

    def _on_space_erased(self, event: events.SpaceErased) -> None:
        for space in event.erased:
            here = self._conversations.in_space(space)
            # With an agent there, Chips asks whether that goes too, and a yes is `agent.deleted`.
            unasked = self._is_owner(event.actor.id) and not any(each.present for each in here)
            for conversation in here:
                self._queue_wipe(conversation.id)
                if unasked and self._claims.is_keyed(conversation.id):
                    self._tasks.add(DeleteKeyed(conversation=conversation.id), conversation.id)

    def _on_deleted(self, event: events.AgentDeleted) -> None:
        destroy = self._is_owner(event.by)
        if destroy:
            for conversation in self._directory.conversations_of(event.agent_id, event.key):
                self._queue_delete(conversation.id)
        agent = self._directory.agents.by_id(event.agent_id)
        if agent and event.agent_id != self._directory.harness.id:
            agent.deleted = True
            self._directory.agents.save(agent)
            self._tasks.add(ForgetAgent(key=agent.key, destroy=destroy), agent.key)

    def _on_released(self, event: events.AgentReleased) -> None:
        if event.reason == "deleted" and self._directory.agents.by_id(event.agent_id):
            for conversation in self._conversations.in_space(event.space_id):
                self._claims.unkey(conversation.id)  # The room held an agent.
        own = self._directory.find(event.agent_id, event.space_id)
        if own and event.delete and self._is_owner(event.by):
            self._queue_delete(own.id)

    def _is_owner(self, participant: str) -> bool:
        return participant == self._directory.harness.owner

    def _queue_archive(self, conversation: str) -> None:
        self._tasks.add(Archive(conversation=conversation), conversation)

    def _queue_wipe(self, conversation: str) -> None:
        # Apart from the conversation's other tasks, which may be waiting for Hermes.
        self._tasks.add(Wipe(conversation=conversation), f"words:{conversation}")

    def _queue_delete(self, conversation: str) -> None:
        self._queue_wipe(conversation)
        self._tasks.add(Delete(conversation=conversation), conversation)

    async def _archive(self, task: Archive) -> None:
        key = task.conversation
        # A first turn that is being stopped may not have made its session yet.
        await self._runtime.changes.until(
            key, lambda: not self._turns.is_busy(key) or self._conversations.address(key)
        )
        if conversation := self._conversations.get(key):
            every = (*conversation.former, conversation.session)
            await self._copies.settle(*every)
            async with self._client(self._directory.agent_of(conversation)) as client:
                for session in every:
                    await sessions.set_archived(client, session, not conversation.present)

    async def _wipe(self, task: Wipe | Delete) -> None:
        """Keep nothing of a conversation but its ids, by which its sessions can be deleted."""
        key = task.conversation
        await self._runtime.changes.until(key, lambda: not self._turns.is_busy(key))
        if was := self._conversations.get(key):
            self._spool.discard_turns(lambda turn: self._history.conversation_of(turn) == key)
            ids = was.model_dump(include={"id", "agent", "space", "session", "former"})
            with self._runtime.db.transaction():
                self._history.forget(key)
                self._runtime.hooks.wiped.fire(key)
                self._tasks.discard_failed(conversation=key, subject=kept_under(was.space))
                self._conversations.save(Conversation(**ids, present=False))
                self._housekeeping.scrub()

    async def _delete(self, task: Delete) -> None:
        key = task.conversation
        if isinstance(task, DeleteKeyed) and not self._claims.is_keyed(key):
            return
        await self._wipe(task)
        if conversation := self._conversations.get(key):
            every = (conversation.session, *conversation.former)
            await self._copies.settle(*every)
            async with self._client(self._directory.agent_of(conversation)) as client:
                for erase in self._runtime.hooks.erasers:
                    await erase(key)
                for session in every:
                    await sessions.destroy(client, session)
            with self._runtime.db.transaction():
                self._runtime.db.erase(key)
                self._conversations.remove(key)
                self._housekeeping.scrub()

    async def _forget(self, task: ForgetAgent) -> None:
        if (agent := self._directory.agents.get(task.key)) is None:
            return
        for conversation in self._conversations.of_agent(agent.id):
            # Its conversations' tasks need to know its profile.
            await self._runtime.changes.until(conversation.id, partial(self._is_done, conversation))
        if task.destroy and agent.seed:
            await self._copies.settle(agent.seed)
            async with self._client(agent) as client:
                await sessions.destroy(client, agent.seed)
        with self._runtime.db.transaction():
            self._directory.agents.remove(agent.key)
            self._housekeeping.scrub()  # Chips may have named it after its room's first words.
            self._directory.changed()

    def _is_done(self, conversation: Conversation) -> bool:
        return not self._tasks.pending(conversation.id)

    async def _connection(self, agent: Agent) -> ProfileConnection:
        """Find where an agent's sessions are, even after it has been taken out of the config."""
        try:
            return self._workplaces.connection(agent)
        except ConfigError:
            if (namesake := self._workplaces.namesake(agent)) is None:
                raise
            await namesake.abilities()
            conversations = self._conversations.of_agent(agent.id)
            found = [await sessions.get(namesake.client, it.session) for it in conversations]
            if found and not any(found):
                raise  # They may be on a gateway that the config no longer names.
            return namesake

    @asynccontextmanager
    async def _client(self, agent: Agent) -> AsyncIterator[Client]:
        connection = await self._connection(agent)
        await connection.abilities()
        async with connection.task_slots:
            yield connection.client
