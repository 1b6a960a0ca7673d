"""A turn that an agent takes by itself every so often. The bridge keeps the clock."""

import asyncio
from collections.abc import Container

from chips_hermes.base.record import Record
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.chips import ids
from chips_hermes.errors import BridgeError
from chips_hermes.features.settings.members import Member, Members
from chips_hermes.features.settings.setting import ORIGIN, Json, Sender, Setting
from chips_hermes.store.table import Schema, Table
from chips_hermes.turn.request import Request

CHOICES = [1, 5, 15, 30, 60, 120, 240, 480, 720, 1440, 10_080]  # In minutes.
AT_ONCE = 3  # Hermes takes ten runs at once, and people come first.
PUT_OFF_FOR = 5.0
_WORDS = (
    "This is your heartbeat: nobody has written to you. Look into whatever you were asked to keep "
    "an eye on or to follow up, in this conversation or in your memory. If something is new and "
    "worth the room's attention, say it briefly. Otherwise reply with only NO_REPLY."
)


class Heartbeat(Record):
    """What a person has set for an agent."""

    on: bool = False
    every: int = 60


HEARTBEATS = Schema("settings_heartbeats", Heartbeat)


class Beat(Task):
    kind = "settings.heartbeat"
    work = "A heartbeat"
    agent: str
    due: float  # As it was first set. It names the turn.


class Heartbeats(Setting):
    """Keeps a timer for each agent whose heartbeat is on."""

    accepts, route = "heartbeats", "heartbeat"
    frames = ("heartbeat.change",)

    def __init__(
        self,
        runtime: Runtime,
        members: Members,
        sender: Sender,
        connected: asyncio.Event,
        turns: TurnDriver,
    ) -> None:
        super().__init__(runtime, members, sender)
        self._tasks, self._connected, self._turns = runtime.tasks, connected, turns
        self._heartbeats = self.by_agent = Table(runtime.db, HEARTBEATS)
        self._beating: set[str] = set()  # The conversations whose beat may still be going.
        runtime.tasks.register(Beat, self._beat)

    def copy(self, owner: str) -> Json:
        heartbeat = self._heartbeats.get(owner) or Heartbeat()
        return {"on": heartbeat.on, "every": heartbeat.every, "choices": CHOICES, "editable": True}

    async def change(self, owner: str, frame: Json) -> None:
        on, every = frame.get("on"), frame.get("every")
        if not isinstance(on, bool) or type(every) is not int or every not in CHOICES:
            raise BridgeError("That is not a heartbeat on offer.", "Pick one of the intervals.")
        with self._heartbeats.changing(owner, Heartbeat()) as heartbeat:
            if (on, every) != (heartbeat.on, heartbeat.every):
                heartbeat.on, heartbeat.every = on, every
                self._set_timer(owner, heartbeat)

    def forget_agents(self, *, but: Container[str]) -> None:
        for agent in self._heartbeats.keys():  # noqa: SIM118
            if agent not in but:
                self._tasks.cancel_timer(Beat, agent)
        super().forget_agents(but=but)

    def _set_timer(self, agent: str, heartbeat: Heartbeat) -> None:
        if heartbeat.on:
            due = self.clock.now() + heartbeat.every * 60
            self._tasks.set_timer(Beat(agent=agent, due=due), agent, due)
        else:
            self._tasks.cancel_timer(Beat, agent)

    async def _beat(self, beat: Beat) -> float | None:
        """Beat once, however many were missed, and time the next from now."""
        await self._connected.wait()
        heartbeat = self._heartbeats.get(beat.agent) or Heartbeat()
        member = self.members.by_id.get(beat.agent)
        conversation = self.members.conversation(member) if member else None
        if member and self._must_wait(member, conversation.id if conversation else ""):
            return self.clock.now() + PUT_OFF_FOR
        with self.db.transaction():
            self._set_timer(beat.agent, heartbeat)
            if heartbeat.on and conversation and conversation.present and not conversation.paused:
                request = Request(
                    turn=ids.derive("run", conversation.id, "beat", beat.due),
                    at=self.clock.now(),
                    goal="Heartbeat",
                    kind="heartbeat",
                    words=_WORDS,
                    origin=ORIGIN,
                )
                self._turns.add(conversation.id, request)
                self._beating.add(conversation.id)
        return None

    def _must_wait(self, member: Member, conversation: str) -> bool:
        self._beating = set(filter(self._turns.is_busy, self._beating))
        crowded = len(self._beating) >= AT_ONCE or self._turns.is_busy(conversation)
        return crowded or not member.connection.health.usable
