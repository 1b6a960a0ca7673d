"""Feeds each conversation's turn its inputs, and stores what the core makes of them.

A conversation has one turn at a time, in the order of its queue. This module does no I/O but the
state's: once a transition is committed, it hands that to whoever carries out the effects.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from chips_hermes.bridge.directory.history import History, Outcome
from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.bridge.turns.queue import FIRST, IN_ORDER, RequestQueue
from chips_hermes.bridge.turns.release import Release
from chips_hermes.chips import ids
from chips_hermes.chips.outgoing import RunFailed
from chips_hermes.hermes import sessions
from chips_hermes.hermes.events import SubagentDone, SubagentStarted
from chips_hermes.store.table import BadRecord, Schema, Table
from chips_hermes.turn import core, effects, inputs, prompt
from chips_hermes.turn.request import CHAT, Request
from chips_hermes.turn.state import Phase, Turn
from chips_hermes.turn.terms import Terms
from chips_hermes.turn.transition import Transition

ACTIVE_TURNS = Schema("active_turns", Turn)
LONGEST_QUEUE = 500
_FULL = f"This room has {LONGEST_QUEUE} messages waiting. Send this one again when it has fewer."
_MAY_HAVE_RUN = "Some of the work may have been done. Check, then send the message again."


class Tick(Task):
    kind = "turns.tick"
    work = "Timing a turn"
    conversation: str


class TellEnded(Task):
    """A call of a `turn_ended` hook that failed."""

    kind = "turns.tell_ended"
    work = "Following up on a turn"
    conversation: str
    listener: str
    turn: Turn


class RunCommand(Task):
    """A room command whose time has come. `inbound.commands` carries it out."""

    kind = "turns.run_command"
    work = "A command"
    conversation: str
    request: Request


class Unreadable(Task):
    """A turn or a request that was set aside, as it was stored."""

    kind = "turns.unreadable"
    work = "Carrying on with a turn"
    conversation: str
    fields: dict[str, Any]


class TurnDriver:
    """The one writer of turns. Every change that it makes is in one transaction."""

    def __init__(
        self, runtime: Runtime, conversations: Conversations, history: History, outbox: Outbox
    ) -> None:
        self._runtime, self._db, self._clock = runtime, runtime.db, runtime.clock
        self._conversations, self._history, self._outbox = conversations, history, outbox
        self._turns = Table(runtime.db, ACTIVE_TURNS)
        self.queue = RequestQueue(runtime.db)
        self.carry_out: Callable[[str, Transition], None] = lambda *_: None  # Set by the runner.
        self.terms_in: Callable[[str], Terms] = lambda _: Terms()
        self.folds: Callable[[], bool] = lambda: False  # Whether waiting messages become one turn.
        runtime.tasks.register(Tick, self._tick)
        runtime.tasks.register(TellEnded, self._tell_ended_again)

    def current(self, conversation: str) -> Turn | None:
        return self._turns.get(conversation)

    def is_busy(self, conversation: str) -> bool:
        return self.queue.first(conversation) is not None

    def knows(self, turn: str) -> bool:
        return self._history.conversation_of(turn) is not None

    def add(self, conversation: str, request: Request, rank: int = IN_ORDER) -> None:
        """Queue a turn. A request that is already known is ignored.

        Whoever calls for one hears of its end through `turn_ended`, and `History.outcome` keeps it.
        """
        with self._db.transaction():
            if self._history.add_turn(request.turn, conversation, self._clock.now()):
                self._enqueue(conversation, request, rank)

    def feed(
        self, conversation: str, given: inputs.Input, turn: str | None = None
    ) -> Transition | None:
        """Give the turn that is going an input. None if there is none, or another than `turn`."""
        with self._db.transaction():
            current = self.current(conversation)
            if current is None or turn not in (None, current.id):
                return None
            hooks, spent = self._runtime.hooks, current.spent
            if isinstance(given, SubagentStarted | SubagentDone):
                given = hooks.show_subagent(conversation, current.id, given)
            terms = self.terms_in(conversation)
            transition = core.advance(current, given, self._clock.now(), terms)
            self._apply(conversation, transition)
            if current.spent != spent and current.phase is not Phase.OVER:
                hooks.spent.fire(conversation, current)
            if current.phase is Phase.OVER:
                self._begin_next(conversation)
        return transition

    def resume(self) -> None:
        """Carry on with every stored turn, after a start."""
        for conversation in self.queue.conversations():
            with self._runtime.failures.change(Unreadable.work, conversation):
                try:
                    self.current(conversation)
                except BadRecord as error:
                    self._set_turn_aside(conversation, error)
                if not self.feed(conversation, inputs.Resumed()):
                    self._begin_next(conversation)

    def abandon(self, conversation: str) -> None:
        """Stop the conversation's turn, and drop those that wait."""
        turn = self.current(conversation)
        for entry in self.queue.entries(conversation):
            if turn is None or entry != turn.entry:
                self._drop(conversation, entry)
        self.feed(conversation, inputs.Stopped())

    def can_change(self, conversation: str, entry: int) -> bool:
        """Say whether neither Hermes nor a command's handler has been given a request yet."""
        turn = self.current(conversation)
        if turn and turn.entry == entry:
            return turn.phase is Phase.PREPARING and not (turn.run.index or turn.run.false_starts)
        return not self._runtime.tasks.pending(_subject(self.queue.unchecked(entry).get("turn")))

    def is_being_asked(self, conversation: str) -> bool:
        """Say whether Hermes has yet to take or turn away the first request of the turn."""
        turn = self.current(conversation)
        return turn is not None and turn.phase is Phase.ASKING and not turn.run.index

    def rewrite(self, conversation: str, entry: int, request: Request) -> None:
        """Replace a request that can still be changed."""
        self.queue.rewrite(entry, request)
        if (turn := self.current(conversation)) and turn.entry == entry and request.message:
            turn.asker = request.message.sender.participant_id
            self._turns.put(conversation, turn)

    def withdraw(self, conversation: str, entry: int, why: str) -> None:
        """Take a request back. If Chips shows its turn already, that fails in these words."""
        if (turn := self.current(conversation)) and turn.entry == entry:
            self.feed(conversation, inputs.GaveUp(why))
        else:
            self._drop(conversation, entry)
            self._begin_next(conversation)

    def is_unanswered(self, task: RunCommand) -> bool:
        """Say whether a command has been neither answered, nor taken back, nor made a turn."""
        turn = task.request.turn
        return self._history.outcome(turn) is None and not self._is_a_turn(task.conversation, turn)

    def conclude_command(self, task: RunCommand, successor: Request | None) -> None:
        """End a command, or have a turn take its id and its place if the agent is still there."""
        conversation, turn = task.conversation, task.request.turn
        entry = self.queue.entry_of(conversation, turn)
        if successor is None or self._conversations.address(conversation) is None:
            self._history.set_reached(turn)  # So it is not told to the model as news of the room.
            self._history.set_outcome(turn, Outcome(origin=CHAT, status="completed"))
            if entry:
                self.queue.remove(entry)
        else:
            kind = "message" if successor.kind == "command" else successor.kind
            successor = successor.model_copy(update={"turn": turn, "kind": kind})
            if entry:
                self.queue.rewrite(entry, successor)
            else:
                self._enqueue(conversation, successor, IN_ORDER)
        self._runtime.changes.notify(conversation)
        self._begin_next(conversation)

    def _is_a_turn(self, conversation: str, turn: str) -> bool:
        entry = self.queue.entry_of(conversation, turn)
        return entry is not None and self.queue.unchecked(entry).get("kind") != "command"

    def _enqueue(self, conversation: str, request: Request, rank: int) -> None:
        if self.queue.length(conversation) >= LONGEST_QUEUE:
            refused = core.begin(request, 0, self._clock.now(), _FULL)
            self._outbox.send(conversation, *refused.events)
            self._end_unstarted(conversation, refused.turn)
        else:
            self.queue.add(conversation, request, rank)
            self._begin_next(conversation)

    def _begin_next(self, conversation: str) -> None:
        while conversation not in self._turns and (entry := self.queue.first(conversation)):
            try:
                request = self.queue.request(entry)
            except BadRecord as error:
                self._set_aside(conversation, entry, self.queue.unchecked(entry), error)
                continue
            if request.kind == "command":
                tasks, subject = self._runtime.tasks, _subject(request.turn)
                if not tasks.pending(subject):
                    tasks.add(RunCommand(conversation=conversation, request=request), subject)
                return
            if self.folds():
                request = self.queue.fold_into(conversation, entry, request)
            if request.session:
                with self._conversations.changing(conversation) as record:
                    record.former = list(dict.fromkeys([*record.former, request.session]))
            self._runtime.hooks.request_begun.fire(conversation, request)
            self._apply(conversation, core.begin(request, entry, self._clock.now()))

    def _apply(self, conversation: str, transition: Transition) -> None:
        turn, tasks = transition.turn, self._runtime.tasks
        self._outbox.send(conversation, *transition.events)
        for effect in transition.effects:
            self._record(conversation, turn, effect, transition.now)
        if (due := core.due(turn)) is None:
            tasks.cancel_timer(Tick, conversation)
        else:
            tasks.set_timer(Tick(conversation=conversation), conversation, due)
        # Before the hooks, one of which may begin the next turn.
        self._db.once_committed(partial(self.carry_out, conversation, transition))
        self._runtime.changes.notify(conversation)
        if turn.phase is Phase.OVER:
            self._turns.remove(conversation)
            for folded in self.queue.folded(turn.entry):
                self._history.set_outcome(folded, _outcome_of(turn))
            self.queue.remove(turn.entry)
            self._end(conversation, turn)
        else:
            self._turns.put(conversation, turn)

    def _record(self, conversation: str, turn: Turn, effect: effects.Effect, now: float) -> None:
        """Store what an effect changes in the conversation. A caller's session changes nothing."""
        changing = self._conversations.changing
        match effect:
            case effects.Note(text) if not turn.session:
                self._conversations.add_note(conversation, text)
            case effects.Requeue(words):
                goal = words.partition(" says:\n")[2] or words
                request = Request(turn=ids.derive("run", turn.id), at=now, goal=goal, words=words)
                self._history.add_turn(request.turn, conversation, now)
                self.queue.add(conversation, request, FIRST)
            case effects.Reached(notes):
                for reached in (turn.id, *self.queue.folded(turn.entry)):
                    self._history.set_reached(reached)
                with changing(conversation) as record:
                    record.notes = record.notes[notes:]
                    if turn.run.index == 0 and not turn.session:
                        record.catch_up, record.wanted = None, []
            case effects.Billed(totals) if not turn.session:
                with changing(conversation) as record:
                    record.billed = totals
            case effects.Allow(rule, for_good):
                keeper = self._conversations.room_of(conversation) if for_good else conversation
                with changing(keeper) as record:
                    record.allow(rule, for_good=for_good)
            case effects.CloseRun(completed):
                self._runtime.hooks.run_closed.fire(conversation, turn, completed)
            case effects.ReleaseRun(run):
                release = Release(conversation=conversation, run=run)
                self._runtime.tasks.add(release, f"release:{run}")
            case effects.ResetSession():
                with changing(conversation) as record:
                    record.move_to([sessions.name(conversation, turn.id)])
                    record.notes, record.catch_up, record.dropped = [], None, 0
                    record.allowed = []

    def _drop(self, conversation: str, entry: int) -> None:
        fields = self.queue.unchecked(entry)
        self.queue.remove(entry)
        turn_id, origin = str(fields.get("turn")), str(fields.get("origin", CHAT))
        dropped = Turn(id=turn_id, entry=entry, origin=origin, phase=Phase.OVER, stopped=True)
        self._end_unstarted(conversation, dropped)

    def _end_unstarted(self, conversation: str, turn: Turn) -> None:
        """Record a turn that never began. Only a caller needs to hear of that."""
        self._history.set_outcome(turn.id, _outcome_of(turn))
        if turn.origin in self._runtime.hooks.turn_ended:
            self._tell_ended(conversation, turn.origin, turn)

    def _end(self, conversation: str, turn: Turn) -> None:
        self._history.set_outcome(turn.id, _outcome_of(turn))
        for listener in self._runtime.hooks.turn_ended:
            self._tell_ended(conversation, listener, turn)

    def _tell_ended(self, conversation: str, listener: str, turn: Turn) -> None:
        failures = self._runtime.failures
        with failures.attempt(TellEnded.work) as attempt, self._db.savepoint():
            self._runtime.hooks.turn_ended[listener](conversation, turn)
        if attempt.error:
            task = TellEnded(conversation=conversation, listener=listener, turn=turn)
            failures.keep(task, f"ended:{conversation}", task.work, attempt.error)

    async def _tell_ended_again(self, task: TellEnded) -> None:
        if listener := self._runtime.hooks.turn_ended.get(task.listener):
            with self._db.transaction():
                listener(task.conversation, task.turn)

    async def _tick(self, task: Tick) -> None:
        self.feed(task.conversation, inputs.Tick())

    def _set_turn_aside(self, conversation: str, error: BadRecord) -> None:
        """Fail a turn that cannot be read, so that those behind it go on."""
        fields = self._turns.unchecked(conversation)
        waiting = self.queue.entries(conversation)
        entry = fields["entry"] if fields.get("entry") in waiting else waiting[0]
        request = self.queue.unchecked(entry)
        self._turns.remove(conversation)
        self._runtime.hooks.turn_lost.fire(conversation, str(request.get("turn")))
        if isinstance(turn := request.get("turn"), str) and not (
            fields.get("stopped") or fields.get("unannounced")
        ):
            why = f"{error.cause} {_MAY_HAVE_RUN}"
            ending = RunFailed(
                idempotency_key=f"{turn}:end", run_id=turn, error=why, retryable=True
            )
            self._outbox.send(conversation, ending)
        if not request.get("session"):
            self._conversations.add_note(conversation, prompt.after_failure(()))
        self._set_aside(conversation, entry, {"turn": fields, "request": request}, error)

    def _set_aside(
        self, conversation: str, entry: int, fields: dict[str, Any], error: BadRecord
    ) -> None:
        turn = str(self.queue.unchecked(entry).get("turn"))
        self._history.set_outcome(turn, Outcome(origin=CHAT, status="failed", error=error.cause))
        self.queue.remove(entry)
        task = Unreadable(conversation=conversation, fields=fields)
        self._runtime.failures.keep(task, f"ended:{conversation}", task.work, error)


def _subject(turn: object) -> str:
    """Name the subject of the task that carries out a command from the queue."""
    return f"command:{turn}"


def _outcome_of(turn: Turn) -> Outcome:
    if turn.stopped:
        return Outcome(origin=turn.origin, status="stopped")
    if turn.run.failure:
        return Outcome(origin=turn.origin, status="failed", error=turn.run.failure)
    return Outcome(origin=turn.origin, status="completed", reply=turn.reply)
