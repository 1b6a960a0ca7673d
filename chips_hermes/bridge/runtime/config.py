"""All that a bridge needs in order to run, once the config is read and Chips is joined."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from chips_hermes.base.paths import Paths
from chips_hermes.chips.credentials import Credentials
from chips_hermes.errors import ConfigError
from chips_hermes.hermes.profile import Profile

_PATIENCE = 600.0


@dataclass(frozen=True)
class ConfiguredAgent:
    key: str  # Its key in Chips: hermes:<profile>:<name>.
    name: str
    profile: Profile
    folder: Path | None  # Its own `folder`, else the shared one; None for one under `folders`.
    model: str | None
    runs_at_once: int | None = None  # For its gateway.


@dataclass(frozen=True)
class Inheritance:
    """What the Node bridge knew. A state that has none of its own takes it over, once."""

    since: int | None
    sessions: Mapping[str, str] = field(default_factory=dict)  # "<key or id>|<space>": session
    folders: Mapping[str, str] = field(default_factory=dict)  # agent id: folder
    profiles: Mapping[str, str] = field(default_factory=dict)  # a copy's id: its original's key
    made: Mapping[str, Profile] = field(default_factory=dict)  # agent id: a profile of its own
    models: Mapping[str, str] = field(default_factory=dict)  # agent key or id: the model picked


@dataclass
class RuntimeConfig:
    """The config, with every profile and key worked out. `agents` can change while it runs."""

    paths: Paths
    credentials: Credentials
    agents: tuple[ConfiguredAgent, ...]  # The first is Main.
    folders: Path
    shared_folder: Path | None
    allow: frozenset[str]
    manage_gateway: bool
    hermes_home: Path
    inheritance: Inheritance | None = None
    disable: frozenset[str] = frozenset()
    approvers: frozenset[str] = frozenset({"owner"})
    fold_messages: bool = False
    own_profiles: bool | None = None  # As the config has it: see `makes_profiles`.
    made_profiles: Mapping[str, Profile] = field(default_factory=dict)  # By the bridge, by name.

    @property
    def main(self) -> ConfiguredAgent:
        return self.agents[0]

    @property
    def inherited_profiles(self) -> Mapping[str, Profile]:
        """Give the profiles that the Node bridge made, by their agents' ids."""
        return self.inheritance.made if self.inheritance else {}

    @property
    def makes_profiles(self) -> bool:
        """Say whether a new agent gets its own profile. It does where the Node bridge gave one."""
        return bool(self.inherited_profiles) if self.own_profiles is None else self.own_profiles

    @property
    def profiles(self) -> list[Profile]:
        """List every agent's profile, Main's first."""
        made = [*self.inherited_profiles.values(), *self.made_profiles.values()]
        return [*(agent.profile for agent in self.agents), *made]

    def agent(self, key: str | None) -> ConfiguredAgent | None:
        return next((agent for agent in self.agents if agent.key == key), None)

    def model_for(self, key: str | None) -> str | None:
        """Name a configured agent's model. An agent made in Chips has no key, and Main's model."""
        configured = self.main if key is None else self.agent(key)
        return configured.model if configured else None


def patience() -> float:
    """Say how long a message waits for Hermes, in seconds."""
    given = os.environ.get("CHIPS_HERMES_WAIT", "").strip()
    if given and not re.fullmatch(r"[0-9]{1,8}(\.[0-9]+)?", given):
        raise ConfigError("CHIPS_HERMES_WAIT is not a number.", "Give it in seconds, such as 600.")
    return float(given) if given else _PATIENCE
