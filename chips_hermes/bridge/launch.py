"""All that a bridge needs in order to run, once the config is read and Chips is joined."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from chips_hermes.base.paths import Paths
from chips_hermes.chips.credentials import Credentials
from chips_hermes.hermes.profile import Profile


@dataclass(frozen=True)
class ConfiguredAgent:
    key: str  # Its key in Chips: hermes:<profile>:<name>.
    name: str
    profile: Profile
    folder: Path | None  # Its own `folder`, else the shared one; None for one under `folders`.
    model: str | None


@dataclass(frozen=True)
class Inheritance:
    """What the Node bridge knew. A state that has none of its own takes it over, once."""

    since: int | None
    sessions: Mapping[str, str] = field(default_factory=dict)  # "<key or id>|<space>": session
    folders: Mapping[str, str] = field(default_factory=dict)  # agent id: folder
    profiles: Mapping[str, str] = field(default_factory=dict)  # a copy's id: its original's key
    made: Mapping[str, Profile] = field(default_factory=dict)  # agent id: a profile of its own


@dataclass(frozen=True)
class Launch:
    paths: Paths
    credentials: Credentials
    agents: tuple[ConfiguredAgent, ...]  # The first is Main.
    folders: Path
    shared_folder: Path | None
    allow: frozenset[str]
    manage_gateway: bool
    hermes_home: Path
    inheritance: Inheritance | None = None
