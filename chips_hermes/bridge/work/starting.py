"""Asks Hermes for a run: in turn with other rooms, and never twice unless that is harmless."""

import asyncio
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from chips_hermes.bridge.line import patience
from chips_hermes.bridge.work import fetching
from chips_hermes.bridge.work.work import Work
from chips_hermes.chips import ids
from chips_hermes.chips.events import Context
from chips_hermes.errors import ConfigError
from chips_hermes.hermes import history, runs, sessions
from chips_hermes.hermes.client import Away, NotTaken, Refused
from chips_hermes.store.past import Past
from chips_hermes.turn import prompt
from chips_hermes.turn.happenings import Accepted, Asking, Deferred, Noticed, Unreachable
from chips_hermes.turn.state import Phase, Request

_RETRY = 1.0
_BEHIND = "Earlier messages are waiting for Hermes."
_DROPPED = (
    "This conversation has grown too long for the model, so I no longer have its oldest turns in "
    "mind. Send /new for a fresh start."
)


@dataclass(frozen=True)
class _Told:
    """The messages that a room's model has had as turns."""

    past: Past
    room: str

    def __contains__(self, message: object) -> bool:
        return self.past.reached(ids.derive("run", self.room, message))


async def start(work: Work, _: object) -> Accepted:
    if work.turn.phase is Phase.ASKING:
        return await _ask_again(work)
    await work.hub.until(work.room_id, lambda: not work.room.unclaimed)
    turn, request = work.turn, _request(work)
    _make_folder(work)
    files = await fetching.fetch(work, request.message) if turn.leg == 0 else []
    while True:
        try:
            return await _in_turn(work, request, files)
        except Away as error:  # It may be this room's alone, so the others go ahead.
            _defer(work, request, error)
            await asyncio.sleep(_RETRY)


async def _in_turn(work: Work, request: Request, files: Sequence[prompt.File]) -> Accepted:
    """Rooms that Hermes has put off, being down or full, try again one by one."""
    line = work.seat.line
    try:
        if line.queue.locked():
            raise NotTaken(line.health.reason or _BEHIND, line.health.fix, busy=True)
        return await _attempt(work, files)
    except NotTaken as error:
        _defer(work, request, error)
    async with line.queue:
        while True:
            line.freed.clear()
            try:
                return await _attempt(work, files)
            except NotTaken as error:
                _defer(work, request, error)
                with suppress(TimeoutError):
                    async with asyncio.timeout(max(error.wait, _RETRY)):
                        await line.freed.wait()


def _request(work: Work) -> Request:
    return Request.model_validate_json(work.store.queue.request(work.turn.entry))


def _make_folder(work: Work) -> None:
    try:
        work.seat.folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(
            f"The agent's folder, {work.seat.folder}, cannot be made: {error.strerror}.",
            'Make it writable, or name another as "folders" in the config.',
        ) from None


def _defer(work: Work, request: Request, error: Away) -> None:
    busy = isinstance(error, NotTaken) and error.busy
    if not busy:
        work.seat.line.doubt()
    now = time.time()
    with work.store.rooms.changing(work.room_id) as room:
        # Messages that wait together give up together, not ten minutes after one another.
        room.waiting_since = room.waiting_since or now
    until = max(max(room.waiting_since, request.at) + patience(), now + min(5, patience()))
    fix = error.fix or ("Wait until it has less to do" if busy else "Run: chips-hermes doctor")
    work.feed(Deferred(f"{error.cause} {fix.rstrip('.')}.", until))


async def _attempt(work: Work, files: Sequence[prompt.File]) -> Accepted:
    """Raises Away only when Hermes certainly does not have the run."""
    line = work.seat.line
    abilities = await line.abilities()
    options: dict[str, Any] = {}
    for hook in work.hub.hooks.before_run:
        options |= await hook(work.room_id)
    options |= await _recall(work, abilities)
    with work.store.transaction():
        repeatable_for = runs.REPEATABLE_FOR if abilities.repeats_safely else 0
        work.feed(Asking(repeatable_for, abilities.steers, len(work.room.notes)))
        turn, body = work.turn, _body(work, files) | options
        if abilities.repeats_safely:
            work.store.queue.record_sent(turn.entry, body)
    if not abilities.repeats_safely:
        # After a power cut, only this record keeps the run from being asked for again.
        await asyncio.to_thread(work.store.flush)
        if work.turn.stopped:
            raise NotTaken("The turn was stopped.", busy=True)
    key = f"{turn.id}:{turn.leg}" if abilities.repeats_safely else None
    try:
        return Accepted(await runs.start(line.client, body, key))
    except NotTaken:
        raise
    except Away:
        line.doubt()
        return await _ask_again(work) if key else Accepted(None)
    except Refused as refusal:
        line.doubt()
        if refusal.status != 409:
            raise
        return Accepted(None)  # It has the key, with other words: the record of it was lost.


async def _ask_again(work: Work) -> Accepted:
    turn, line = work.turn, work.seat.line
    body = work.store.queue.sent(turn.entry)
    give_up_at = time.monotonic() + patience()
    while body and time.time() < turn.repeatable_until and time.monotonic() < give_up_at:
        try:
            if not (await line.abilities()).repeats_safely:
                break
            return Accepted(await runs.start(line.client, body, f"{turn.id}:{turn.leg}"))
        except Refused:
            break
        except Away as error:
            line.doubt()
            work.feed(Unreachable(error.cause))
            await asyncio.sleep(_RETRY)
    return Accepted(None)


async def _recall(work: Work, abilities: runs.Abilities) -> dict[str, Any]:
    """Brings the room's session up to date, and gives the history if Hermes needs it sent."""
    line, room = work.seat.line, work.room
    if room.billed is None and not room.session.startswith(sessions.PREFIX):
        # The Node bridge's session, whose cost so far has been reported.
        so_far = await sessions.get(line.client, room.session)
        with work.store.rooms.changing(room.id) as room:
            room.billed = so_far.model_dump() if so_far else {}
    if abilities.remembers and not room.forked:
        return {}
    found = await sessions.reclaim(line.client, room.session)
    messages = [] if abilities.remembers else found.messages or []
    past = history.fold(messages, history.budget(line.window))
    with work.store.rooms.changing(room.id) as room:
        room.move_to(found.lineage)
        if past.dropped and not room.dropped:
            work.feed(Noticed("history", _DROPPED))
        room.forked, room.dropped = False, past.dropped
    return {"conversation_history": past.entries} if past.entries else {}


def _body(work: Work, files: Sequence[prompt.File]) -> dict[str, Any]:
    turn, room, seat, now = work.turn, work.room, work.seat, time.time()
    parts = [prompt.heading(turn.mark, now), *filter(None, room.notes)]
    if turn.leg == 0:
        parts += prompt.briefing(
            _request(work),  # It may have been edited while it waited.
            catch_up=Context.model_validate(room.catch_up) if room.catch_up else None,
            told=_Told(work.store.past, room.id),
            files=files,
            now=now,
        )
    folder = str(seat.folder) if seat.line.sees_folders else None
    more = [hook(room.id) for hook in work.hub.hooks.instructions]
    return {
        "input": "\n\n".join(parts + turn.words),
        "session_id": room.session,
        "instructions": prompt.instructions(folder, *more, room.rules),
    } | ({"model": seat.model} if seat.model else {})
