"""The stand-in itself: its port, and the person's side of the workspace."""

from __future__ import annotations

import asyncio
import re
import socket
from collections.abc import Callable, Iterable
from typing import Literal, Self, TypeVar

from aiohttp import web

from . import grade, modes, people, placement
from .conformance import Kit, Report
from .joining import Join, Joining
from .others import Others
from .participants import CAPABILITIES, Agent, Harness, Person, Role
from .room import Room
from .routes import Routes
from .trouble import Trouble
from .wire import Json, Refused, given, timestamp
from .workspace import Limits, Workspace

T = TypeVar("T")


class Chips:
    def __init__(self, limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self.workspace = Workspace(self.limits)
        self.trouble = Trouble(self.workspace)
        self.others = Others(self.workspace)
        self.owner = self.workspace.owner
        self.takes = self.workspace.takes
        self.log = self.workspace.log
        self.sent = self.workspace.sent
        self.sent_at = self.workspace.sent_at
        self.crossed = self.workspace.crossed
        self.harnesses = self.workspace.harnesses
        self._joins = Joining(self.workspace)
        self._joins_read = 0
        self._routes = Routes(self.workspace, self._joins, self.trouble)
        self.requests = self._routes.requests
        self._server: asyncio.Server | None = None

    # The port.

    async def __aenter__(self) -> Self:
        self._runner = web.AppRunner(self._routes.app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        self._socket = _bound(0)
        self._port: int = self._socket.getsockname()[1]
        self.url = self.workspace.url = f"http://127.0.0.1:{self._port}"
        await self.come_back()
        return self

    async def __aexit__(self, *_: object) -> None:
        self.workspace.open = False
        await self.go_away()
        self._socket.close()
        await self._runner.cleanup()
        self.workspace.files.close()
        for room in self.rooms:
            room.project.close()

    async def go_away(self) -> None:
        """Drop every connection and refuse new ones. People can go on acting meanwhile."""
        if self._server is None:
            return
        self._server.close()
        self._server = None
        # Bound but not listening, so that nothing else is given the port.
        self._socket = _bound(self._port)
        await asyncio.sleep(0.01)  # Lets a connection that was just accepted show up below.
        self.trouble.cut_sockets()
        assert self._runner.server
        for connection in self._runner.server.connections:
            if connection.transport:
                connection.transport.abort()

    async def come_back(self) -> None:
        """Listen again, on the same port, with all that was there before."""
        assert self._runner.server
        if self._server is None:
            loop = asyncio.get_running_loop()
            self._server = await loop.create_server(
                self._runner.server, sock=self._socket, backlog=1024
            )

    def without_git(self) -> None:
        """Be a server on a machine with no git, where every project answers 503."""
        self.workspace.has_git = False

    # Joining.

    def link(self, capabilities: Iterable[str] = CAPABILITIES) -> str:
        """A join link that grants these. Redeeming it makes a new harness."""
        return self._joins.make_link(capabilities)

    def join_of(self, link: str) -> Join:
        """A link's `state`, and the means to `expire()` it or `deny()` it."""
        return self._joins.links[link.rpartition("/")[2]]

    async def next_join_request(self, timeout: float | None = None) -> Join:
        """Each request to join by code once, to `allow()` or `deny()`."""
        requests = self._joins.requests
        await self.until(lambda: len(requests) > self._joins_read, timeout, "a request to join")
        self._joins_read += 1
        return requests[self._joins_read - 1]

    def harness_env(self, capabilities: Iterable[str] | None = None) -> dict[str, str]:
        """The variables of a harness that has joined: the newest, or one made now."""
        if all(harness.revoked or harness.bystander for harness in self.harnesses):
            self.workspace.add_harness("Hermes", CAPABILITIES)
        if capabilities is not None:
            self.grant(capabilities)
        return {
            "CHIPS_URL": self.url,
            "CHIPS_HARNESS_TOKEN": self.harness.token,
            "CHIPS_HARNESS_ID": self.harness.id,
            "CHIPS_SPACE_ID": self.home.id,
        }

    def grant(self, capabilities: Iterable[str]) -> None:
        """Replace what the harness may do. As in Chips, it is not told."""
        self.harness.capabilities = list(capabilities)

    def revoke(self) -> None:
        self.harness.revoked = True
        for session in list(self.harness.sessions):
            session.close(4001, "token_revoked")

    # The harness that joined last.

    @property
    def harness(self) -> Harness:
        return self.workspace.newest

    @property
    def home(self) -> Room:
        """Its direct room with the owner."""
        return self.harness.home

    @property
    def main(self) -> Agent:
        return self.harness.main

    @property
    def agents(self) -> list[Agent]:
        return list(self.harness.agents.values())

    async def agent(self, name: str, timeout: float | None = None) -> Agent:
        """Its agent of this name or key, once there is one."""

        def found() -> Agent | None:
            agents = self.agents if self._joined() else []
            return next((agent for agent in agents if name in (agent.name, agent.key)), None)

        return await self.until(found, timeout, f"an agent called {name}")

    async def connected(self, timeout: float | None = None) -> Harness:
        """Wait until it has a socket that is subscribed."""
        await self.until(lambda: self._joined() and self.harness.connected, timeout, "a socket")
        return self.harness

    async def disconnected(self, timeout: float | None = None) -> None:
        await self.until(lambda: not self.harness.sessions, timeout, "every socket to close")

    async def status(self, state: Literal["ok", "trouble"], timeout: float | None = None) -> str:
        """Wait until it says that it is so. The reason, for trouble."""

        def said() -> Json | None:
            status = self.harness.status if self._joined() else None
            return status if status and status["state"] == state else None

        return str((await self.until(said, timeout, f"the status {state}")).get("reason", ""))

    def restart(self) -> int:
        """Press Restart. How many sockets were sent the frame; see `harness.statuses` after."""
        self.harness.must_have("restarts")
        self.harness.status = None
        frame = {"frame": "restart", "asked_by": self.owner.id, "asked_at": timestamp()}
        return self.harness.offer("restart", frame)

    def set_autonomy(self, level: Literal[0, 1, 2, 3], *, cap: int | None = None) -> None:
        """Turn its dial. The workspace's `cap`, 2 at first, wins over any level."""
        self.workspace.autonomy_cap = self.workspace.autonomy_cap if cap is None else cap
        self.workspace.set_autonomy(self.harness, None, level)

    def switch_rules(self, *, on: bool) -> None:
        """Say whether Chips answers any of its asks. Off ends every hold. Hello never tells."""
        policy = self.harness.policy
        policy.chips_rules = on
        if not on:
            policy.hold = None
        self.workspace.announce_policy(self.harness, None, self.owner)
        for room, agent in [] if on else policy.end_held_yeses():
            stopped: Json = {"asker": agent, "stopped_by": self.owner.id}
            self.workspace.append(
                "approval.held_stopped", room=self.workspace.rooms[room], **stopped
            )

    @property
    def rules_on(self) -> bool:
        """Whether Chips answers any of its asks now."""
        return self.harness.policy.is_on(self.workspace.rules)

    def stop_asking(
        self, seconds: float | None = None, *, matters: bool = False, by: Person | None = None
    ) -> None:
        """Have Chips say yes for it everywhere; with `matters`, to asks that matter too."""
        person = by or self.owner
        person.must_administer("turn a harness's asks off")
        if self.harness.policy.chips_rules is False:
            raise Refused("invalid_event", "Stop asking needs Chips's rules: switch them on first.")
        until = None if seconds is None else timestamp(seconds)
        hold = given(until=until, matters=matters or None, by=person.id, at=timestamp())
        self.harness.policy.hold = hold
        self.workspace.announce_policy(self.harness, None, person, hold=hold)

    def ask_again(self) -> None:
        """End Stop asking."""
        self.harness.policy.hold = None
        self.workspace.announce_policy(self.harness, None, self.owner, hold=None)

    async def own_rules(
        self, wanted: Callable[[Json], object] = bool, timeout: float | None = None
    ) -> Json:
        """Wait until the newest copy of its own rules is one that `wanted` is true of."""

        def newest() -> Json | None:
            copies = self.harness.own_rules if self._joined() else []
            return copies[-1] if copies and wanted(copies[-1]) else None

        return await self.until(newest, timeout, "a copy of its own rules")

    def pick_mode(
        self, id_: str | None, seconds: float | None = None, *, by: Person | None = None
    ) -> None:
        """Pick a mode that it offers, for a time or for good. None, or the base, goes back."""
        modes.pick(self.workspace, self.harness, id_, seconds, by or self.owner)

    def write_rule(
        self,
        kind: str,
        decision: Literal["allow", "ask", "deny"],
        *,
        for_every_harness: bool = False,
    ) -> None:
        self.workspace.write_rule(kind, decision, None if for_every_harness else self.harness, None)

    def offers_update(self, *, installed_by_chips: bool = False) -> str | None:
        """The npm package that Chips would update it to, going by its last hello.

        `installed_by_chips` is for a harness whose first bridge `chips connect hermes` installed,
        and kept current until another took over its key.
        """
        client = self.harness.hellos[-1]["client"]
        if not re.fullmatch(r"\d+\.\d+\.\d+", client["version"]):
            return None
        if installed_by_chips:
            return "@chipschat/hermes"
        named = re.fullmatch("chips-(hermes|acp|opencode|openclaw)", client["name"])
        return f"@chipschat/{named[1]}" if named else None

    def _joined(self) -> bool:
        return not all(harness.bystander for harness in self.harnesses)

    # People and rooms.

    def person(self, role: Role, name: str | None = None, time_zone: str | None = None) -> Person:
        """Somebody else in the workspace, called after their role unless named."""
        person = Person("", role, time_zone)
        person.name = self.workspace.names.take(name or role.title(), person)
        people.join(self.workspace, person)
        return person

    def set_role(self, person: Person, role: Role, by: Person | None = None) -> None:
        people.set_role(self.workspace, person, role, by or self.owner)

    def remove_person(self, person: Person, by: Person | None = None) -> None:
        """Take them out of the workspace. Their harnesses go to whoever does it."""
        people.remove(self.workspace, person, by or self.owner)

    def transfer(self, to: Person, by: Person | None = None) -> None:
        """Hand the harness to another owner."""
        people.transfer(self.workspace, self.harness, to, by or self.owner)

    def other_agent(self, name: str) -> Agent:
        """An agent of somebody else's harness, in no room.

        It speaks by `room.say(by=...)`, and gives and takes lanes by `chips.others`.
        """
        harness = self.workspace.add_harness(name, CAPABILITIES)
        harness.bystander = True
        harness.home.remove(harness.main)
        return harness.main

    @property
    def rooms(self) -> list[Room]:
        return list(self.workspace.rooms.values())

    def open_room(self, title: str, *members: Person | Agent, by: Person | None = None) -> Room:
        """A room with these people, and these agents, which must be in no other."""
        room = self.workspace.open_room("group", title, by or self.owner)
        for member in members:
            room.add(member)
        return room

    async def room_with_agent(
        self, title: str, name: str | None = None, timeout: float | None = None
    ) -> Room:
        """Open a room, ask the harness for a new agent there, and wait until it has joined."""
        room = self.open_room(title)
        await room.ask_for_agent(name or title).joined(timeout)
        return room

    def ask_for_room(
        self,
        text: str | None,
        *,
        title: str | None = None,
        agent_name: str = "Helper",
        beside: Agent | None = None,
        age: float = 0,
    ) -> Room:
        """Press the +, pick the harness, and say what the room is for, or only give it a `title`.

        `beside` is an `other_agent` whose harness was picked first, so that this one is named in
        `also_asked_of`. That harness never answers.
        """
        harness = self.harness
        harness.must_have("new_spaces")
        first = beside.harness if beside else harness
        room = self.workspace.open_room(
            "group" if beside else "direct",
            title,
            self.owner,
            asked_of=first.id,
            also_asked_of=[harness.id] if beside else None,
            age=age,
        )
        room.asked_of, room.asked_second = harness, beside is not None
        harness.asked_rooms[room.id] = room
        room.held_name = self.workspace.names.take(agent_name, room)
        if beside:
            placement.put_in(room, first, self.owner)
        placement.put_in(room, harness, self.owner, agent_name=room.held_name)
        if text is not None:
            room.say(text, age=age)
        return room

    # Watching.

    def subscribe(self, listener: Callable[[Json], object]) -> Callable[[], None]:
        """Call `listener` with each event that lands from now on. Returns how to stop."""
        self.workspace.listeners.append(listener)
        return lambda: self.workspace.listeners.remove(listener)

    async def until(
        self, look: Callable[[], T | None], timeout: float | None = None, wanted: str = "that"
    ) -> T:
        """The first true value of `look`, asked after all that happens and every 50 ms besides."""
        return await self.workspace.watched.until(
            look, timeout or self.limits.wait, wanted, self._seen, poll=0.05
        )

    def _seen(self) -> str:
        asked = "".join(f"\n  {route} -> {status}" for route, status in self.requests[-5:])
        return self.workspace.describe(self.log) + asked

    @property
    def faults(self) -> list[str]:
        """What the harness got wrong, and what it has left unfinished as of now."""
        return list(dict.fromkeys([*self.workspace.faults, *grade.loose_ends(self.workspace)]))

    @property
    def rows(self) -> dict[str, bool]:
        return grade.rows(self.workspace)

    async def conformance(self, message: str, beat: float | None = None) -> Report:
        """Play the kit on the newest harness. `message` opens the golden scenario.

        `beat` is the time given for each thing that it must do next; the kit's own is 10 s.
        """
        return await Kit(self, beat or self.limits.wait).play(message)


def _bound(port: int) -> socket.socket:
    bound = socket.socket()
    bound.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    bound.bind(("127.0.0.1", port))
    return bound
