"""The agents that have a page in Chips, as far as their settings depend on them."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from chips_hermes.base.clock import Clock
from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.profiles import Profiles
from chips_hermes.bridge.directory.records import Agent, Conversation
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.errors import BridgeError, ConfigError
from chips_hermes.hermes import plugin

_PLUGIN_KNOWN_FOR = 60.0


@dataclass(frozen=True, slots=True)
class Member:
    id: str
    configured: bool  # Named in the bridge's config, and not made in Chips.
    connection: ProfileConnection
    model: str | None  # From the bridge's config.
    space: str | None


class Members:
    """Holds every member as it was last read, so that a copy costs no search of the state."""

    def __init__(
        self,
        clock: Clock,
        directory: Directory,
        profiles: Profiles,
        workplaces: Workplaces,
        shared_folder: Callable[[], Path | None] = lambda: None,
    ) -> None:
        self._shared_folder = shared_folder
        self._clock, self._directory = clock, directory
        self._profiles, self._workplaces = profiles, workplaces
        self.by_id: dict[str, Member] = {}
        self._plugins: dict[ProfileConnection, tuple[int | None, float, bool]] = {}

    @property
    def harness(self) -> str:
        return self._directory.harness.id

    @property
    def connections(self) -> list[ProfileConnection]:
        """List the profiles in use, Main's first."""
        return self._profiles.in_use()

    def read(self) -> tuple[list[str], set[str]]:
        """Read the agents again. Give the members that changed, and the id of every agent."""
        agents = sorted(self._directory.agents.all().values(), key=lambda agent: not agent.lead)
        before = self.by_id
        with_pages = (agent for agent in agents if agent.id != self.harness)
        self.by_id = {member.id: member for member in map(self._member, with_pages) if member}
        changed = [key for key, member in self.by_id.items() if before.get(key) != member]
        return changed, set(self._directory.agents.values_of("id"))

    def on(self, connection: ProfileConnection) -> list[str]:
        return [member.id for member in self.by_id.values() if member.connection is connection]

    def speaking_in(self, conversation: str, *, or_beside: bool = False) -> Member | None:
        """Find a conversation's member in the state, since a turn can begin before a connection.

        A side conversation has one only with `or_beside`, and if it names no profile or model.
        """
        record = self._directory.conversations[conversation]
        if record.beside and (record.profile or record.model or not or_beside):
            return None
        return self._member(self._directory.agent_of(record))

    def addressed_in(self, conversation: str) -> Member:
        """Find the member that a command is for. Raises BridgeError."""
        self._workplaces.connection_in(conversation)  # Says why, if the config has lost it.
        if (member := self.speaking_in(conversation)) is None:
            raise BridgeError("This agent is not set up in Chips yet.", "Try again in a moment.")
        return member

    def folder(self, member: Member) -> Path | None:
        """Give the folder that it works in, without choosing one for an agent made in Chips."""
        conversation, agent = self.conversation(member), self._directory.agents.by_id(member.id)
        if conversation and conversation.folder:
            return Path(conversation.folder)
        has_one = agent and (member.configured or agent.folder or self._shared_folder())
        return self._workplaces.folder(agent) if agent and has_one else None

    def conversation(self, member: Member) -> Conversation | None:
        """Find the one that it is in, or else the last that it had."""
        return self._directory.find(member.id, member.space) if member.space else None

    def has_plugin(self, connection: ProfileConnection) -> bool:
        pid, until, loaded = self._plugins.get(connection, (None, 0, False))
        now, running = self._clock.monotonic(), connection.health.pid
        if pid != running or now > until:
            loaded = plugin.loaded(connection.profile, running)
            self._plugins[connection] = (running, now + _PLUGIN_KNOWN_FOR, loaded)
        return loaded

    def _member(self, agent: Agent) -> Member | None:
        """Give None for an agent that Chips does not know yet, or that has no Hermes."""
        if agent.id:
            with suppress(ConfigError):
                configured = agent.origin is not None and not agent.is_copy
                connection, model = (
                    self._workplaces.connection(agent),
                    self._workplaces.model(agent),
                )
                return Member(agent.id, configured, connection, model, agent.space)
        return None
