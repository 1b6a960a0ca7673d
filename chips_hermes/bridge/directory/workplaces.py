"""What each agent works with: its profile, its folder and its model."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from chips_hermes.base import names
from chips_hermes.base.display import quoted
from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.profiles import Profiles
from chips_hermes.bridge.directory.records import Agent, Conversation
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.errors import ConfigError
from chips_hermes.hermes.profile import Profile


@dataclass(frozen=True)
class AgentContext:
    """What an agent works with in one conversation."""

    connection: ProfileConnection
    folder: Path
    model: str | None


class Workplaces:
    """Matches agents to the config as it is now.

    Each method raises ConfigError for an agent that the config no longer covers.
    """

    def __init__(self, config: RuntimeConfig, directory: Directory, profiles: Profiles) -> None:
        self._config, self._directory, self._profiles = config, directory, profiles

    def context(self, conversation_id: str) -> AgentContext:
        conversation = self._directory.conversations[conversation_id]
        agent = self._directory.agent_of(conversation)
        connection = self._connection_of(conversation, agent)
        folder = Path(conversation.folder) if conversation.folder else self.folder(agent)
        usual = None if conversation.profile else self.model(agent)
        return AgentContext(connection, folder, conversation.model or usual)

    def connection_in(self, conversation_id: str) -> ProfileConnection:
        conversation = self._directory.conversations[conversation_id]
        return self._connection_of(conversation, self._directory.agent_of(conversation))

    def connection_to(self, profile: str) -> ProfileConnection:
        """Find a profile by its name, among those that the bridge's agents have."""
        known = {each.name: each for each in reversed(self._config.profiles)}
        if profile not in known:
            raise ConfigError(
                f"No agent of this bridge has the profile {quoted(profile)}.",
                f"Use one of: {', '.join(sorted(known))}. Or add one: chips-hermes agents add",
            )
        return self._profiles.connection(known[profile])

    def _connection_of(self, conversation: Conversation, agent: Agent) -> ProfileConnection:
        named = conversation.profile
        return self.connection_to(named) if named else self.connection(agent)

    def connection(self, agent: Agent) -> ProfileConnection:
        return self._profiles.connection(self._profile(agent))

    def namesake(self, agent: Agent) -> ProfileConnection | None:
        """Find a profile with the name of an agent's, which may be on another gateway."""
        return self._profiles.find(agent.profile or "", "")

    def model(self, agent: Agent) -> str | None:
        """Name the model that an agent has unless a person picks another in Chips."""
        configured = self._config.model_for(agent.origin)
        inherited = agent.model
        return inherited.name if inherited and inherited.in_place_of == configured else configured

    def folder(self, agent: Agent) -> Path:
        """Give an agent's folder. If it has none yet, one is chosen and stored."""
        return self.known_folder(agent) or self._config.folders / self._choose_folder(agent)

    def known_folder(self, agent: Agent) -> Path | None:
        configured = self._config.agent(agent.origin)
        named = configured.folder if configured else self._config.shared_folder
        return named or (self._config.folders / agent.folder if agent.folder else None)

    def _profile(self, agent: Agent) -> Profile:
        config = self._config
        if inherited := config.inherited_profiles.get(agent.id or ""):
            return inherited
        if configured := config.agent(agent.origin):
            return configured.profile
        if agent.origin is None and agent.profile is None:
            return config.main.profile
        for profile in config.profiles:
            if profile.name == agent.profile and (agent.is_copy or agent.origin is None):
                return profile
        if agent.origin is None:
            raise ConfigError(
                f'{agent.name} is on the Hermes profile "{agent.profile}", which the bridge no '
                "longer reaches.",
                'Take "profiles" out of "disable" in the config, if it is there. Otherwise name '
                "the Hermes that has that profile again, or delete the agent in Chips.",
            )
        raise ConfigError(
            f"{agent.name} is no longer in the bridge's config.",
            "Add it to the config again, or delete the agent in Chips.",
        )

    def _choose_folder(self, agent: Agent) -> str:
        taken = self._directory.agents.values_of("folder")
        configured = self._config.agent(agent.origin)
        if configured is None:  # Never a configured agent's folder, nor one that was left behind.
            taken += [names.safe(other.name) for other in self._config.agents]
            with suppress(OSError):
                taken += [path.name for path in self._config.folders.iterdir()]
        folded = {name.casefold() for name in taken}
        wanted = names.safe(configured.name if configured else agent.name, "agent")
        agent.folder = next(n for n in names.numbered(wanted, "") if n.casefold() not in folded)
        self._directory.agents.save(agent)
        return agent.folder
