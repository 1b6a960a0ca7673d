"""Gives each new agent its profile, and deletes that once the owner has deleted all who used it."""

import asyncio
import logging
from contextlib import suppress
from pathlib import Path

from chips_hermes.base.status import State
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.records import Agent
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.chips import events
from chips_hermes.errors import BridgeError, HermesError
from chips_hermes.features.profiles.notices import Notices
from chips_hermes.features.profiles.serving import OwnProfile, Serving
from chips_hermes.hermes import made_profiles, plugin
from chips_hermes.hermes.runs import Abilities

log = logging.getLogger(__name__)

MOST = 100  # Each has a copy of the skills, and is checked twice a minute.
_ELSEWHERE = "The bridge can make one only where Hermes's files are on its own machine."
_NO_OTHERS = "Main's gateway is that of a named profile, and such a gateway serves no other."
_TOO_MANY = f"The bridge makes at most {MOST}. Delete some agents, and then make a new one."
_TURNED_OFF = 'Hermes would not serve mine, and "ownProfiles" is now off.'


class MakeProfile(Task):
    kind = "profiles.make"
    work = "Making an agent's Hermes profile"
    name: str


class DeleteProfile(Task):
    kind = "profiles.delete"
    work = "Deleting an agent's Hermes profile"
    home: str


