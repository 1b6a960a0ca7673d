"""What the plugin is told of each run: its folder, its standing, the dial, the mode, a socket."""

from contextlib import suppress

from chips_hermes.bridge.directory.profiles import Profiles
from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.inbound.dial import Dial
from chips_hermes.bridge.inbound.guard import EVERYTHING, Mode, strictest
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.plugin_host.server import PluginServer
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.chips import ids
from chips_hermes.errors import ConfigError, HermesError
from chips_hermes.hermes import briefs, plugin
from chips_hermes.hermes.client import Away
from chips_hermes.hermes.profile import Profile
from chips_hermes.store.table import BadRecord
from chips_hermes.turn.state import Turn, mark_of

_CLEAR_EVERY = 3600
_WAIT = 300
_COMPLETED = {"standing": "completed"}
# The first release's plugin reads no standing. To it, this says that each call needs a yes at once.
_WITHDRAWN = {"standing": "withdrawn", "level": 0, "wait": 0}
_ASKING = (
    "When you need a person's choice in order to go on, call the tool chips_ask with a question "
    "and two to four options. If it is not among your tools, reach it with tool_call."
)
_NOT_IN_FORCE = (
    "The dial is not in force here: Hermes has not loaded the chips plugin, so it asks only about "
    "the commands that it finds dangerous. To see why, run: chips-hermes doctor"
)
_IN_CODEX = (
    "The dial may not be in force here: Hermes is set to hand turns to Codex, whose commands the "
    "chips plugin never sees. To see what to change, run: chips-hermes doctor"
)


