"""The parts of a running bridge, and the one group that all their tasks belong to.

Every change of state is a plain function inside one transaction, with no await in it. Tasks do
only the I/O, and are started once what calls for them is committed.
"""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVarTuple

from chips_hermes.bridge.chores import Chores
from chips_hermes.bridge.courier import Courier
from chips_hermes.bridge.hooks import Hooks
from chips_hermes.bridge.launch import Launch
from chips_hermes.bridge.line import Line
from chips_hermes.bridge.report import Report
from chips_hermes.bridge.roster import Roster
from chips_hermes.bridge.turns import Turns
from chips_hermes.chips.api import Api
from chips_hermes.chips.events import Event
from chips_hermes.chips.files import DEFAULT_LIMIT
from chips_hermes.chips.socket import Socket
from chips_hermes.hermes.profile import Profile
from chips_hermes.store.state import Store

Arguments = TypeVarTuple("Arguments")


class Hub:
    def __init__(self, launch: Launch, store: Store, tasks: asyncio.TaskGroup) -> None:
        self.launch = launch
        self.store = store
        self.tasks = tasks
        self.closing = False
        self.api = Api(launch.credentials)
        self.socket = Socket(launch.credentials)
        self.file_limit = DEFAULT_LIMIT
        self.skew = 0.0  # How far this machine's clock is ahead of Chips's.
        self.lines: dict[str, Line] = {}
        # The frames that the socket accepts, and what hears each.
        self.frames: dict[str, Callable[[dict[str, Any]], None]] = {}
        self.hooks = Hooks()
        self.roster = Roster(self)
        self.report = Report(self)
        self.courier = Courier(self)
        self.turns = Turns(self)
        self.chores = Chores(self)
        self._changes: dict[str, asyncio.Event] = {}

    def spawn(
        self, work: Callable[[*Arguments], Awaitable[object]], *arguments: *Arguments
    ) -> asyncio.Task[None] | None:
        """None when the bridge is ending."""

        async def run() -> None:
            await work(*arguments)

        if self.closing:
            return None
        running = run()
        try:
            return self.tasks.create_task(running)
        except RuntimeError:  # Another task has just failed.
            running.close()
            return None

    def line(self, profile: Profile) -> Line:
        if profile.url not in self.lines:
            line = self.lines[profile.url] = Line(profile, self.launch, self.report.changed)
            self.spawn(line.watch)
        return self.lines[profile.url]

    def time_of(self, event: Event, now: float) -> float:
        """When it happened, by this machine's clock."""
        return min(event.ts.timestamp() + self.skew, now) if event.ts else now

    async def until(self, room: str, holds: Callable[[], object]) -> None:
        while not holds():
            await self._changes.setdefault(room, asyncio.Event()).wait()

    def changed(self, room: str) -> None:
        """Has each `until` of the room look again."""
        if change := self._changes.pop(room, None):
            change.set()

    async def close(self) -> None:
        for http in (self.api.http, *(line.client.http for line in self.lines.values())):
            await http.aclose()
