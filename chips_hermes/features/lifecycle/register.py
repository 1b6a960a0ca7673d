"""Gives Chips the agent that a person asked for: a new one, or a copy."""

import logging

from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.chips import api, events
from chips_hermes.errors import ConfigError
from chips_hermes.features.lifecycle.cleanup import ForgetAgent
from chips_hermes.features.lifecycle.fork import SessionCopies

log = logging.getLogger(__name__)

_ASK_STANDS = 60  # How long a room waits for an agent that it asked for.


class MakeAgent(Task):
    kind = "lifecycle.make_agent"
    work = "Making a new agent"
    ask: str
    space: str
    name: str
    at: float


class RegisterCopy(Task):
    kind = "lifecycle.register_copy"
    work = "Giving Chips a copy of an agent"
    key: str
    space: str
    original: str
    at: float


class NewAgents:
    """Answers Chips's asks for an agent, for as long as their rooms wait."""

    def __init__(
        self, runtime: Runtime, chips: ChipsLink, directory: Directory, copies: SessionCopies
    ) -> None:
        self._runtime, self._chips, self._directory, self._copies = (
            runtime,
            chips,
            directory,
            copies,
        )
        runtime.tasks.register(MakeAgent, self._make_agent)
        runtime.tasks.register(RegisterCopy, self._register_copy)

    def listen(self, router: Router) -> None:
        router.on(events.AgentAsked, self._on_agent_asked)
        router.on(events.ForkAsked, self._on_fork)

    def _on_agent_asked(self, ask: events.AgentAsked) -> None:
        if ask.harness_id == self._directory.harness.id:
            at = self._chips.time_of(ask)
            task = MakeAgent(ask=ask.id, space=ask.space_id, name=ask.name, at=at)
            self._runtime.tasks.add(task, ask.id)

    def _on_fork(self, ask: events.ForkAsked) -> None:
        agents, key, at = self._directory.agents, f"copy:{ask.id}", self._chips.time_of(ask)
        if (original := agents.by_id(ask.agent_id)) and key not in agents and self._stands(at):
            try:
                self._copies.begin(original, key)
            except ConfigError as error:
                log.warning("A copy was not made. %s", error)
            else:
                task = RegisterCopy(key=key, space=ask.space_id, original=ask.agent_id, at=at)
                self._runtime.tasks.add(task, ask.id)

    def _stands(self, asked_at: float) -> bool:
        if self._runtime.clock.now() - asked_at < _ASK_STANDS:
            return True
        log.warning("An agent was not made in the minute that its room waits. Ask for it again.")
        return False

    async def _make_agent(self, task: MakeAgent) -> None:
        key = f"made:{task.ask}"
        if key not in self._directory.agents and self._stands(task.at):
            await self._register(key=key, name=task.name, made_for=task.ask, space_id=task.space)

    async def _register_copy(self, task: RegisterCopy) -> None:
        if (copy := self._directory.agents.get(task.key)) is None or copy.id:
            return
        try:
            if self._stands(task.at):
                await self._register(
                    key=copy.key, name=copy.name, forked_from=task.original, space_id=task.space
                )
                return
            # An earlier try may have arrived, and only its answer been lost.
            known = await self._chips.api.agents(self._directory.harness.id)
            if any(listed.key == copy.key for listed in known):
                return
        except api.Refused as refusal:
            log.warning("Chips did not take a copy of %s: %s", copy.name, refusal)
        # Nobody could ever reach its session, or delete it.
        self._runtime.tasks.add(ForgetAgent(key=copy.key, destroy=True), copy.key)

    async def _register(self, **agent: object) -> None:
        listed = await self._chips.api.register(self._directory.harness.id, **agent)
        with self._runtime.db.transaction():
            self._directory.learn(listed)
