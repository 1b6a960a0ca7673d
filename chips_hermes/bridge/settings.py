"""Attaches the settings that Chips shows to the running bridge."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from chips_hermes.bridge.hub import Hub
from chips_hermes.errors import ConfigError
from chips_hermes.hermes import plugin
from chips_hermes.managed.context_files import ContextFiles
from chips_hermes.managed.context_windows import ContextWindows
from chips_hermes.managed.heartbeats import Heartbeats
from chips_hermes.managed.host import Line, Member
from chips_hermes.managed.jobs import Jobs
from chips_hermes.managed.loop import Loop
from chips_hermes.managed.models import Models
from chips_hermes.store.records import Agent, Room
from chips_hermes.turn.state import Request, Turn

log = logging.getLogger(__name__)

# Reading the roster takes longer the more agents there are, so it is read that much less often.
_REST_FOR_EACH_AGENT = 0.001
_PLUGIN_KNOWN_FOR = 60.0


def attach(hub: Hub) -> list[str]:
    """Returns the words that the socket must accept, which are not their frames' names."""
    return _Host(hub).attach()


class _Host:
    """A `managed.host.Host`."""

    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self.store, self.api, self.connected = hub.store, hub.api, hub.socket.live
        self.members: dict[str, Member] = {}
        self.lines: dict[Line, None] = {}
        self._plugins: dict[Line, tuple[int | None, float, bool]] = {}
        self._roster_changed = asyncio.Event()
        self._loop = loop = Loop(self)
        self._files = loop.add(ContextFiles)
        self._models = loop.add(Models)
        self._windows = loop.add(ContextWindows)
        loop.add(Heartbeats)
        loop.add(Jobs)

    def attach(self) -> list[str]:
        hub, hooks = self._hub, self._hub.hooks
        for setting in self._loop.settings:
            hub.frames |= dict.fromkeys(setting.frames, partial(self._loop.hear, setting))
        hooks.connected.append(self._connected)
        hooks.agents_changed.append(self._roster_changed.set)
        hooks.before_run.append(self._before_run)
        hooks.tuning.append(self._tuning)
        hooks.measured.append(self._measured)
        hooks.turn_ended.append(self._turn_ended)
        hub.spawn(self._follow_roster)
        self._loop.start()
        return [setting.accepts for setting in self._loop.settings]

    @property
    def harness(self) -> str:
        return self._hub.roster.harness

    def room(self, member: Member) -> Room | None:
        return self._hub.roster.find(member.id, member.space) if member.space else None

    def turn_in(self, room: str) -> str | None:
        turn = self._hub.turns.current(room)
        return turn.id if turn else None

    def has_plugin(self, line: Line) -> bool:
        pid, until, loaded = self._plugins.get(line, (None, 0, False))
        if pid != line.health.pid or time.monotonic() > until:
            loaded = plugin.loaded(line.profile, line.health.pid)
            self._plugins[line] = (line.health.pid, time.monotonic() + _PLUGIN_KNOWN_FOR, loaded)
        return loaded

    def add_quiet_turn(self, room: Room, turn: str, goal: str, words: str) -> None:
        request = Request(turn=turn, at=time.time(), goal=goal, kind="beat", words=words)
        self._hub.turns.add(room, request)

    def note(self, room: str, text: str) -> None:
        self._hub.turns.note(room, text)

    def spawn(self, work: Callable[[], Awaitable[None]]) -> None:
        self._hub.spawn(work)

    def _connected(self) -> None:
        for configured in self._hub.launch.agents:
            self.lines[self._hub.line(configured.profile)] = None
        self._read_roster()
        self._loop.connected()

    async def _follow_roster(self) -> None:
        while True:
            await self._roster_changed.wait()
            await self.connected.wait()
            self._read_roster()
            await asyncio.sleep(len(self.members) * _REST_FOR_EACH_AGENT)

    def _read_roster(self) -> None:
        self._roster_changed.clear()
        agents = sorted(self.store.agents.all(), key=lambda agent: not agent.lead)
        before = self.members
        self.members = {each.id: each for each in map(self._member, agents) if each}
        self.lines |= dict.fromkeys(each.line for each in self.members.values())
        changed = [id_ for id_, each in self.members.items() if before.get(id_) != each]
        self._loop.agents_changed(changed, {agent.id for agent in agents if agent.id})

    def _member(self, agent: Agent) -> Member | None:
        """None for one that has no page in Chips, or no Hermes."""
        if agent.id and agent.id != self.harness:
            with suppress(ConfigError):
                # With a folder named, none is chosen for it: that is for its first turn to do.
                seat = self._hub.roster.seat(replace(agent, folder="unused"))
                configured = agent.origin is not None and not agent.copy
                return Member(agent.id, configured, seat.line, seat.model, agent.space)
        return None

    def _member_in(self, room: str) -> tuple[Member | None, Room]:
        """From the store, since a turn can begin before Chips is connected."""
        record = self.store.rooms[room]
        return self._member(self._hub.roster.agent_of(record)), record

    async def _before_run(self, room: str) -> dict[str, Any]:
        member, record = self._member_in(room)
        if member is None:
            return {}
        self._files.before_run(member, record)
        self._windows.before_run(record)
        return self._models.request(member)

    def _tuning(self, room: str) -> dict[str, Any]:
        member, _ = self._member_in(room)
        return self._models.tuning(member) | self._windows.tuning(member, room) if member else {}

    def _measured(self, room: str) -> None:
        self._windows.changed([self.store.rooms[room].agent])

    def _turn_ended(self, room: str, turn: Turn) -> None:
        if turn.unannounced and turn.failure:
            log.warning("%s failed in room %s. %s", turn.unannounced, room, turn.failure)
        member, record = self._member_in(room)
        if member:
            unmeasured = turn.ended.usage if turn.ended and not turn.plugged else None
            self._windows.turn_ended(member, record, turn.id, unmeasured)
