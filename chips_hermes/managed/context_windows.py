"""How full each agent's context window is, the limit at which it compacts, and Compact now."""

import logging
import time
from functools import cached_property

from chips_hermes.chips import ids
from chips_hermes.chips.text import in_brief
from chips_hermes.errors import BridgeError
from chips_hermes.hermes import compression
from chips_hermes.hermes.events import Spent
from chips_hermes.managed.host import Line, Member
from chips_hermes.managed.setting import NEEDS_PLUGIN, Json, Setting, editable, timestamp
from chips_hermes.store.records import Room

log = logging.getLogger(__name__)

_LIMITS = (10, 20, 30, 40, 50, 60, 70)
_LEAST_TOKENS = 36_000  # Under this, Hermes's own prompt and tools would soon bring it on again.
_COMPACT = "context_window.compact"
_WORDS = "This conversation is being compacted. Nobody has written. Reply with only NO_REPLY."


class ContextWindows(Setting):
    """Keeps, by agent: its `limit`, the `turn` of its last Compact now, and what that `did`."""

    accepts, route = "context_windows", "context-window"
    frames = ("context_window.change", _COMPACT)

    @cached_property
    def _grounds(self) -> dict[Line, object]:
        return {}

    @cached_property
    def _totals(self) -> dict[str, Json]:
        """By room with a turn going: its session's totals before the run."""
        return {}

    def copy(self, owner: str) -> Json | None:
        member = self.host.members[owner]
        room, own = self.host.room(member), self.kept.get(owner, {})
        if room is None or not room.reading or not room.reading["limit"]:
            return None
        reading, why_not = room.reading, self._why_not(member)
        copy: Json = {
            "used": reading["used"],
            "window": reading["limit"],
            "as_of": timestamp(reading["at"]),
            "compacts": not why_not,
            **({"why_not": why_not} if why_not else {}),
            **editable(why_not),
        }
        if model := in_brief(reading["model"] or "", 120):
            copy["model"] = model
        if member.line.profile.home:
            copy["limit"] = self._limit(member, reading["limit"])
        if own.get("turn") and own["room"] == room.id and self.is_busy(room.id):
            running = self.host.turn_in(room.id) == own["turn"]
            copy["compacting"] = "running" if running else "queued"
        # One that came in a room's first run has no reading from before it.
        if (last := room.compactions[-1] if room.compactions else None) and last["before"]:
            asked = last["at"] == own.get("did") or copy.get("compacting") == "running"
            copy["last"] = {
                "at": timestamp(last["at"]),
                "from": last["before"],
                "to": last["after"],
            }
            copy["last"]["by"] = "asked" if asked and last["at"] > own["asked"] else "itself"
        return copy

    async def change(self, owner: str, frame: Json) -> None:
        member, copy, at = self.host.members[owner], self.copy(owner) or {}, frame.get("at")
        limit = copy.get("limit", {})
        if frame["frame"] != _COMPACT and at == limit.get("at"):
            return
        if why_not := self._why_not(member):
            raise BridgeError(why_not)
        if frame["frame"] == _COMPACT:
            if "compacting" not in copy:
                self._compact(member, frame[self.id_field])
        elif at == limit.get("default"):
            self._update(owner, limit=None)
        elif type(at) is int and at in limit.get("choices", ()):
            self._update(owner, limit=at)
        else:
            raise BridgeError("That is not a limit on offer.", "Pick one of those listed.")

    async def look(self) -> None:
        for line in self.host.lines:
            grounds = (self.host.has_plugin(line), line.setting("compression"))
            if self._grounds.get(line) != grounds:
                self._grounds[line] = grounds
                self.changed(self.on_line(line))

    def tuning(self, member: Member, room: str) -> Json:
        own = self.kept.get(member.id, {})
        wanted = {"limit": own["limit"]} if "limit" in own else {}
        if "turn" in own and own["turn"] == self.host.turn_in(room):
            self.changed([member.id])
            wanted["compact"] = True
        return wanted

    def before_run(self, room: Room) -> None:
        self._totals[room.id] = room.billed or {}

    def turn_ended(self, member: Member, room: Room, turn: str, unmeasured: Spent | None) -> None:
        """`unmeasured` is what its last run used, if the plugin took no reading of it."""
        own, before = self.kept.get(member.id, {}), self._totals.pop(room.id, None)
        # An agent that leaves its room loses the turns that wait there.
        if own.get("room") == room.id and (own["turn"] == turn or not self.is_busy(room.id)):
            did = [each["at"] for each in room.compactions if each["at"] > own["asked"]]
            self._update(member.id, turn=None, room=None, did=max(did, default=None))
            if not did:
                log.warning("Compact now changed nothing: Hermes found too little, or failed.")
            self.changed([member.id])
        if unmeasured and unmeasured.input_tokens and before is not None and room.billed:
            self._read_from_usage(member, room, before, unmeasured)

    def _read_from_usage(self, member: Member, room: Room, before: Json, spent: Spent) -> None:
        """A run's usage is the sum over its model calls, so it is a reading only if it made one."""
        after = room.billed or {}
        earlier = before.get("api_call_count", 0) if before.get("id") == after["id"] else 0
        if after.get("api_call_count", 0) - earlier != 1:
            return
        with self.host.store.rooms.changing(room.id) as record:
            record.reading = (record.reading or {}) | {
                "used": (spent.input_tokens or 0) + (spent.output_tokens or 0),
                "limit": member.line.window,
                "model": spent.model or after["model"],
                "session": room.session,
                "at": time.time(),
            }
        self.changed([member.id])

    def _compact(self, member: Member, change: str) -> None:
        room = self.host.room(member)
        if room is None or not room.present:
            raise BridgeError("This agent is in no room.", "Add it to one first.")
        if room.paused:
            raise BridgeError("The agents in its room are paused.", "Let them carry on first.")
        turn = ids.derive("run", room.id, "compact", change)
        with self.host.store.transaction():
            self._update(member.id, turn=turn, room=room.id, asked=time.time())
            self.host.add_quiet_turn(room, turn, "Compact now", _WORDS)

    def _limit(self, member: Member, window: int) -> Json:
        """Hermes checks its own limit before the plugin is called, so only a lower one can hold."""
        usual = compression.own_limit(member.line.setting("compression"), window)
        own = None if self._why_not(member) else self.kept.get(member.id, {}).get("limit")
        lower = [at for at in _LIMITS if window * at >= _LEAST_TOKENS * 100 and at < (usual or 100)]
        at = min(filter(None, (own, usual)), default=None)
        choices = sorted({*lower, *filter(None, (at, usual))}) or [_LIMITS[-1]]
        return {"at": at, "choices": choices, "default": usual, "may_turn_off": usual is None}

    def _why_not(self, member: Member) -> str:
        if member.line.profile.home is None:
            return "Hermes is on another machine, where only its own config decides."
        return "" if self.host.has_plugin(member.line) else NEEDS_PLUGIN

    def _update(self, agent: str, **fields: object) -> None:
        merged = self.kept.get(agent, {}) | fields
        self.keep(agent, {name: value for name, value in merged.items() if value} or None)
