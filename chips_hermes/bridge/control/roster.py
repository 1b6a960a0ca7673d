"""Lists the running bridge's agents, with how each one's Hermes is."""

from chips_hermes.base.status import REMOVED, AgentStatus, Kind
from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.profiles import Profiles
from chips_hermes.bridge.directory.records import Agent
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.errors import ConfigError
from chips_hermes.store.table import BadRecord


class Roster:
    """Matches the agents that Chips has to the config's, and to their profiles."""

    def __init__(self, config: RuntimeConfig, directory: Directory, profiles: Profiles) -> None:
        self._config, self._directory, self._profiles = config, directory, profiles
        self._workplaces = Workplaces(config, directory, profiles)

    def configured(self) -> list[AgentStatus]:
        """List the config's agents, Main first, whether or not Chips has them yet."""
        return [
            _status(agent.name, self._profiles.connection(agent.profile))
            for agent in self._config.agents
        ]

    def everyone(self) -> list[AgentStatus]:
        """List the config's agents, and then each other that Chips has."""
        keys = (agent.key for agent in self._config.agents)
        configured = dict(zip(keys, self.configured(), strict=True))
        for key, entry in configured.items():
            entry.config_key = key
        others = []
        for agent in self._directory.agents.all().values():
            if agent.id is None or agent.deleted:
                continue
            status = None if agent.is_copy else configured.get(agent.origin or "")
            if status is None or status.id:
                status = self._other(agent)
                others.append(status)
            status.id, status.name_in_chips = agent.id, agent.name
            status.folder = str(self._workplaces.known_folder(agent) or "")
        return [*configured.values(), *others]

    def connection_in(self, conversation: str) -> ProfileConnection | None:
        try:
            return self._workplaces.connection_in(conversation)
        except (ConfigError, BadRecord):
            return None

    def _other(self, agent: Agent) -> AgentStatus:
        try:
            status = _status(agent.name, self._workplaces.connection(agent))
        except ConfigError as error:
            status = AgentStatus(agent.name, agent.profile or "", "", REMOVED, str(error))
        status.kind = Kind.of(is_fork=agent.is_copy, in_config=bool(agent.origin))
        status.config_key = agent.origin or ""
        return status


def _status(name: str, connection: ProfileConnection) -> AgentStatus:
    health, profile = connection.health, connection.profile
    reason = f"{health.reason} {health.fix}".strip()
    return AgentStatus(name, profile.name, profile.url, health.state, reason)
