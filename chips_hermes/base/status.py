"""The named states of a connection, and the file in which a running bridge reports them.

`status`, `doctor`, `keep` and the trouble line in Chips share these names. This module
imports only the standard library, so that `status` starts quickly.
"""

import json
from dataclasses import asdict, dataclass, field
from enum import StrEnum
from pathlib import Path

from chips_hermes.base.paths import write_private

_SAVED = ("name", "profile", "url", "state", "reason")


class State(StrEnum):
    STARTING = "starting"
    OK = "ok"
    UNREACHABLE = "unreachable"  # Passes by itself; the bridge keeps trying.
    DEGRADED = "degraded"  # Answers, but says that it is not ready.
    BAD_KEY = "bad_key"  # Lasts until a person acts, as do the next two.
    NOT_SERVED = "not_served"
    BROKEN = "broken"


REMOVED = "removed"  # An agent's state, once it has left the config while Chips still has it.


class Kind(StrEnum):
    """Where an agent comes from."""

    CONFIGURED = "configured"
    MADE = "made"  # In Chips.
    FORK = "fork"

    @classmethod
    def of(cls, *, is_fork: bool, in_config: bool) -> "Kind":
        if is_fork:
            return cls.FORK
        return cls.CONFIGURED if in_config else cls.MADE


@dataclass
class AgentStatus:
    name: str
    profile: str
    url: str
    state: str = State.STARTING
    reason: str = ""
    id: str | None = None  # In Chips.
    name_in_chips: str = ""
    kind: str = Kind.CONFIGURED
    config_key: str = ""  # Of the entry in the config that it is, or is a fork of.
    folder: str = ""  # Empty while none has been chosen, or no running bridge can say.


@dataclass
class Status:
    """`state` and `reason` are about Chips, or about what keeps the bridge from running."""

    pid: int
    started: float
    version: str
    state: str = State.STARTING
    reason: str = ""
    chips_url: str = ""
    agents: list[AgentStatus] = field(default_factory=list)

    def write(self, path: Path) -> None:
        """Save it, with no field that an earlier release's command could not read."""
        agents = [{name: getattr(agent, name) for name in _SAVED} for agent in self.agents]
        write_private(path, json.dumps(asdict(self) | {"agents": agents}))

    @classmethod
    def read(cls, path: Path) -> "Status | None":
        """The last report. It outlives a bridge that was killed, so check the lock too."""
        try:
            fields = json.loads(path.read_bytes())
            return cls(**fields | {"agents": [AgentStatus(**each) for each in fields["agents"]]})
        except (OSError, ValueError, TypeError, KeyError):
            return None
