"""Reads from Chips's log where the dial stands in a room, before the room's first guarded run."""

import asyncio
import logging
from contextlib import suppress
from dataclasses import dataclass, field

from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.records import Conversation
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.inbound.dial import CAPABILITY, Dial
from chips_hermes.bridge.inbound.guard import EVERYTHING, Mode
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.queue import RequestQueue
from chips_hermes.chips import api, events
from chips_hermes.errors import BridgeError
from chips_hermes.hermes import plugin

log = logging.getLogger(__name__)

_WAIT_AT_MOST = 5.0


@dataclass
class _Reading:
    """One room's, while it goes on."""

    task: asyncio.Task[None] | None = None
    stop_waiting: asyncio.Event = field(default_factory=asyncio.Event)  # It ended, or met trouble.
    awaited: bool = True  # No run has gone ahead at the strictest level.


class DialReader:
    """Has a run wait a little for its room's setting. Where nothing goes by that, none waits."""

    def __init__(
        self,
        runtime: Runtime,
        chips: ChipsLink,
        directory: Directory,
        workplaces: Workplaces,
        queue: RequestQueue,
        dial: Dial,
    ) -> None:
        self._runtime, self._chips, self._directory = runtime, chips, directory
        self._workplaces, self._queue, self._dial = workplaces, queue, dial
        self._readings: dict[str, _Reading] = {}  # By room.
        self._reading_workspace = asyncio.Lock()
        if dial.granted is not False:
            runtime.hooks.before_run.append(self._before_run)
            runtime.hooks.connected.add(self._read_for_those_going)
            runtime.hooks.left.add(self._on_left)
            dial.on_pick.append(self._read_for_those_going)

    def start_over(self) -> None:
        """Read everything again, since Chips has gone back to a backup."""
        for space in list(self._readings):
            self._cancel(space)
        self._dial.forget()
        if self._dial.granted is not False:
            self._runtime.db.once_committed(self._read_for_those_going)

    async def _before_run(self, conversation: str) -> dict[str, object]:
        for reading in self._begin(conversation):
            await self._runtime.clock.wait(reading.stop_waiting, _WAIT_AT_MOST)
            reading.awaited = False
        return {}

    def _read_for_those_going(self) -> None:
        for conversation in self._queue.conversations():
            with suppress(BridgeError):  # Its turn meets that too, and tells its room.
                for reading in self._begin(conversation):
                    reading.awaited = False

    def _on_left(self, conversation: str) -> None:
        """Drop a reading with a gap: Chips shows nothing of a room while the harness is out."""
        conversations = self._directory.conversations
        space = conversations[conversation].space
        if not any(each.present for each in conversations.in_space(space)):
            self._cancel(space)

    def _cancel(self, space: str) -> None:
        if (reading := self._readings.pop(space, None)) and reading.task:
            reading.task.cancel()
            reading.stop_waiting.set()

    def _begin(self, conversation: str) -> list[_Reading]:
        """Give the readings that a conversation needs: of its room, and of its callers'."""
        record = self._directory.conversations[conversation]
        rooms = dict.fromkeys([record.space, *record.callers])
        unknown = [space for space in rooms if not self._dial.knows(space)]
        if not (record.present and unknown and self._goes_by_the_dial(record)):
            return []
        for space in unknown:
            if space not in self._readings:
                reading = self._readings[space] = _Reading()
                reading.task = self._runtime.background.spawn(
                    "Reading a room's dial", self._read, space, reading
                )
        return [self._readings[space] for space in unknown]

    def _goes_by_the_dial(self, record: Conversation) -> bool:
        """Say whether the level counts: for the plugin, or for a yes that no person gives."""
        if self._dial.is_ever_at(EVERYTHING):
            return True
        pick = self._dial.pick
        keepers = self._directory.conversations.with_room(record)
        has_a_yes = any(each.allowed or each.allowed_for_good for each in keepers)
        if has_a_yes or (pick and pick.mode is Mode.OFF):
            return True
        return bool(plugin.installed(self._workplaces.connection_in(record.id).profile))

    async def _read(self, space: str, reading: _Reading) -> None:
        async def attempt() -> None:
            try:
                await self._try_reading(space)
            except api.Away:
                reading.stop_waiting.set()
                raise

        try:
            await api.persist(attempt)
        except api.Refused as refusal:
            log.warning("A room's dial cannot be read, so it is taken for level 0: %s", refusal)
        finally:
            reading.stop_waiting.set()
            if self._readings.get(space) is reading:
                del self._readings[space]
        if not reading.awaited:
            self._runtime.hooks.dial_turned.fire()

    async def _try_reading(self, space: str) -> None:
        await self._chips.live.wait()  # From then on, what the log lacks comes by the socket.
        async with self._reading_workspace:
            if not self._dial.knows():
                if self._dial.granted is None and await self._is_listed_as_granted():
                    self._dial.learn_grant()
                # An event in any room may have moved the cap.
                self._dial.learn(await self._past(None))
        self._dial.learn(await self._past(space), space)

    async def _is_listed_as_granted(self) -> bool:
        """Look for the harness among the participants. Chips lists it only if it has no agents."""
        listed = await self._chips.api.participants()
        ours = (each for each in listed if each.id == self._directory.harness.id)
        return any(CAPABILITY in each.capabilities for each in ours)

    async def _past(self, space: str | None) -> list[events.PolicyUpdated]:
        found, is_empty = [], True
        async for fields in self._chips.api.log(space):
            is_empty = False
            if events.KINDS.get(str(fields.get("type"))) is events.PolicyUpdated:
                try:
                    found.append(events.PolicyUpdated.model_validate(fields))
                except ValueError:
                    raise api.Refused("unreadable", "An event in Chips's log is damaged.") from None
        if is_empty:
            raise api.Refused("not_found", "Chips shows this harness nothing of the room.")
        return found
