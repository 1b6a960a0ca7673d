"""The workspace: its log, and an index of everything in it."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from . import people, placement, policy, registry
from .files import Files
from .names import Names
from .participants import Harness, Member, Person
from .room import Room
from .waiting import Watched
from .wire import Json, given, new_id, timestamp

if TYPE_CHECKING:
    from .asks import Card, Question
    from .lanes import Lane
    from .message import Message
    from .run import Run

_SYSTEM = {"kind": "system", "id": "system"}
_TAKES = (
    "held_yes",
    "held_start",
    "banners",
    "spend_no_cap",
    "spend_jobs",
    "harness_rules",
    "own_rules",
    "chips_rules",
    "harness_mode",
)


@dataclass
class Limits:
    """Chips's own figures, apart from `wait` and `crossing`. Times are in seconds."""

    wait: float = 30  # The deadline of a wait that names none.
    crossing: float = 1  # How long a harness may take to learn of a person's act.
    ping: float = 20
    silence: float = 60
    frames_behind: int = 1000
    join_poll: int = 3
    change_answer: float = 60
    attachment_bytes: int = 100 * 1024 * 1024
    upload_slot: float = 900
    signed_url: float = 600
    talk_stop: int = 16  # Messages between agents: noted from half of this, warned from this,
    talk_hold: int = 48  # and held from this.
    job_usd: float = 3
    log_page: int = 500
    project_bytes: int = 1024 * 1024 * 1024  # With its history.
    quiet_turn: float = 600  # A run that says nothing for this long stops counting as working.


