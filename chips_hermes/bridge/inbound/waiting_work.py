"""Takes back the turns that wait for someone who may no longer give any."""

import asyncio
from contextlib import suppress

from chips_hermes.base.record import Record
from chips_hermes.bridge.directory.history import History
from chips_hermes.bridge.inbound.authorization import Authorization
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.chips import events, ids
from chips_hermes.chips.events import Message
from chips_hermes.store.table import BadRecord, Schema, Table
from chips_hermes.turn import folding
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
        self._in_doubt: set[str] = set()  # Hermes was being asked when these were judged.
        runtime.hooks.before_run.append(self._before_run)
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
        dropped = [request.turn for request in barred.values()]
        if begun and current and (allowed := self._allowed_part(conversation, current, begun)):
            self._turns.rewrite(conversation, current.entry, folding.holding(begun, allowed))
            dropped += [each.message_id for each in begun.messages if each not in allowed]
            begun = None
        if dropped:
            what, it = (
                ("a message", "it") if len(dropped) == 1 else (f"{len(dropped)} messages", "them")
            )
            key = ids.derive("barred", dropped[0])
            self._outbox.post(conversation, key, _DROPPED.format(what=what, it=it))
        # From the back of the queue, since taking out the first begins the next.
        for entry, request in reversed(barred.items()):
            self._givers.remove(request.turn)
            self._turns.withdraw(conversation, entry, _NOT_STARTED)
        if begun and current and _is_unasked(current):
            self._turns.withdraw(conversation, current.entry, _NOT_STARTED)
        elif begun and self._turns.is_being_asked(conversation):
            self._in_doubt.add(conversation)

    async def _before_run(self, conversation: str) -> dict[str, object]:
        """Judge again a request that Hermes has turned away since it was last judged."""
        if conversation in self._in_doubt:
            self._in_doubt.discard(conversation)
            with self._runtime.db.transaction():
                self._judge(conversation)
            await asyncio.sleep(0)  # If that ended the turn, its work is cancelled here.
        return {}

    def _allowed_part(self, conversation: str, turn: Turn, request: Request) -> list[Message]:
        """List the messages with which a folded turn can go on."""
        if request.words or not self._turns.can_change(conversation, turn.entry):
            return []
        return [each for each in request.messages if not self._is_barred_writer(each)]

    def _is_barred(self, request: Request) -> bool:
        if request.message:
            return any(map(self._is_barred_writer, request.messages))
        giver = self._givers.get(request.turn)
        return self._authorization.bars(giver.person if giver else request.asker)

    def _is_barred_writer(self, message: Message) -> bool:
        return self._authorization.bars(message.sender.participant_id)


def _is_unasked(turn: Turn) -> bool:
    return turn.phase is Phase.PREPARING and turn.run.index == 0
