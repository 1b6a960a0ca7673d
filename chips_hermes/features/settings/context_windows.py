"""How full each agent's context window is, the limit at which it compacts, and Compact now."""

import logging

from chips_hermes.base.record import Record
from chips_hermes.bridge.control.server import Command, Result
from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.bridge.directory.records import Compaction, Conversation, Conversations, Reading
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.bridge.turns.queue import FIRST, IN_ORDER
from chips_hermes.chips import ids
from chips_hermes.chips.text import in_brief
from chips_hermes.errors import BridgeError
from chips_hermes.features.settings.members import Member, Members
from chips_hermes.features.settings.setting import (
    NEEDS_PLUGIN,
    ORIGIN,
    Json,
    Sender,
    Setting,
    editable,
    timestamp,
)
from chips_hermes.hermes import compression, sessions
from chips_hermes.hermes.events import Spent
from chips_hermes.hermes.runs import Abilities
from chips_hermes.store.table import Schema, Table
from chips_hermes.turn.request import Request
from chips_hermes.turn.state import Turn

log = logging.getLogger(__name__)

_LIMITS = (10, 20, 30, 40, 50, 60, 70)
_LEAST_TOKENS = 36_000  # Under this, Hermes's own prompt and tools would soon bring it on again.
_COMPACT = "context_window.compact"
_WORDS = "This conversation is being compacted. Nobody has written. Reply with only NO_REPLY."
_UNCHANGED = (
    "Nothing was compressed: Hermes found too little to sum up, or could not make the summary. "
    "For a fresh start, send `!new`."
)


class Window(Record):
    """What a person has set for an agent's context window, and their last Compact now."""

    limit: int | None = None  # In percent.
    turn: str | None = None  # The turn that compacts it, while that waits or runs.
    compacting_in: str | None = None  # That turn's conversation.
    asked: float = 0  # When it was asked for.
    did: float | None = None  # When the compaction that it brought about happened.
    tells_room: bool = False  # It was asked for by a command, whose room hears what came of it.


WINDOWS = Schema("settings_windows", Window)


class CompactCommand(Command):
    """Compacts a conversation before anything else that waits in it, and tells its room."""

    name = "compact"
    conversation: str
    cause: str  # A repeat with the same one does nothing.


