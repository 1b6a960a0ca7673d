"""Tells a room, before its agent's first run there, if that agent has no profile of its own."""

from typing import Any

from chips_hermes.base import redact
from chips_hermes.base.record import Record
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.records import Agent
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.chips import ids
from chips_hermes.store.table import Schema, Table

_SHARES = (
    "I have no Hermes profile of my own, so I share {main}'s memory: what either of us saves "
    "there, the other can read. {why}"
)
_OLDER = "An agent gets one only as it is made, and a fork has its original's."


class Sharing(Record):
    """Why an agent did not get a profile. Its key is the agent's id."""

    why: str


class Told(Record):
    conversation: str


SHARING = Schema("profiles_sharing", Sharing)
TOLD = Schema("profiles_told", Told)


class Notices:
    """Keeps which agents are on Main's profile against the config's wish, and who knows it."""

    def __init__(
        self,
        runtime: Runtime,
        config: RuntimeConfig,
        directory: Directory,
        outbox: Outbox,
        turns: TurnDriver,
    ) -> None:
        self._runtime, self._config, self._directory = runtime, config, directory
        self._outbox, self._turns = outbox, turns
        self._sharing, self._told = Table(runtime.db, SHARING), Table(runtime.db, TOLD)
        runtime.hooks.before_run.append(self._before_run)

    def shares(self, agent: Agent, why: str) -> None:
        """Note why an agent is on Main's profile, and tell any room that it is in."""
        self._sharing.put(agent.id or agent.key, Sharing(why=redact.strike(why)))
        for conversation in self._directory.conversations.of_agent(agent.id):
            if conversation.present:
                self._tell(conversation.id, why)

    def forget(self, agent_id: str) -> None:
        self._sharing.remove(agent_id)

    def not_served(self, agent: Agent, trouble: str) -> None:
        """Tell the agent's room now, unless a turn there is about to fail in the same words."""
        for conversation in self._directory.conversations.of_agent(agent.id):
            if not self._turns.is_busy(conversation.id):
                key = ids.derive("not-served", conversation.id)
                self._outbox.post(conversation.id, key, f"I cannot answer yet. {trouble}")

    async def _before_run(self, conversation: str) -> dict[str, Any]:
        directory, wanted = self._directory, self._config.makes_profiles
        if wanted or self._sharing.keys():
            agent = directory.agent_of(directory.conversations[conversation])
            is_on_mains = agent.origin is None and agent.profile is None
            if is_on_mains and agent.id != directory.harness.id and not agent.lead:
                sharing = self._sharing.get(agent.id or "")
                if sharing or wanted:
                    self._tell(conversation, sharing.why if sharing else _OLDER)
        return {}

    def _tell(self, conversation: str, why: str) -> None:
        if conversation not in self._told:
            words = redact.strike(_SHARES.format(main=self._config.main.name, why=why))
            with self._runtime.db.transaction():
                self._told.put(conversation, Told(conversation=conversation))
                self._outbox.post(conversation, ids.derive("shares", conversation), words)