class Briefs:
    """Leaves a brief in the plugin's folder for each run, and keeps it and the dial there true."""

    def __init__(
        self,
        runtime: Runtime,
        conversations: Conversations,
        profiles: Profiles,
        workplaces: Workplaces,
        outbox: Outbox,
        turns: TurnDriver,
        dial: Dial,
        server: PluginServer,
    ) -> None:
        self._runtime, self._conversations = runtime, conversations
        self._profiles, self._workplaces = profiles, workplaces
        self._outbox, self._turns, self._dial, self._server = outbox, turns, dial, server
        self._dial_name = f"{ids.derive('dial', server.socket.path)}.dial"  # Bridges may share.
        self._briefed: dict[str, Profile] = {}  # By turn, since the config may change meanwhile.
        self._warned: set[str] = set()
        self._clear_at = 0.0
        hooks = runtime.hooks
        hooks.before_run.append(self._leave)
        hooks.instructions.append(self._instructions)
        hooks.dial_turned.add(self._renew_dial)
        hooks.run_closed.add(self._close_run)
        hooks.turn_lost.add(self._close_lost_turn)
        hooks.turn_ended["plugin"] = self._close_turn

    def _is_installed(self, conversation: str) -> bool:
        return bool(plugin.installed(self._workplaces.connection_in(conversation).profile))

    def _instructions(self, conversation: str) -> str:
        return f"{briefs.GUARDED} {_ASKING}" if self._is_installed(conversation) else ""

    async def _leave(self, conversation: str) -> dict[str, object]:
        if not self._is_installed(conversation):
            return {}
        self._require_the_guard(conversation)
        await self._server.listen()
        self._clear_unused()
        if turn := self._turns.current(conversation):
            profile = self._briefed[turn.id] = self._workplaces.connection_in(conversation).profile
            try:
                briefs.leave(profile, self._dial_name, self._whole_dial())
                briefs.leave(profile, _name(turn, turn.run.index), self._brief(conversation, turn))
            except OSError as error:
                raise HermesError(
                    f"The chips plugin's folder cannot be written: {error.strerror}.",
                    "Check its owner and the disk, or remove the plugin: chips-hermes setup --undo",
                ) from None
        return {}

    def _require_the_guard(self, conversation: str) -> None:
        """Hold a turn that the plugin should guard, on a gateway whose loading of it failed."""
        connection = self._workplaces.connection_in(conversation)
        if plugin.failed_to_load(connection.profile, connection.health.pid):
            guard = self._dial.guard(self._conversations[conversation])
            if guard.held.level not in (None, EVERYTHING) or guard.needs_a_person(flagged=True):
                raise Away(
                    "Hermes failed to load the chips plugin, which guards this room.",
                    "Run on the bridge's machine: chips-hermes gateway restart",
                )

    def _brief(self, conversation: str, turn: Turn) -> briefs.Fields:
        agent, space = self._workplaces.context(conversation), self._space(conversation)
        connection, tuning = agent.connection, self._runtime.hooks.tuning
        return {
            "standing": "open",
            "dial": self._dial_name,
            "room": space,
            "tools": self._server.tools.names(),
            # A released plugin reads the names from here on, and takes its level from them.
            "turn": turn.id,
            "leg": turn.run.index,
            "socket": str(self._server.socket.path),
            "folder": str(agent.folder) if connection.terminal_backend == "local" else None,
            "wait": connection.approval_timeout() or _WAIT,
            "window": connection.window,
            "tuning": {
                name: value for hook in tuning for name, value in hook(conversation).items()
            },
            **self._guards(conversation),
        }

    def _guards(self, conversation: str) -> briefs.Fields:
        """Name the other rooms that hold here, and give a released plugin its level.

        That plugin cannot end a mode on time, so a mode only ever lowers its level.
        """
        record = self._conversations[conversation]
        guard = self._dial.guard(record)
        return {"callers": record.callers, **strictest([guard.held, guard.in_chips])._asdict()}

    def _whole_dial(self) -> briefs.Fields:
        """Give the dial, and beside it what holds until the mode's time is up."""
        picked = None
        if pick := self._dial.pick:
            terms = {"until": pick.until, "flagged": pick.mode.asks_when_flagged}
            picked = {**terms, **self._levels(pick.mode)}
        return {**self._levels(None), "pick": picked}

    def _levels(self, mode: Mode | None) -> briefs.Fields:
        setting = self._dial.setting
        rooms = {space: setting(space, mode)._asdict() for space in self._dial.rooms()}
        return {"elsewhere": setting(None, mode)._asdict(), "rooms": rooms}

    def _renew_dial(self) -> None:
        dial = self._whole_dial()
        for connection in self._profiles.known():
            briefs.amend(connection.profile, self._dial_name, dial)
        for conversation in self._turns.queue.conversations():
            with suppress(BadRecord):  # The turn's own work meets it too, and reports it.
                turn = self._turns.current(conversation)
                if turn and not (turn.run.halting_since or turn.run.ended):
                    self._amend(conversation, turn, turn.run.index, self._guards(conversation))

    def _close_run(self, conversation: str, turn: Turn, completed: bool) -> None:
        self._amend(conversation, turn, turn.run.index, _COMPLETED if completed else _WITHDRAWN)

    def _close_turn(self, conversation: str, turn: Turn) -> None:
        if (profile := self._profile(conversation, turn)) is None:
            return
        for index in range(turn.run.index + 1):
            if turn.stopped or turn.run.failure:
                self._amend(conversation, turn, index, _WITHDRAWN)
            briefs.forget_run(profile, mark_of(turn.id, index))
        self._briefed.pop(turn.id, None)
        if plugin.installed(profile):
            self._warn_if_unguarded(conversation, turn, profile)

    def _close_lost_turn(self, _: str, turn_id: str) -> None:
        start = mark_of(turn_id, 0).removesuffix("0")
        for profile in (connection.profile for connection in self._profiles.known()):
            for name in briefs.names(profile, start):
                briefs.amend(profile, name, _WITHDRAWN)

    def _warn_if_unguarded(self, conversation: str, turn: Turn, profile: Profile) -> None:
        unseen = (
            turn.run.calls and turn.run.watched and not (turn.run.plugin_active or turn.resumed)
        )
        in_codex = self._profiles.connection(profile).hands_turns_to_codex
        if (unseen or in_codex) and conversation not in self._warned:
            level, _ = self._dial.setting(self._space(conversation))
            if level is not None:
                self._warned.add(conversation)
                notice = _IN_CODEX if in_codex else _NOT_IN_FORCE
                self._outbox.post(conversation, f"{turn.id}:dial", notice)

    def _amend(self, conversation: str, turn: Turn, index: int, fields: briefs.Fields) -> None:
        if profile := self._profile(conversation, turn):
            briefs.amend(profile, _name(turn, index), fields)

    def _clear_unused(self) -> None:
        if (now := self._runtime.clock.now()) >= self._clear_at:
            self._clear_at = now + _CLEAR_EVERY
            for connection in self._profiles.known():
                briefs.clear_unused(connection.profile, now)

    def _profile(self, conversation: str, turn: Turn) -> Profile | None:
        with suppress(ConfigError):
            return (
                self._briefed.get(turn.id) or self._workplaces.connection_in(conversation).profile
            )
        return None

    def _space(self, conversation: str) -> str:
        return self._conversations[conversation].space


def _name(turn: Turn, run_index: int) -> str:
    return f"{mark_of(turn.id, run_index)}.json"
