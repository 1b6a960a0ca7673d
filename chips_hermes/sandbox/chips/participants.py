"""Who takes part: people, harnesses, and the agents that harnesses speak as."""

from __future__ import annotations

import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Literal, TypeAlias

from . import placement, settings
from .policy import Policy
from .wire import Json, Refused, new_id

if TYPE_CHECKING:
    from .room import Room
    from .session import Session
    from .setting import Setting
    from .workspace import Workspace

LIVES_IN_CHIPS = ("agents", "new_spaces", "forks", "new_agents", "follows_rooms", "restarts")
MANAGED_FROM_CHIPS = (
    "context_files",
    "models",
    "heartbeats",
    "context_windows",
    "jobs",
    "autonomy",
)
CAPABILITIES = LIVES_IN_CHIPS + MANAGED_FROM_CHIPS
ALL_BUT_THE_DIAL = tuple(each for each in CAPABILITIES if each != "autonomy")

Role = Literal["owner", "admin", "member", "guest"]


@dataclass(eq=False)
class Person:
    name: str
    role: Role
    time_zone: str | None = None
    id: str = field(default_factory=lambda: new_id("usr"))
    removed: bool = False
    kind = "person"
    harness = None

    @property
    def actor(self) -> Json:
        return {"kind": "person", "id": self.id}

    def must_administer(self, doing: str) -> None:
        if self.role not in ("owner", "admin"):
            raise Refused("forbidden", f"Only an owner or an admin may {doing}.")


class Harness:
    """Something that joined. Each link or code that is redeemed makes a new one."""

    kind = "harness"
    home: Room

    def __init__(self, workspace: Workspace, name: str, capabilities: Iterable[str]) -> None:
        self.id = new_id("hrn")
        self.name = name
        self.harness = self
        self.owner = workspace.owner
        self.capabilities = list(capabilities)
        self.token = "chips_at_" + secrets.token_urlsafe(32)
        self.token_id = new_id("tok")
        self.revoked = False
        self.bystander = False  # Somebody else's, which a test plays.
        self.agents: dict[str, Agent] = {}  # By the harness's own key.
        self.deleted_keys: set[str] = set()
        self.keyed_rooms: dict[str, Room] = {}
        self.asked_rooms: dict[str, Room] = {}
        self.policy = Policy()
        self.own_rules: list[Json] = []  # Each copy that it sent.
        self.sessions: list[Session] = []
        self.hellos: list[Json] = []
        self.statuses: list[Json] = []
        self.status: Json | None = None  # Forgotten when its last socket closes.
        self.shared_files = settings.SharedFiles(workspace, self)
        self.jobs = settings.Jobs(workspace, self)
        # By the last segment of its route.
        self.settings: dict[str, Setting] = {"context": self.shared_files, "jobs": self.jobs}

    def __repr__(self) -> str:
        return f"<Harness {self.name} {self.id}>"

    @property
    def actor(self) -> Json:
        return {"kind": "harness", "id": self.id}

    @property
    def connected(self) -> bool:
        return any(session.live for session in self.sessions)

    @property
    def main(self) -> Agent:
        """Its Main agent, or its default one until it names a Main."""
        return next((a for a in self.agents.values() if a.lead), None) or self.agents[self.id]

    def must_have(self, capability: str) -> None:
        if capability not in self.capabilities:
            raise Refused("forbidden", f"{self.name} was not granted {capability}.")

    def offer(self, extension: str, frame: Json) -> int:
        """Send a frame, now or never, to each socket that accepts it. How many did."""
        hearing = [s for s in self.sessions if extension in s.accepts]
        for session in hearing:
            session.send(frame)
        return len(hearing)


class Agent:
    """An agent, and what a person can do to one. `by` is the owner unless given."""

    kind = "agent"

    def __init__(self, workspace: Workspace, harness: Harness, key: str, name: str) -> None:
        self._workspace = workspace
        self.id = new_id("agt")
        self.harness = harness
        self.key = key
        self.name = name
        self.named_by: Person | None = None
        self.lead = False
        self.state = "active"
        self.room: Room | None = None
        self.last_room: Room | None = None
        self.released_from: Room | None = None  # Where an unarchive takes it back to.
        self.forked_from: Agent | None = None
        self.held: list[Json] = []  # What it said while in no room.
        self.deleted_at: float | None = None
        self.context_files = settings.ContextFiles(workspace, self)
        self.model = settings.Model(workspace, self)
        self.heartbeat = settings.Heartbeat(workspace, self)
        self.context_window = settings.ContextWindow(workspace, self)
        self.settings: dict[str, Setting] = {
            "context": self.context_files,
            "model": self.model,
            "heartbeat": self.heartbeat,
            "context-window": self.context_window,
        }

    def __repr__(self) -> str:
        return f"<Agent {self.name} {self.id}>"

    @property
    def actor(self) -> Json:
        return {"kind": "agent", "id": self.id, "harness_id": self.harness.id}

    def rename(self, name: str, by: Person | None = None) -> None:
        """From here on its harness cannot rename it."""
        self.named_by = by or self._workspace.owner
        self.name = self._workspace.names.take(name, self)
        self._workspace.append(
            "agent.updated", actor=self.named_by, agent_id=self.id, name=self.name
        )

    def move_to(self, room: Room, by: Person | None = None) -> None:
        placement.move(self, room, self._keeper(by, "move"))

    def archive(self, by: Person | None = None) -> None:
        placement.set_agent_state(self._workspace, self, "archived", self._keeper(by, "archive"))

    def unarchive(self, by: Person | None = None) -> None:
        placement.set_agent_state(self._workspace, self, "active", self._keeper(by, "unarchive"))

    def delete(self, by: Person | None = None) -> None:
        placement.delete_agent(self._workspace, self, self._keeper(by, "delete"))

    def _keeper(self, by: Person | None, verb: str) -> Person:
        person = by or self._workspace.owner
        person.must_administer(f"{verb} an agent")
        if self.lead:
            raise Refused("invalid_event", f"Nobody may {verb} the Main agent.")
        return person

    def manifest(self) -> Json:
        """As `hello` lists it."""
        return {
            "agent_id": self.id,
            "key": self.key,
            "name": self.name,
            "lead": self.lead,
            "state": self.state,
            "spaces": [self.room.id] if self.room else [],
            "room": self.room and self.room.id,
            "held": len(self.held),
        }

    def view(self) -> Json:
        """As the HTTP routes list it."""
        return self.manifest() | {
            "harness_id": self.harness.id,
            "released_from": self.released_from and self.released_from.id,
            "forked_from": self.forked_from and self.forked_from.id,
            "name_by": self.named_by and self.named_by.id,
        }


Member: TypeAlias = Person | Agent | Harness
