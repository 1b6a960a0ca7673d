"""Feeds each room's turn what happens, stores what it decides, and starts what it asks for.

A room has one turn at a time, in the order of its queue. A room with no work has no task.
"""

from __future__ import annotations

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from chips_hermes.bridge import parcels
from chips_hermes.bridge.work import errands, following, gathering, starting, tallying
from chips_hermes.bridge.work.work import Work
from chips_hermes.chips import ids
from chips_hermes.errors import ConfigError, HermesError, Revoked, StateError
from chips_hermes.hermes import sessions
from chips_hermes.store.records import Room
from chips_hermes.turn import core, effects, happenings, prompt
from chips_hermes.turn.move import Move
from chips_hermes.turn.state import Phase, Request, Turn

if TYPE_CHECKING:
    from chips_hermes.bridge.hub import Hub

log = logging.getLogger(__name__)

LONGEST_QUEUE = 500
FIRST, IN_ORDER, LAST = -1, 0, 1
_NOTES_KEPT = 50
_RULES_KEPT = 200
_FULL = f"This room has {LONGEST_QUEUE} messages waiting. Send this one again when it has fewer."
_DELETED = "This message was deleted before it was started."
_FAULT = "The bridge met a fault of its own. See `chips-hermes logs`, then send the message again."

Doer = Callable[[Work, Any], Awaitable[happenings.Anything | None]]
_DOERS: dict[type, Doer] = {
    effects.Start: starting.start,
    effects.Follow: following.follow,
    effects.Gather: gathering.gather,
    effects.Tally: tallying.tally,
    effects.Halt: errands.halt,
    effects.Hand: errands.hand,
    effects.Answer: errands.answer,
}