class ContextWindows(Setting):
    """Shows the newest reading of each agent's window, and has the plugin compact it."""

    accepts, route = "context_windows", "context-window"
    frames = ("context_window.change", _COMPACT)

    def __init__(
        self,
        runtime: Runtime,
        members: Members,
        sender: Sender,
        conversations: Conversations,
        turns: TurnDriver,
        outbox: Outbox,
    ) -> None:
        super().__init__(runtime, members, sender)
        self._conversations, self._turns, self._outbox = conversations, turns, outbox
        self._windows = self.by_agent = Table(runtime.db, WINDOWS)
        self._grounds: dict[ProfileConnection, object] = {}
        # By conversation with a turn going: its session's totals before the run.
        self._totals: dict[str, Json] = {}
        hooks = runtime.hooks
        hooks.before_run.append(self._before_run)
        hooks.tuning.append(self._tuning)
        hooks.measured.add(lambda key: self.changed([conversations[key].agent]))
        hooks.turn_ended[ORIGIN] = self._on_turn_ended

    def copy(self, owner: str) -> Json | None:
        member, own = self.members.by_id[owner], self._window(owner)
        conversation = self.members.conversation(member)
        if conversation is None or not (reading := conversation.reading) or not reading.limit:
            return None
        why_not = self._why_not(member)
        copy: Json = {
            "used": reading.used,
            "window": reading.limit,
            "as_of": timestamp(reading.at),
            "compacts": not why_not,
            **({"why_not": why_not} if why_not else {}),
            **editable(why_not),
        }
        if model := in_brief(reading.model or "", 120):
            copy["model"] = model
        if member.connection.profile.home:
            copy["limit"] = self._limit(member, reading.limit)
        if own.compacting_in == conversation.id and self._turns.is_busy(conversation.id):
            copy["compacting"] = (
                "running" if self._is_compacting(own, conversation.id) else "queued"
            )
        # One that came in a conversation's first run has no reading from before it.
        if conversation.compactions and (last := conversation.compactions[-1]).before:
            asked = last.at == own.did or copy.get("compacting") == "running"
            by = "asked" if asked and last.at > own.asked else "itself"
            copy["last"] = {
                "at": timestamp(last.at),
                "from": last.before,
                "to": last.after,
                "by": by,
            }
        return copy

    async def change(self, owner: str, frame: Json) -> None:
        member, copy, at = self.members.by_id[owner], self.copy(owner) or {}, frame.get("at")
        limit = copy.get("limit", {})
        if frame["frame"] != _COMPACT and at == limit.get("at"):
            return
        if why_not := self._why_not(member):
            raise BridgeError(why_not)
        if frame["frame"] == _COMPACT:
            if "compacting" not in copy:
                self._compact(member, self.members.conversation(member), frame[self.id_field])
        elif at == limit.get("default"):
            self._set_limit(owner, None)
        elif type(at) is int and at in limit.get("choices", ()):
            self._set_limit(owner, at)
        else:
            raise BridgeError("That is not a limit on offer.", "Pick one of those listed.")

    async def command(self, command: CompactCommand, _: str) -> Result:
        member = self.members.addressed_in(command.conversation)
        await member.connection.abilities()
        if why_not := self._why_not(member):
            raise BridgeError("I cannot compress this conversation.", why_not)
        conversation = self._conversations[command.conversation]
        if await sessions.get(member.connection.client, conversation.session) is None:
            raise BridgeError("There is nothing to compress yet.")
        self._compact(member, conversation, command.cause, tells_room=True)
        return {}

    async def look(self) -> None:
        for connection in self.members.connections:
            grounds = (self.members.has_plugin(connection), connection.setting("compression"))
            if self._grounds.get(connection) != grounds:
                self._grounds[connection] = grounds
                self.changed(self.members.on(connection))

    def _window(self, agent: str) -> Window:
        return self._windows.get(agent) or Window()

    def _set_limit(self, agent: str, limit: int | None) -> None:
        with self._windows.changing(agent, Window()) as window:
            window.limit = limit

    def _is_compacting(self, window: Window, conversation: str) -> bool:
        turn = self._turns.current(conversation)
        return turn is not None and turn.id == window.turn

    def _tuning(self, conversation: str) -> Json:
        if (member := self.members.speaking_in(conversation)) is None:
            return {}
        own = self._window(member.id)
        wanted = {"limit": own.limit} if own.limit else {}
        if self._is_compacting(own, conversation):
            self.changed([member.id])
            wanted["compact"] = True
        return wanted

    async def _before_run(self, conversation: str) -> Json:
        self._totals[conversation] = self._conversations[conversation].billed or {}
        return {}

    def _on_turn_ended(self, key: str, turn: Turn) -> None:
        if turn.unannounced and turn.run.failure:
            log.warning("%s failed in room %s. %s", turn.unannounced, key, turn.run.failure)
        before = self._totals.pop(key, None) if turn.run.asked_at else None
        if (member := self.members.speaking_in(key)) is None:
            return
        conversation = self._conversations[key]
        if self._window(member.id).turn == turn.id:
            self._note_compacted(member, conversation, turn)
        spent = turn.run.ended.usage if turn.run.ended else None
        measured = turn.run.plugin_active or turn.session
        if spent and spent.input_tokens and before is not None and not measured:
            self._read_from_usage(member, conversation, before, spent)

    def _note_compacted(self, member: Member, conversation: Conversation, turn: Turn) -> None:
        with self._windows.changing(member.id) as window:
            did = [each for each in conversation.compactions if each.at > window.asked]
            tells_room, window.tells_room = window.tells_room, False
            window.turn, window.compacting_in, window.did = None, None, did[-1].at if did else None
        if not did:
            log.warning("Compact now changed nothing: Hermes found too little, or failed.")
        if tells_room and (did or not (turn.stopped or turn.run.failure)):
            words = _compressed(did[-1]) if did else _UNCHANGED
            self._outbox.post(conversation.id, f"{turn.id}:compacted", words)
        self.changed([member.id])

    def _read_from_usage(
        self, member: Member, conversation: Conversation, before: Json, spent: Spent
    ) -> None:
        """Take a run's usage as a reading, if it made one model call: it is the sum over them."""
        after = conversation.billed or {}
        earlier = before.get("api_call_count", 0) if before.get("id") == after.get("id") else 0
        if after.get("api_call_count", 0) - earlier != 1:
            return
        with self._conversations.changing(conversation.id) as record:
            record.reading = Reading(
                used=(spent.input_tokens or 0) + (spent.output_tokens or 0),
                limit=member.connection.window,
                model=spent.model or after["model"],
                session=record.session,
                at=self.clock.now(),
                summary=record.reading.summary if record.reading else None,
            )
        self.changed([member.id])

    def _compact(
        self,
        member: Member,
        conversation: Conversation | None,
        change: str,
        *,
        tells_room: bool = False,
    ) -> None:
        if conversation is None or not conversation.present:
            raise BridgeError("This agent is in no room.", "Add it to one first.")
        if conversation.paused:
            raise BridgeError("The agents in its room are paused.", "Let them carry on first.")
        turn, now = ids.derive("run", conversation.id, "compact", change), self.clock.now()
        request = Request(
            turn=turn, at=now, goal="Compact now", kind="heartbeat", words=_WORDS, origin=ORIGIN
        )
        if tells_room:  # A person is waiting, so it shows as a turn, which can be stopped.
            request.kind, request.goal = "words", "Compress this conversation"
        with self.db.transaction():
            if self._turns.knows(turn):
                return
            with self._windows.changing(member.id, Window()) as window:
                window.turn, window.compacting_in, window.asked = turn, conversation.id, now
                window.tells_room = tells_room
            self._turns.add(conversation.id, request, FIRST if tells_room else IN_ORDER)

    def _limit(self, member: Member, window: int) -> Json:
        """Describe the limits. Hermes checks its own first, so only a lower one can hold."""
        usual = compression.own_limit(member.connection.setting("compression"), window)
        own = None if self._why_not(member) else self._window(member.id).limit
        lower = [at for at in _LIMITS if window * at >= _LEAST_TOKENS * 100 and at < (usual or 100)]
        at = min(filter(None, (own, usual)), default=None)
        choices = sorted({*lower, *filter(None, (at, usual))}) or [_LIMITS[-1]]
        return {"at": at, "choices": choices, "default": usual, "may_turn_off": usual is None}

    def _why_not(self, member: Member) -> str:
        if member.connection.profile.home is None:
            return "Hermes is on another machine, where only its own config decides."
        if Abilities.of(member.connection.health.features).keeps_runs:
            return "This Hermes lets only its own config decide."
        return "" if self.members.has_plugin(member.connection) else NEEDS_PLUGIN


def _compressed(compaction: Compaction) -> str:
    before = f" from {compaction.before:,}" if compaction.before else ""
    return f"Compressed this conversation{before} to {compaction.after:,} tokens."
