"""A room, and what a person can do in one. `by` is the workspace's owner unless given."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from . import message, placement
from .files import RoomFiles
from .message import Message
from .participants import Agent, Harness, Member, Person
from .project import Project
from .referee import Referee
from .registry import AgentAsk
from .waiting import Watched
from .wire import Json, Refused, given, new_id, units

if TYPE_CHECKING:
    from .lanes import Lane
    from .run import Run
    from .workspace import Workspace

T = TypeVar("T")

_LINES = {"message.post", "membership.added", "membership.removed", "space.updated"}


def _composed(typed: str) -> str:
    """Give the message that the apps send for what a person typed."""
    text = typed.strip()
    if text.startswith("/") and not text.startswith("//"):
        word = text.split()[0]
        raise Refused("invalid_event", f"The composer keeps back {word}. Type /{word} to send it.")
    return text.removeprefix("/")


class Room:
    def __init__(self, workspace: Workspace, kind: str, title: str | None, by: Person) -> None:
        self.workspace = workspace
        self.id = new_id("spc")
        self.kind = kind
        self.title = title
        self.state = "open"  # Or "closed", which is archived, or "erased".
        self.members: dict[Member, str] = {}  # Each with their role here.
        self.events: list[Json] = []
        self.messages: list[Message] = []
        self.replies: list[Message] = []  # The messages that no person wrote.
        self.runs: list[Run] = []  # Those of its `lanes` are not among them.
        self.lanes: list[Lane] = []  # The lanes that are worked here.
        self.project = Project(self)
        self.files = RoomFiles()
        self.referee = Referee(self)
        self.watched = Watched()

        self.opened_by: Member = by
        self.titled_by_person = title is not None
        self.moved_by: str | None = None
        self.is_home = False  # Only once its harness says so, with `space.updated`.
        self.asked_of: Harness | None = None
        self.asked_second = False  # Beside another harness, which names and keys the room.
        self.held_name: str | None = None
        self.key: str | None = None
        self.asks: dict[str, AgentAsk] = {}
        self.replaced: dict[str, Agent] = {}
        self.released: list[Agent] = []
        self.closed_with: Agent | None = None
        self.left_at: float | None = None
        self.erased_at = 0
        self.session_refs: set[str] = set()
        self.live_runs: dict[Run, None] = {}
        self.lines: list[Json] = []  # The events that a turn's context is made of.
        self.marks: dict[Member, int] = {}  # The seq that each agent's next context starts after.
        self.last_addressed: dict[Member, list[Member] | None] = {}
        self._runs_read = self._replies_read = 0

    def __repr__(self) -> str:
        return f"<Room {self.title or self.kind} {self.id}>"

    @property
    def agents(self) -> list[Agent]:
        return [member for member in self.members if isinstance(member, Agent)]

    @property
    def agent(self) -> Agent:
        """The room's one agent."""
        (agent,) = self.agents
        return agent

    def say(
        self,
        text: str,
        *,
        by: Member | None = None,
        files: Mapping[str, bytes | str | Path] | None = None,
        transcript: str | None = None,
        to: Sequence[Member] | Literal["all"] | None = None,
        reply_to: Message | None = None,
        age: float = 0,
    ) -> Message:
        """Write in the room. A person's words go through the composer, which keeps back a `/word`.

        `files` maps names to contents. `transcript` makes each a voice note. `age` dates the
        message that many seconds ago. A person who is not in the room yet is added first.
        """
        author = by or self.workspace.owner
        if isinstance(author, Person):
            text = _composed(text)
        if units(text) > 64_000:
            raise Refused("invalid_event", "A message is 64,000 UTF-16 units at most.")
        if isinstance(author, Person) and author not in self.members and self.state != "erased":
            self.add(author)
        if author not in self.members:
            raise Refused("forbidden", f"{author.name} is not in that space.")
        attached = [
            self.workspace.files.attach(name, content, author, transcript)
            for name, content in (files or {}).items()
        ]
        words = given(
            text=text,
            to=to if to is None or to == "all" else [member.id for member in to],
            reply_to=reply_to and reply_to.id,
            age=age,
        )
        return message.post(self, author, words, attached)

    async def turn(
        self,
        text: str,
        *,
        by: Member | None = None,
        files: Mapping[str, bytes | str | Path] | None = None,
        timeout: float | None = None,
    ) -> Run:
        """Say something, and wait until the next run to start has ended."""
        self._runs_read = len(self.runs)
        self.say(text, by=by, files=files)
        run = await self.next_run(timeout)
        return await run.ended(timeout)

    async def next_run(self, timeout: float | None = None) -> Run:
        """Each run once, in the order they started, whether or not it has started yet."""
        await self.until(lambda: len(self.runs) > self._runs_read, timeout, "a run to start")
        self._runs_read += 1
        return self.runs[self._runs_read - 1]

    async def next_reply(self, timeout: float | None = None) -> Message:
        """Each message of an agent or a harness once, in order, on a run or not."""
        await self.until(lambda: len(self.replies) > self._replies_read, timeout, "a reply")
        self._replies_read += 1
        return self.replies[self._replies_read - 1]

    async def until(
        self, look: Callable[[], T | None], timeout: float | None = None, wanted: str = "that"
    ) -> T:
        """The first true value of `look`, asked again after each event in this room."""
        return await self.watched.until(
            look,
            timeout or self.workspace.limits.wait,
            f"{wanted} in {self!r}",
            lambda: self.workspace.describe(self.events),
        )

    async def claimed(self, timeout: float | None = None) -> Agent:
        """The agent that took its harness's place in a room asked for from the +."""
        harness = self.asked_of or self.workspace.newest
        return await self.until(lambda: self.replaced.get(harness.id), timeout, "a claim")

    def add(self, member: Person | Agent, by: Person | None = None) -> None:
        """Add a person, or an agent that is in no room."""
        placement.add(self, member, by or self.workspace.owner)

    def remove(self, member: Member, by: Person | None = None) -> None:
        placement.take_out(self, member, by or self.workspace.owner, "removed")

    def ask_for_agent(
        self, name: str | None = None, *, by: Person | None = None, age: float = 0
    ) -> AgentAsk:
        """Add, then New."""
        harness = self.workspace.newest
        harness.must_have("new_agents")
        name = self.workspace.names.free(name or harness.name)
        return self._ask("agent.asked", harness, None, by, age, harness_id=harness.id, name=name)

    def ask_for_fork(self, agent: Agent, *, by: Person | None = None, age: float = 0) -> AgentAsk:
        """Ask for a copy, in this room, of an agent that is in another. Main is never forked."""
        agent.harness.must_have("forks")
        if agent.lead:
            raise Refused("invalid_event", "The Main agent is not forked.")
        if agent.room in (None, self):
            raise Refused("invalid_event", f"{agent.name} must be in another space to be forked.")
        return self._ask("agent.fork", agent.harness, agent, by, age, agent_id=agent.id)

    def _ask(
        self,
        type_: str,
        harness: Harness,
        original: Agent | None,
        by: Person | None,
        age: float,
        **fields: str,
    ) -> AgentAsk:
        person = by or self.workspace.owner
        person.must_administer("ask for an agent")
        placement.must_take_agents(self)
        event = self.workspace.append(
            type_, actor=person, room=self, age=age, by=person.id, **fields
        )
        ask = AgentAsk(self, harness, event, time.monotonic() - age, original)
        self.asks[original.id if original else event["id"]] = ask
        return ask

    def rename(self, title: str, by: Person | None = None) -> None:
        placement.update_room(self, by or self.workspace.owner, title=title)

    def archive(self, by: Person | None = None) -> None:
        self.closed_with = None
        placement.update_room(self, by or self.workspace.owner, state="closed")

    def unarchive(self, by: Person | None = None) -> None:
        placement.update_room(self, by or self.workspace.owner, state="open")

    def erase(self, by: Person | None = None, *, agent_too: bool = False) -> None:
        """Delete the room; with `agent_too`, its one agent as well."""
        placement.erase(self, by or self.workspace.owner, agent_too)

    def pause_agents(self) -> None:
        """Hold what the agents say to each other, until a person acts here."""
        self.referee.paused = True
        self.workspace.append("exchange.set", actor=self.workspace.owner, room=self, state="paused")

    def carry_on(self) -> None:
        self.workspace.append("exchange.set", actor=self.workspace.owner, room=self, state="going")

    def set_autonomy(self, level: Literal[0, 1, 2, 3]) -> None:
        """Turn the newest harness's dial for this room alone."""
        self.workspace.set_autonomy(self.workspace.newest, self, level)

    def write_rule(self, kind: str, decision: Literal["allow", "ask", "deny"]) -> None:
        self.workspace.write_rule(kind, decision, self.workspace.newest, self)

    def holds(self, harness: Harness) -> bool:
        return any(member.harness is harness for member in self.members)

    def name_of(self, member: Member) -> str:
        return self.held_name if member is self.asked_of and self.held_name else member.name

    def speaker(self, member: Member) -> Json:
        """A sender, as `from` names one."""
        return given(
            participant_id=member.id,
            kind=member.kind,
            display_name=member.name,
            role=self.members.get(member),
            workspace_role=member.role if isinstance(member, Person) else None,
        )

    def acting(self, person: Person) -> Json:
        """The `from` of a steer or of feedback, which Chips sends with no `workspace_role`."""
        if person not in self.members:
            self.add(person)
        speaker = self.speaker(person)
        del speaker["workspace_role"]
        return speaker

    def record(self, event: Json) -> None:
        self.events.append(event)
        if event["type"] in _LINES:
            self.lines.append(event)
        self.watched.changed()
        self.referee.record(event)
