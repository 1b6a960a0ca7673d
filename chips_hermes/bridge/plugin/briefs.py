"""What the plugin is told of each run: its folder, the dial, and where the bridge listens."""

import logging
from contextlib import suppress

from chips_hermes.bridge.hearing import dial
from chips_hermes.bridge.hub import Hub
from chips_hermes.bridge.plugin.server import Server
from chips_hermes.bridge.roster import Seat
from chips_hermes.chips.outgoing import Post
from chips_hermes.errors import ConfigError, HermesError
from chips_hermes.hermes import plugin
from chips_hermes.turn.state import Turn, mark_of

log = logging.getLogger(__name__)

_WAIT = 300
_ASKING = (
    "When you need a person's choice in order to go on, call the tool chips_ask with a question "
    "and two to four options. If it is not among your tools, reach it with tool_call."
)
_NOT_IN_FORCE = (
    "The dial is not in force here: Hermes has not loaded the chips plugin, so it asks only about "
    "the commands that it finds dangerous. To see why, run: chips-hermes doctor"
)


class Briefs:
    def __init__(self, hub: Hub, server: Server) -> None:
        self._hub, self._server = hub, server
        self._warned: set[str] = set()

    async def leave(self, room: str) -> dict[str, object]:
        if plugin.installed(self._seat(room).line.profile):
            await self._server.listen()
            self._write(room)
        return {}

    def renew(self) -> None:
        for room in self._hub.store.queue.rooms():
            try:
                self._write(room)
            except (HermesError, ConfigError) as error:
                log.warning("%s", error)

    def instructions(self, room: str) -> str:
        return _ASKING if plugin.installed(self._seat(room).line.profile) else ""

    def take(self, room: str, turn: Turn) -> None:
        with suppress(ConfigError):
            profile = self._seat(room).line.profile
            for leg in range(turn.leg + 1):
                plugin.take_brief(profile, mark_of(turn.id, leg))
            unseen = turn.tools and turn.watched and not (turn.plugged or turn.resumed)
            if unseen and room not in self._warned and plugin.installed(profile):
                level, _ = dial.setting(self._hub, self._hub.store.rooms[room].space)
                if level is not None:
                    self._warned.add(room)
                    key = f"{turn.id}:dial"
                    self._hub.courier.send(room, Post(idempotency_key=key, text=_NOT_IN_FORCE))

    def _seat(self, room: str) -> Seat:
        return self._hub.roster.seat(self._hub.roster.agent_of(self._hub.store.rooms[room]))

    def _write(self, room: str) -> None:
        if (turn := self._hub.turns.current(room)) is None:
            return
        seat = self._seat(room)
        level, has_rules = dial.setting(self._hub, self._hub.store.rooms[room].space)
        on_this_machine = seat.line.setting("terminal", "backend") in (None, "local")
        brief = {
            "turn": turn.id,
            "leg": turn.leg,
            "socket": str(self._server.path),
            "folder": str(seat.folder) if on_this_machine else None,
            "level": level,
            "has_rules": has_rules,
            "wait": seat.line.approval_timeout() or _WAIT,
            "window": seat.line.window,
            "tuning": {k: v for hook in self._hub.hooks.tuning for k, v in hook(room).items()},
        }
        try:
            plugin.leave_brief(seat.line.profile, mark_of(turn.id, turn.leg), brief)
        except OSError as error:
            raise HermesError(
                f"The chips plugin's folder cannot be written: {error.strerror}.",
                "Check its owner and the disk, or remove the plugin: chips-hermes setup --undo",
            ) from None