class Workspace:
    def __init__(self, limits: Limits) -> None:
        self.id = new_id("ws")
        self.url = ""
        self.limits = limits
        self.takes = list(_TAKES)  # What its hello says that this server keeps.
        self.has_git = True
        self.owner = Person("You", "owner")
        self.members: dict[str, Member] = {}
        self.harnesses: list[Harness] = []
        self.names = Names()
        self.autonomy_cap = 2
        self.rules: list[Json] = []  # For every harness.
        self.log: list[Json] = []  # The event with seq N is log[N - 1].
        self.keys: dict[tuple[Harness | None, str], Json] = {}  # A key is its sender's own.
        self.rooms: dict[str, Room] = {}
        self.runs: dict[str, Run] = {}
        self.lanes: dict[str, Lane] = {}
        self.cards: dict[str, Card] = {}
        self.questions: dict[str, Question] = {}
        self.messages: dict[str, Message] = {}
        self.files = Files(self)
        self.sent: list[Json] = []
        self.sent_at: list[float] = []
        self.faults: list[str] = []
        self.crossed: list[str] = []
        self.listeners: list[Callable[[Json], object]] = []
        self.watched = Watched()
        self.open = True
        people.join(self, self.owner)

    @property
    def newest(self) -> Harness:
        """The harness that joined last, which is the one a person's acts are about."""
        for harness in reversed(self.harnesses):
            if not harness.bystander:
                return harness
        raise LookupError("No harness has joined yet: await chips.connected() first.")

    def stamp(
        self,
        type_: str,
        /,
        *,
        actor: Member | None = None,
        room: Room | None = None,
        age: float = 0,
        **fields: Any,
    ) -> Json:
        """Put an event in the log. Nobody hears of it until it is published."""
        id_ = new_id("evt")
        event: Json = {"v": 1, "id": id_, "idempotency_key": id_} | given(**fields)
        event |= {
            "type": type_,
            "ts": timestamp(-age),
            "workspace_id": self.id,
            "actor": actor.actor if actor else _SYSTEM,
            "seq": len(self.log) + 1,
        }
        if room:
            event["space_id"] = room.id
        self.log.append(event)
        self.keys[actor.harness if actor else None, event["idempotency_key"]] = event
        return event

    def publish(self, event: Json) -> Json:
        if run := self.runs.get(event.get("run_id", "")):
            run.record(event)
        for harness in self.harnesses:
            for session in list(harness.sessions):
                session.deliver(event)
        for listener in self.listeners:
            # Later, so that a listener which acts on an event cannot cut into its delivery.
            asyncio.get_running_loop().call_soon(listener, event)
        self.watched.changed()
        if room := self.rooms.get(event.get("space_id", "")):
            room.record(event)
        return event

    def append(self, type_: str, /, **fields: Any) -> Json:
        return self.publish(self.stamp(type_, **fields))

    def received(self, event: Json) -> None:
        self.sent.append(event)
        self.sent_at.append(time.monotonic())
        self.watched.changed()

    def fault(self, sentence: str) -> None:
        self.faults.append(sentence)
        self.watched.changed()

    def undeclared(self, what: str, fields: Iterable[str]) -> None:
        for field in fields:
            self.fault(f"{what} carried `{field}`, which the protocol does not declare.")

    def later(self, seconds: float, act: Callable[[], object]) -> asyncio.TimerHandle:
        """Do something when its time comes, unless the stand-in has been closed by then."""
        return asyncio.get_running_loop().call_later(seconds, lambda: self.open and act())

    def open_room(
        self, kind: str, title: str | None, by: Person, *, by_chips: bool = False, **fields: Any
    ) -> Room:
        room, actor = Room(self, kind, title, by), None if by_chips else by
        self.rooms[room.id] = room
        self.append("space.created", actor=actor, room=room, kind=kind, title=title, **fields)
        placement.put_in(room, by, actor, role="owner")
        return room

    def add_harness(self, name: str, capabilities: Iterable[str]) -> Harness:
        """A harness as joining makes one: at level 1, with a default agent in a direct room."""
        harness = Harness(self, name, capabilities)
        self.members[harness.id] = harness
        self.harnesses.append(harness)
        self.announce_policy(harness, None, self.owner)
        agent = registry.make_agent(self, harness, harness.id, name, None)
        harness.home = self.open_room("direct", None, self.owner)
        placement.put_in(harness.home, agent, self.owner)
        return harness

    def set_autonomy(self, harness: Harness, room: Room | None, level: int) -> None:
        harness.policy.levels[room.id if room else None] = level
        self.announce_policy(harness, room, self.owner)

    def write_rule(
        self, match: str, decision: str, harness: Harness | None, room: Room | None
    ) -> None:
        """Add a rule for a harness, everywhere or in one room, or with none for every harness."""
        rule = policy.written_rule(match, decision, self.owner)
        if harness:
            harness.policy.rules.setdefault(room.id if room else None, []).insert(0, rule)
            self.announce_policy(harness, room, self.owner)
            return
        self.rules.insert(0, rule)
        self.append(
            "policy.workspace_updated",
            actor=self.owner,
            rules=list(self.rules),
            workspace_max_autonomy=self.autonomy_cap,
            changed_by=self.owner.id,
        )

    def announce_policy(
        self,
        harness: Harness,
        room: Room | None,
        by: Person,
        *,
        by_chips: bool = False,
        **changes: Json | None,
    ) -> None:
        """Write a `policy.updated`. Chips writes it itself for the rules that an Always made."""
        if room:  # From now on it has a level of its own, whatever becomes of the harness's.
            harness.policy.levels.setdefault(room.id, harness.policy.level(None))
        self.append(
            "policy.updated",
            actor=None if by_chips else by,
            room=room,
            harness_id=harness.id,
            policy=harness.policy.announcement(room.id if room else None) | changes,
            workspace_max_autonomy=self.autonomy_cap,
            changed_by=by.id,
        )

    def describe(self, events: list[Json]) -> str:
        """What a wait that timed out saw: the last of these events, and what went wrong."""
        lines = [_brief(event) for event in events[-15:]] or ["nothing happened"]
        if not any(harness.connected for harness in self.harnesses):
            lines.append("no harness is connected")
        lines += [f"status: {h.status}" for h in self.harnesses if h.status]
        lines += [f"fault: {fault}" for fault in self.faults[-5:]]
        return "\n".join(f"  {line}" for line in lines)


def _brief(event: Json) -> str:
    telling = ("status", "decision", "outcome", "goal", "text", "verb_phrase", "title", "error")
    said = " ".join(f"{name}={event[name]!r:.200}" for name in telling if name in event)
    return f"{event['seq']} {event['type']} by {event['actor']['kind']} {said}".rstrip()