class Lifetime:
    """Decides which profile each new agent gets, and carries that out in stored tasks."""

    def __init__(
        self,
        runtime: Runtime,
        config: RuntimeConfig,
        directory: Directory,
        serving: Serving,
        notices: Notices,
    ) -> None:
        self._runtime, self._config, self._directory = runtime, config, directory
        self._serving, self._records, self._notices = serving, serving.records, notices
        directory.on_first_sight.append(self._place)
        runtime.tasks.register(MakeProfile, self._make)
        runtime.tasks.register(DeleteProfile, self._delete)
        runtime.hooks.holds.append(self._holds)
        runtime.hooks.agents_changed.add(self._let_go_of_unused)
        runtime.hooks.health_changed.add(self._give_up_unwanted)
        runtime.hooks.reconfigured.add(self._give_up_unwanted)

    def listen(self, router: Router) -> None:
        router.on(events.AgentDeleted, self._on_deleted)

    def _place(self, agent: Agent, is_new: bool) -> None:
        """Put an agent on a profile of its own: a new one, or the one that a lost state knew of."""
        main = self._config.main.profile
        root, source, agent_id = main.gateway_home, main.home, agent.id or ""
        if root and not is_new:
            for home in made_profiles.in_home(root, agent_id)[:1]:
                record = OwnProfile(name=home.name, root=str(root), made=True, used=True)
                self._put_on(agent, record)
        if not (is_new and self._config.makes_profiles):
            return
        if root is None or source is None:
            self._notices.shares(agent, _ELSEWHERE)
        elif root.parent.name == "profiles":
            self._notices.shares(agent, _NO_OTHERS)
        elif len(self._records.keys()) >= MOST:
            self._notices.shares(agent, _TOO_MANY)
        else:
            name = made_profiles.name_for(agent_id, agent.name)
            self._put_on(agent, OwnProfile(name=name, root=str(root), source=str(source)))
            self._runtime.tasks.add(MakeProfile(name=name), name)

    def _put_on(self, agent: Agent, record: OwnProfile) -> None:
        agent.profile = record.name
        self._records.put(record.name, record)
        self._serving.follow()

    def _holds(self, conversation: str) -> bool:
        """Have a turn wait until it is known which profile it runs on."""
        if not self._serving.unmade:
            return False
        address = self._directory.conversations.address(conversation)
        agent = self._directory.agents.by_id(address.agent) if address else None
        return agent is not None and agent.profile in self._serving.unmade

    async def _make(self, task: MakeProfile) -> None:
        if (record := self._records.get(task.name)) is None:
            return
        with self._runtime.failures.attempt(task.work) as attempt:
            await self._build(record)
        if task.name not in self._records:
            return
        if attempt.error:
            log.warning("The profile %s was not made. %s", task.name, attempt.error)
            why = f"Making one failed. {attempt.error} A new agent then gets one."
            self._move_to_mains(record, why)
            return
        with self._records.changing(task.name) as record:
            record.made = True
        self._settled(task.name, self._agents_on(task.name))
        if connection := self._serving.connection(task.name):
            await connection.check()
            if (found := connection.health).state is State.NOT_SERVED:
                for agent in self._agents_on(task.name):
                    self._notices.not_served(agent, f"{found.reason} {found.fix}")

    async def _build(self, record: OwnProfile) -> None:
        from chips_hermes.hermes.setup import clone

        root = Path(record.root)
        # A gateway that loads no history loads only its own home's plugins, for every profile.
        with_plugin = (plugin.folder(root) / plugin.MANIFEST).exists()
        if not with_plugin:
            main = self._serving.mains_connection()
            with suppress(HermesError):
                await main.abilities()
            with_plugin = Abilities.of(main.health.features).remembers
        source = Path(record.source)
        await asyncio.to_thread(clone.make, source, record.home, with_plugin=with_plugin)

    def _give_up_unwanted(self) -> None:
        """Let agents answer that waited for Hermes to serve them, once `ownProfiles` is off."""
        if self._config.made_profiles and not self._config.makes_profiles:
            for name in list(self._config.made_profiles):
                record, connection = self._records.get(name), self._serving.connection(name)
                is_refused = connection and connection.health.state is State.NOT_SERVED
                if record and record.made and not record.used and is_refused:
                    self._move_to_mains(record, _TURNED_OFF)

    def _move_to_mains(self, record: OwnProfile, why: str) -> None:
        agents = self._agents_on(record.name)
        with self._runtime.db.transaction():
            for agent in agents:
                agent.profile = None
                self._directory.agents.save(agent)
                self._notices.shares(agent, why)
            self._forget(record, delete=record.made)
        self._settled(record.name, agents)

    def _settled(self, name: str, agents: list[Agent]) -> None:
        self._serving.follow()
        self._directory.changed()
        self._runtime.changes.notify(name)
        for agent in agents:
            for conversation in self._directory.conversations.of_agent(agent.id):
                self._runtime.changes.notify(conversation.id)

    def _on_deleted(self, event: events.AgentDeleted) -> None:
        self._notices.forget(event.agent_id)
        agent = self._directory.agents.by_id(event.agent_id)
        if agent and agent.profile and agent.profile in self._records:
            with self._records.changing(agent.profile) as record:
                if event.by == self._directory.harness.owner:
                    record.owner_deleted = True
                else:
                    record.spared = True

    def _let_go_of_unused(self) -> None:
        """Forget each profile whose agents are all gone, which they are once their sessions are."""
        if not self._config.made_profiles:
            return
        for record in self._records.all().values():
            if (record.owner_deleted or record.spared) and not self._agents_on(record.name):
                in_config = any(it.profile.name == record.name for it in self._config.agents)
                self._forget(record, delete=not (record.spared or in_config))
                self._serving.follow()
                self._runtime.changes.notify(record.name)

    def _forget(self, record: OwnProfile, *, delete: bool) -> None:
        self._records.remove(record.name)
        if delete:
            self._runtime.tasks.add(DeleteProfile(home=str(record.home)), record.name)
        elif record.made:
            log.info("No agent is on the profile %s any more. It is left in Hermes.", record.name)

    async def _delete(self, task: DeleteProfile) -> None:
        from chips_hermes.hermes.setup import clone

        try:
            await clone.delete(Path(task.home))
        except HermesError as error:  # Only a person can mend it, so `status` is to show it.
            raise BridgeError(error.cause, error.fix) from None

    def _agents_on(self, name: str) -> list[Agent]:
        return self._directory.agents.where("profile", name)
