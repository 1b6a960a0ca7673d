"""A turn that an agent takes by itself every so often. The bridge keeps the clock."""

import time
from functools import cached_property

from chips_hermes.chips import ids
from chips_hermes.errors import BridgeError
from chips_hermes.managed.setting import Json, Setting

CHOICES = [1, 5, 15, 30, 60, 120, 240, 480, 720, 1440, 10_080]  # In minutes.
AT_ONCE = 3  # Hermes takes ten runs at once, and people come first.
_OFF = {"on": False, "every": 60}
_WORDS = (
    "This is your heartbeat: nobody has written to you. Look into whatever you were asked to keep "
    "an eye on or to follow up, in this conversation or in your memory. If something is new and "
    "worth the room's attention, say it briefly. Otherwise reply with only NO_REPLY."
)


class Heartbeats(Setting):
    """Keeps, by agent: `on`, `every`, and while it is on, when it is next `due`."""

    accepts, route = "heartbeats", "heartbeat"
    frames = ("heartbeat.change",)

    @cached_property
    def _beating(self) -> set[str]:
        """The rooms whose beat may still be going."""
        return set()

    def copy(self, owner: str) -> Json:
        beat = self.kept.get(owner, _OFF)
        return {"on": beat["on"], "every": beat["every"], "choices": CHOICES, "editable": True}

    async def change(self, owner: str, frame: Json) -> None:
        on, every = frame.get("on"), frame.get("every")
        if not isinstance(on, bool) or type(every) is not int or every not in CHOICES:
            raise BridgeError("That is not a heartbeat on offer.", "Pick one of the intervals.")
        was = self.kept.get(owner, _OFF)
        if (on, every) != (was["on"], was["every"]):
            due = {"due": time.time() + every * 60} if on else {}
            self.keep(owner, {"on": on, "every": every} | due)

    async def look(self) -> None:
        now = time.time()  # Unlike the loop's clock, this one goes on while the machine sleeps.
        late = sorted(
            (beat["due"], agent)
            for agent, beat in self.kept.items()
            # Due further off than its interval, it was timed by a clock that has been set back.
            if beat["on"] and not 0 < beat["due"] - now <= beat["every"] * 60
        )
        if late:
            self._beating.intersection_update([r for r in self._beating if self.is_busy(r)])
        for due, agent in late:
            if len(self._beating) >= AT_ONCE:
                return
            self._beat(agent, due, now)

    def _beat(self, agent: str, due: float, now: float) -> None:
        """However many were missed, there is one beat, and the next is timed from it."""
        member, beat = self.host.members.get(agent), self.kept[agent]
        if member is None or not member.line.health.usable:
            return
        room = self.host.room(member)
        if room and self.is_busy(room.id):
            return
        with self.host.store.transaction():
            self.keep(agent, beat | {"due": now + beat["every"] * 60})
            if room and room.present and not room.paused and due <= now:
                turn = ids.derive("run", room.id, "beat", due)
                self.host.add_quiet_turn(room, turn, "Heartbeat", _WORDS)
                self._beating.add(room.id)
