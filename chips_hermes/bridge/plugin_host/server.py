"""Hears what the plugin says of a run, and answers the calls that it holds."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from chips_hermes.base.sockets import socket_path
from chips_hermes.bridge.directory.history import History
from chips_hermes.bridge.directory.records import Compaction, Conversations, Reading
from chips_hermes.bridge.inbound.dial import Dial
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.plugin_host.tools import Answer, Relayed, Tools, refused
from chips_hermes.bridge.runtime.line_server import LineServer
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.errors import HermesError
from chips_hermes.hermes import plugin_events as plugin
from chips_hermes.hermes.events import Event
from chips_hermes.turn import costs, steering, tool_gates
from chips_hermes.turn.state import Phase, Turn
from chips_hermes.turn.tool_gates import Verdict

log = logging.getLogger(__name__)

_COMPACTIONS_KEPT = 50
_LIFE = (plugin.Delegated, plugin.Returned)  # Of a sub-agent. Only its lane needs them.
_OVER = "The turn is over."
_UNREADABLE: Verdict = {"why": "the bridge could not read the call"}
_FAULT: Verdict = {"why": "the bridge met a fault of its own"}
_TOO_LATE: Verdict = {"why": "nobody gave it in time"}


class PluginServer:
    """Serves the plugin's socket. Whatever goes wrong, the answer allows nothing."""

    def __init__(
        self,
        runtime: Runtime,
        state: Path,
        chips: ChipsLink,
        conversations: Conversations,
        history: History,
        outbox: Outbox,
        turns: TurnDriver,
        dial: Dial,
    ) -> None:
        self.tools = Tools(runtime.failures)
        self._runtime, self._clock, self._chips = runtime, runtime.clock, chips
        self._conversations, self._history = conversations, history
        self._outbox, self._turns, self._dial = outbox, turns, dial
        self.socket = LineServer(socket_path(state, "plugin"), runtime.background, self._answer)

    async def resume(self) -> None:
        """Listen if a call may be waiting from before a restart."""
        if not self._turns.queue.is_empty():
            with suppress(HermesError):
                await self.listen()

    async def listen(self) -> None:
        try:
            await self.socket.listen()
        except OSError as error:
            folder = self.socket.path.parent
            raise HermesError(
                f"The plugin's socket cannot be made in {folder}: {error.strerror}.",
                "Remove that folder, then send the message again.",
            ) from None

    async def _answer(self, fields: dict[str, Any] | None) -> Answer:
        try:
            if fields is None:
                raise ValueError
            kind = plugin.KINDS.get(str(fields.get("type")))
            event = kind.model_validate(fields) if kind else None
            relayed = Relayed.model_validate(fields) if fields.get("type") == "tool" else None
        except ValueError:
            log.warning("The plugin sent what cannot be read.")
            return _UNREADABLE
        with self._runtime.failures.contain("Acting on what the plugin said"):
            turn, run_index = str(fields.get("turn")), fields.get("leg")
            if relayed:
                return await self._run_tool(turn, run_index, relayed)
            return await self._hear(turn, run_index, event)
        return _FAULT

    async def _run_tool(self, turn_id: str, run_index: object, relayed: Relayed) -> Answer:
        """Run a feature's tool for as long as the run that called it may still act."""
        conversation = self._history.conversation_of(turn_id) or ""

        def acting() -> Turn | None:
            turn = self._going(conversation, turn_id, run_index)
            return None if turn is None or turn.run.halting_since else turn

        if (turn := acting()) is None:
            return refused(_OVER)
        async with asyncio.TaskGroup() as group:
            work = group.create_task(self.tools.run(conversation, turn, relayed))
            over = group.create_task(
                self._runtime.changes.until(conversation, lambda: not acting())
            )
            await asyncio.wait([work, over], return_when=asyncio.FIRST_COMPLETED)
            work.cancel()
            over.cancel()
        return refused(_OVER) if work.cancelled() else work.result()

    async def _hear(self, turn_id: str, run_index: object, event: Event | None) -> Verdict:
        conversation = self._history.conversation_of(turn_id) or ""
        going = partial(self._going, conversation, turn_id, run_index)
        if event is None:
            answers = self._chips.live.is_set() and going() is not None
            return {"chips": answers and self._dial.chips_judges(self._conversations[conversation])}
        if isinstance(event, plugin.Gated) and self._is_allowed(conversation, event, going()):
            return {"allow": True}
        with self._runtime.db.transaction():
            if conversation and (isinstance(event, _LIFE) or getattr(event, "agent", "")):
                event = self._runtime.hooks.show_subagent(conversation, turn_id, event)
            if isinstance(event, _LIFE):
                return {}
            if turn := going():
                if isinstance(event, plugin.Used) and not (event.subagent or turn.session):
                    event = self._measure(conversation, event)
                if isinstance(event, plugin.CallEnded) and event.call in turn.run.gates:
                    event = event.model_copy(update={"smart": False})  # So it was not unasked.
                self._turns.feed(conversation, event)
            elif isinstance(event, plugin.Used) and event.subagent and not event.in_lane:
                self._outbox.send(conversation, *costs.late(turn_id, event.id, event.spent))
        if isinstance(event, plugin.Gated | plugin.Questioned):
            return await self._await_a_person(conversation, event, going)
        if isinstance(event, plugin.CallStarted) and event.lane_stopped:
            return {"stopped": True}
        return {"words": steering.for_the_plugin(turn.run) if (turn := going()) else {}}

    def _going(self, conversation: str, turn_id: str, run_index: object) -> Turn | None:
        """Give the turn, if this very run of it may be going."""
        turn = self._turns.current(conversation)
        same = turn is not None and (turn.id, turn.run.index) == (turn_id, run_index)
        return turn if turn and same and turn.phase in (Phase.ASKING, Phase.RUNNING) else None

    def _is_allowed(self, conversation: str, gated: plugin.Gated, turn: Turn | None) -> bool:
        """Say whether a standing yes lets this call through with no card."""
        if turn is None or turn.stopped or gated.call in turn.run.gates:
            return False
        record, rule = self._conversations[conversation], tool_gates.rule_for(gated)
        return self._dial.stands(record, rule, flagged=bool(gated.danger))

    async def _await_a_person(
        self,
        conversation: str,
        event: plugin.Gated | plugin.Questioned,
        going: Callable[[], Turn | None],
    ) -> Verdict:
        look = tool_gates.verdict if isinstance(event, plugin.Gated) else tool_gates.answer

        def answer() -> Verdict | None:
            return look(going() or Turn(id="", entry=0), event.call)

        try:
            async with asyncio.timeout(max(event.deadline - self._clock.now(), 0) + 1):
                await self._runtime.changes.until(conversation, answer)
        except TimeoutError:
            return _TOO_LATE if isinstance(event, plugin.Gated) else {"timed_out": True}
        return answer() or {}

    def _measure(self, conversation: str, used: plugin.Used) -> plugin.Used:
        """Store how full the context window is, and work out whether it was just compacted."""
        with self._conversations.changing(conversation) as record:
            before, now = record.reading, self._clock.now()
            summary = before.summary if before else None
            compacted = used.summary not in ("", summary)
            if compacted:
                was = before.used if before else None
                compaction = Compaction(at=now, before=was, after=used.filled)
                record.compactions = [*record.compactions, compaction][-_COMPACTIONS_KEPT:]
            record.reading = Reading(
                used=used.filled,
                limit=used.limit,
                model=used.spent.model,
                session=record.session,
                at=now,
                summary=used.summary or summary,
            )
        self._runtime.db.once_committed(partial(self._runtime.hooks.measured.fire, conversation))
        return used.model_copy(update={"compacted": compacted})