class Turns:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._store = hub, hub.store
        self._jobs: dict[str, asyncio.Task[None]] = {}
        self._timers: dict[str, asyncio.TimerHandle] = {}
        self._works: dict[str, Work] = {}

    def current(self, room: str) -> Turn | None:
        stored = self._store.rooms.turn(room)
        return Turn.model_validate_json(stored) if stored else None

    def add(self, room: Room, request: Request, rank: int = IN_ORDER) -> None:
        """Harmless to repeat."""
        now = time.time()
        with self._store.transaction():
            if not self._store.past.add_turn(request.turn, room.id, now):
                return
            if self._store.queue.length(room.id) >= LONGEST_QUEUE:
                self._hub.courier.send(room.id, *core.begin(request, 0, now, _FULL).events)
                return
            self._store.queue.add(room.id, request.model_dump_json(exclude_defaults=True), rank)
            self._begin_next(room.id)

    def feed(self, room: str, happening: happenings.Anything, turn: str | None = None) -> bool:
        """False if the room has no turn going, or another than `turn`."""
        with self._store.transaction():
            current = self.current(room)
            if current is None or turn not in (None, current.id):
                return False
            self._apply(room, core.advance(current, happening, time.time()))
            if current.phase is Phase.OVER:
                self._begin_next(room)
        return True

    def resume(self) -> None:
        for room in self._store.queue.rooms():
            with self._store.transaction():
                with self._store.rooms.changing(room) as record:
                    record.waiting_since = None  # The time that the bridge was off is not Hermes's.
                if not self.feed(room, happenings.Resumed()):
                    self._begin_next(room)

    def abandon(self, room: str) -> None:
        """Stop the room's turn, and forget those that wait."""
        turn = self.current(room)
        self._store.queue.clear(room, but=turn.entry if turn else None)
        self.feed(room, happenings.Stopped())

    def amend(self, room: str, message: str, words: str | None) -> None:
        """A message was edited, or with no words deleted. That counts until Hermes is asked."""
        queue, turn = self._store.queue, self.current(room)
        for entry in queue.about(room, message):
            begun = turn and turn.entry == entry
            if turn and begun and (turn.phase is not Phase.PREPARING or turn.leg):
                continue
            request = Request.model_validate_json(queue.request(entry))
            if words is not None and request.message:
                request.message = request.message.model_copy(update={"text": words})
                request.goal = prompt.goal(request.message)
                queue.rewrite(entry, request.model_dump_json(exclude_defaults=True))
            elif begun:
                self.feed(room, happenings.GaveUp(_DELETED))
            else:
                queue.remove(entry)

    def note(self, room: str, text: str) -> None:
        """Something for the model, at the room's next run."""
        with self._store.rooms.changing(room) as record:
            if text not in record.notes and len(record.notes) < _NOTES_KEPT:
                record.notes.append(text)

    def _begin_next(self, room: str) -> None:
        queue = self._store.queue
        while self._store.rooms.turn(room) is None and (entry := queue.first(room)) is not None:
            request = Request.model_validate_json(queue.request(entry))
            self._apply(room, core.begin(request, entry, time.time()))

    def _apply(self, room: str, move: Move) -> None:
        turn, over = move.turn, move.turn.phase is Phase.OVER
        self._store.rooms.set_turn(
            room, None if over else turn.model_dump_json(exclude_defaults=True)
        )
        self._hub.courier.send(room, *move.events)
        for effect in move.effects:
            self._record(room, turn, effect, move.now)
        if over:
            self._store.queue.remove(turn.entry)
            for hook in self._hub.hooks.turn_ended:
                hook(room, turn)
        self._store.once_committed(lambda: self._act(room, move))

    def _record(self, room: str, turn: Turn, effect: effects.Effect, now: float) -> None:
        match effect:
            case effects.Note(text):
                self.note(room, text)
            case effects.Requeue(words):
                goal = words.partition(" says:\n")[2] or words
                request = Request(turn=ids.derive("run", turn.id), at=now, goal=goal, words=words)
                self._store.past.add_turn(request.turn, room, now)
                self._store.queue.add(room, request.model_dump_json(), FIRST)
            case effects.Reached(notes):
                self._store.past.set_reached(turn.id)
                with self._store.rooms.changing(room) as record:
                    record.notes, record.waiting_since = record.notes[notes:], None
                    if turn.leg == 0:
                        record.catch_up, record.wanted = None, []
            case effects.Billed(totals):
                with self._store.rooms.changing(room) as record:
                    record.billed = totals
            case effects.Allow(rule):
                with self._store.rooms.changing(room) as record:
                    record.allowed = [*record.allowed, rule][-_RULES_KEPT:]
            case effects.Renew():
                with self._store.rooms.changing(room) as record:
                    record.move_to([sessions.name(room, turn.id)])
                    record.notes, record.catch_up, record.dropped = [], None, 0
                    record.allowed = []

    def _act(self, room: str, move: Move) -> None:
        turn, over = move.turn, move.turn.phase is Phase.OVER
        work = self._works.get(room)
        if work is None or work.id != turn.id:
            work = self._works[room] = Work(self._hub, room, turn.id)
        replaced = over or any(isinstance(effect, effects.Job) for effect in move.effects)
        if replaced and (job := self._jobs.pop(room, None)):
            job.cancel()
        for effect in move.effects:
            if type(effect) in _DOERS:
                task = self._hub.spawn(self._do, work, effect)
                if task and isinstance(effect, effects.Job):
                    self._jobs[room] = task
        if timer := self._timers.pop(room, None):
            timer.cancel()
        self._hub.changed(room)
        if over:
            del self._works[room]
            if turn.stopped:
                parcels.sweep(self._hub.courier.spool, (), turn.id)
        elif (due := core.due(turn)) is not None:
            # The loop's clock stands still while the machine sleeps, so look again every so often.
            delay = min(max(due - time.time(), 0) + 0.001, 5)
            loop = asyncio.get_running_loop()
            self._timers[room] = loop.call_later(delay, self._hub.spawn, self._tick, work)

    async def _tick(self, work: Work) -> None:
        work.feed(happenings.Tick())

    async def _do(self, work: Work, effect: effects.Effect) -> None:
        try:
            self._conclude(work, effect, await _DOERS[type(effect)](work, effect))
        except (StateError, Revoked):
            raise
        except (HermesError, ConfigError) as error:
            self._conclude(work, effect, happenings.GaveUp(str(error)))
        except Exception:  # One turn's fault must not take the other rooms down.
            log.exception("%s failed in turn %s.", type(effect).__name__, work.id)
            work.feed(happenings.GaveUp(_FAULT))

    def _conclude(
        self, work: Work, effect: effects.Effect, outcome: happenings.Anything | None
    ) -> None:
        if isinstance(effect, effects.Job):
            if self._jobs.get(work.room_id) is not asyncio.current_task():
                return
            del self._jobs[work.room_id]
        if outcome:
            work.feed(outcome)
