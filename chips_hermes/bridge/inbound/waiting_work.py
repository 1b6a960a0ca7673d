"""Takes back the turns that wait for someone who may no longer give any."""

from contextlib import suppress

from chips_hermes.base.record import Record
from chips_hermes.bridge.directory.history import History, Outcome
from chips_hermes.bridge.inbound.authorization import Authorization
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.chips import events, ids
from chips_hermes.store.table import BadRecord, Schema, Table
from chips_hermes.turn import inputs
from chips_hermes.turn.request import Request
from chips_hermes.turn.state import Phase, Turn

_NOT_STARTED = "This message was not started, since its writer may no longer give me work."
_DROPPED = "I did not start {what}, since whoever wrote {it} may no longer give me work."


class Giver(Record):
    """The person behind a request that has no message to name them."""

    conversation: str
    person: str


GIVERS = Schema("givers", Giver)


class WaitingWork:
    """Holds each request to `allow` until Hermes is asked for it. A run that has begun goes on."""

    def __init__(
        self,
        runtime: Runtime,
        history: History,
        authorization: Authorization,
        outbox: Outbox,
        turns: TurnDriver,
    ) -> None:
        self._runtime, self._history, self._authorization = runtime, history, authorization
        self._outbox, self._turns = outbox, turns
        self._givers = Table(runtime.db, GIVERS)
        runtime.hooks.reconfigured.add(self.judge_again)
        runtime.hooks.turn_ended["givers"] = lambda _, turn: self._givers.remove(turn.id)

    def listen(self, router: Router) -> None:
        """Add its handlers, which belong after those that make turns of the same events."""
        router.on(events.Steer, self._on_steer)
        router.on(events.QuestionAnswered, self._on_answer)

    def note(self, turn: str, person: str) -> None:
        """Record who called for a turn, if it is in a queue."""
        queue, conversation = self._turns.queue, self._history.conversation_of(turn) or ""
        queued = (queue.unchecked(entry).get("turn") for entry in queue.entries(conversation))
        if turn in queued and turn not in self._givers:
            self._givers.put(turn, Giver(conversation=conversation, person=person))

    def judge_again(self) -> None:
        """Drop each request whose giver is known not to be allowed, and tell its room."""
        for conversation in self._turns.queue.conversations():
            with self._runtime.failures.change("Checking whose work waits", conversation):
                self._judge(conversation)

    def _on_steer(self, steer: events.Steer) -> None:
        self.note(ids.derive("run", steer.id), steer.sender.participant_id)

    def _on_answer(self, event: events.QuestionAnswered) -> None:
        self.note(ids.derive("run", event.ask_id), event.answered_by)

    def _judge(self, conversation: str) -> None:
        queue, current = self._turns.queue, self._turns.current(conversation)
        barred: dict[int, Request] = {}
        for entry in queue.entries(conversation):
            with suppress(BadRecord):  # Such a request is set aside when its time comes.
                request = queue.request(entry)
                if self._is_barred(request):
                    barred[entry] = request
        begun = barred.pop(current.entry, None) if current else None
        for entry, request in barred.items():
            queue.remove(entry)
            self._givers.remove(request.turn)
            self._history.set_outcome(
                request.turn, Outcome(origin=request.origin, status="stopped")
            )
        if barred:
            what, it = (
                ("a message", "it") if len(barred) == 1 else (f"{len(barred)} messages", "them")
            )
            key = ids.derive("barred", barred[min(barred)].turn)
            self._outbox.post(conversation, key, _DROPPED.format(what=what, it=it))
        # Last, since the end of a turn begins the next.
        if begun and current and _is_unasked(current):
            self._turns.feed(conversation, inputs.GaveUp(_NOT_STARTED))

    def _is_barred(self, request: Request) -> bool:
        if request.message:
            return self._authorization.bars(request.message.sender.participant_id)
        giver = self._givers.get(request.turn)
        return giver is not None and self._authorization.bars(giver.person)


def _is_unasked(turn: Turn) -> bool:
    return turn.phase is Phase.PREPARING and turn.run.index == 0
