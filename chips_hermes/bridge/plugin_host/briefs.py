"""What the plugin is told of each run: its folder, the dial, and where the bridge listens."""

import logging
from contextlib import suppress

from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.inbound.dial import Dial
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.plugin_host.server import PluginServer
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.driver import TurnDriver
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
    """Leaves a brief in the plugin's folder for each run, and takes it away when the turn ends."""

    def __init__(
        self,
        runtime: Runtime,
        conversations: Conversations,
        workplaces: Workplaces,
        outbox: Outbox,
        turns: TurnDriver,
        dial: Dial,
        server: PluginServer,
    ) -> None:
        self._runtime, self._conversations, self._workplaces = runtime, conversations, workplaces
        self._outbox, self._turns, self._dial, self._server = outbox, turns, dial, server
        self._warned: set[str] = set()
        hooks = runtime.hooks
        hooks.before_run.append(self._leave)
        hooks.instructions.append(self._instructions)
        hooks.dial_turned.add(self._renew)
        hooks.turn_ended["plugin"] = self._take

    def _is_installed(self, conversation: str) -> bool:
        return bool(plugin.installed(self._workplaces.connection_in(conversation).profile))

    async def _leave(self, conversation: str) -> dict[str, object]:
        if self._is_installed(conversation):
            await self._server.listen()
            self._write(conversation)
        return {}

    def _renew(self) -> None:
        for conversation in self._turns.queue.conversations():
            with self._runtime.failures.attempt("Telling the plugin of the dial") as attempt:
                self._write(conversation)
            if attempt.error:
                log.warning("The plugin was not told that the dial has moved. %s", attempt.error)

    def _instructions(self, conversation: str) -> str:
        return _ASKING if self._is_installed(conversation) else ""

    def _take(self, conversation: str, turn: Turn) -> None:
        with suppress(ConfigError):
            profile, run = self._workplaces.connection_in(conversation).profile, turn.run
            for index in range(run.index + 1):
                plugin.take_brief(profile, mark_of(turn.id, index))
            unseen = turn.tools and run.watched and not (run.plugin_active or turn.resumed)
            if unseen and conversation not in self._warned and plugin.installed(profile):
                level, _ = self._dial.setting(self._conversations[conversation].space)
                if level is not None:
                    self._warned.add(conversation)
                    self._outbox.post(conversation, f"{turn.id}:dial", _NOT_IN_FORCE)

    def _write(self, conversation: str) -> None:
        if (turn := self._turns.current(conversation)) is None:
            return
        agent = self._workplaces.context(conversation)
        connection, tuning = agent.connection, self._runtime.hooks.tuning
        level, has_rules = self._dial.setting(self._conversations[conversation].space)
        on_this_machine = connection.setting("terminal", "backend") in (None, "local")
        # A released plugin reads these names.
        brief = {
            "turn": turn.id,
            "leg": turn.run.index,
            "socket": str(self._server.socket.path),
            "folder": str(agent.folder) if on_this_machine else None,
            "level": level,
            "has_rules": has_rules,
            "wait": connection.approval_timeout() or _WAIT,
            "window": connection.window,
            "tuning": {
                name: value for hook in tuning for name, value in hook(conversation).items()
            },
        }
        try:
            plugin.leave_brief(connection.profile, mark_of(turn.id, turn.run.index), brief)
        except OSError as error:
            raise HermesError(
                f"The chips plugin's folder cannot be written: {error.strerror}.",
                "Check its owner and the disk, or remove the plugin: chips-hermes setup --undo",
            ) from None
