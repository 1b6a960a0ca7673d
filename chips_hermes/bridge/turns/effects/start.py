"""Asks Hermes for a run, in turn with other rooms, each time on the core's permit."""

import asyncio
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from chips_hermes.bridge.directory.history import History
from chips_hermes.bridge.runtime.config import patience
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.effects import request_body
from chips_hermes.bridge.turns.effects.context import TurnContext
from chips_hermes.bridge.turns.effects.fetch_files import FileFetcher
from chips_hermes.bridge.turns.effects.slots import Slots
from chips_hermes.bridge.turns.queue import RequestQueue
from chips_hermes.chips import ids
from chips_hermes.errors import ConfigError
from chips_hermes.hermes import pictures, runs
from chips_hermes.hermes.client import Away, NotTaken, Postponed, Refused
from chips_hermes.turn import effects, inputs, prompt

_RETRY = 1.0
_BEHIND = "Earlier messages are waiting for Hermes."
_IF_IT_LASTS = "If that lasts, run on the bridge's machine: chips-hermes doctor"
_FOR_ITS_BODY = (400, 413, 422)  # Such a refusal may be a proxy's, whose limit is below Hermes's.
_UNSEEN = "I was not shown the picture, since Hermes refused the message with it. {why}"


class _PicturesRefused(Exception):
    """Hermes has certainly not taken a request that held pictures."""


class RunStarter:
    """Carries out `StartRun` and `RepeatRequest`."""

    def __init__(
        self,
        runtime: Runtime,
        queue: RequestQueue,
        history: History,
        fetcher: FileFetcher,
        slots: Slots,
    ) -> None:
        self._runtime, self._clock = runtime, runtime.clock
        self._queue, self._history, self._fetcher, self._slots = queue, history, fetcher, slots
        # By conversation: when Hermes began to keep it waiting. Time switched off does not count.
        self._waiting_since: dict[str, float] = {}

    async def start(self, context: TurnContext, effect: effects.StartRun) -> inputs.Input | None:
        if effect.pause:
            await self._clock.sleep(effect.pause)
        conversation, hooks = context.conversation_id, self._runtime.hooks
        await self._runtime.changes.until(conversation, lambda: not hooks.is_held(conversation))
        _make_folder(context)
        run = context.turn.run
        messages = () if run.index or run.false_starts else context.request.messages
        files = await self._fetcher.fetch(context, messages)
        while True:
            try:
                outcome = await self._in_turn(context, files)
            except _PicturesRefused as refusal:
                files = [replace(file, picture=None) for file in files]
                context.feed(inputs.Noticed("pictures", _UNSEEN.format(why=refusal)))
                self._defer(context, NotTaken(str(refusal), "Trying without it", busy=True))
            except Away as error:  # It may be this room's alone, so the others go ahead.
                self._defer(context, error)
                await self._clock.sleep(_RETRY)
            else:
                self._waiting_since.pop(conversation, None)
                return outcome

    async def repeat(
        self, context: TurnContext, effect: effects.RepeatRequest
    ) -> inputs.Input | None:
        if effect.pause:
            await self._clock.sleep(effect.pause)
        await self._slots.take(context)
        body = self._queue.sent(context.turn.entry)
        try:
            abilities = await context.agent.connection.abilities()
            return await self._send(context, body or {}, bool(body and abilities.repeats_safely))
        except NotTaken as error:
            context.agent.connection.doubt()
            return inputs.Deferred(error.cause, self._clock.now() + patience())

    async def _in_turn(
        self, context: TurnContext, files: Sequence[prompt.File]
    ) -> inputs.Input | None:
        """Ask at once, or else one by one with the other rooms that Hermes has put off.

        A room takes a place only while Hermes answers. The wait for a place has no limit, so rooms
        that held places to learn of an outage would keep each other from ever giving up.
        """
        connection = context.agent.connection
        while True:
            try:
                await connection.abilities()
                await self._slots.take(context)
                if connection.queue.locked():
                    health = connection.health
                    raise NotTaken(health.reason or _BEHIND, health.fix, busy=True)
                return await self._attempt(context, files)
            except NotTaken as error:
                self._defer(context, error)
            async with connection.queue:
                while True:
                    connection.freed.clear()
                    try:
                        await connection.abilities()
                        if not self._slots.has_room(context):
                            break  # Each room leaves this line, to wait for a place.
                        await self._slots.take(context)
                        return await self._attempt(context, files)
                    except NotTaken as error:
                        self._defer(context, error)
                        await self._clock.wait(connection.freed, max(error.wait, _RETRY))
            self._waiting_since.pop(context.conversation_id, None)

    def _defer(self, context: TurnContext, error: Away) -> None:
        self._slots.release(context.conversation_id)
        busy = isinstance(error, NotTaken) and error.busy
        if not busy:
            context.agent.connection.doubt()
        now = self._clock.now()
        # Messages that wait together give up together, not ten minutes after one another.
        since = max(
            self._waiting_since.setdefault(context.conversation_id, now), context.request.at
        )
        until = max(since + patience(), now + min(5, patience()))
        fix = error.fix or ("" if busy else _IF_IT_LASTS)  # The bridge itself waits out a busy one.
        context.feed(inputs.Deferred(f"{error.cause} {fix}".rstrip(". ") + ".", until))

    async def _attempt(
        self, context: TurnContext, files: Sequence[prompt.File]
    ) -> inputs.Input | None:
        """Make one request. Raises Away only when Hermes certainly does not have the run."""
        db, hooks, conversation = self._runtime.db, self._runtime.hooks, context.conversation_id
        abilities = await context.agent.connection.abilities()
        options: dict[str, Any] = {}
        for hook in hooks.before_run:
            options |= await hook(conversation)
        options |= await request_body.recall(context, abilities)
        billed = await request_body.totals(context) if context.turn.session else None
        more = await self._briefing(context)
        with db.transaction():
            repeatable_for = runs.REPEATABLE_FOR if abilities.repeats_safely else 0
            notes = len(request_body.notes_for(context))
            key, said_since = request_body.session_key(context), context.turn.next_words
            context.feed(
                inputs.Asking(
                    repeatable_for, abilities.steers, notes, billed, key, abilities.keeps_runs
                )
            )
            instructions = [hook(conversation) for hook in hooks.instructions]
            body = request_body.settings(context, instructions) | options
            body |= request_body.author(context, abilities)
            turn, now = context.turn, self._clock.now()
            if turn.run.false_starts and (earlier := self._queue.sent(turn.entry)):
                # Its notes and the room's news are used up.
                body["input"] = pictures.continued(earlier["input"], said_since)
            else:
                body["input"] = request_body.run_input(
                    context, self._history, files, more, body, now
                )
            kept = body if abilities.repeats_safely else {"input": body["input"]}
            self._queue.record_sent(turn.entry, kept)
        if not abilities.repeats_safely:
            # After a power cut, only this record keeps the run from being asked for again.
            await asyncio.to_thread(db.flush)
        outcome = await self._send(context, body, abilities.repeats_safely)
        has_pictures = isinstance(body["input"], list) and not turn.run.false_starts
        refused = outcome if isinstance(outcome, inputs.RequestRefused) else None
        if has_pictures and refused and refused.status in _FOR_ITS_BODY:
            raise _PicturesRefused(refused.reason)
        return outcome

    async def _briefing(self, context: TurnContext) -> list[str]:
        """Gather what features add to a turn's first run, again if it is edited meanwhile."""
        run, hooks = context.turn.run, self._runtime.hooks.briefing
        if run.index or run.false_starts or not hooks:
            return []
        while True:
            request, more = context.request, []
            for hook in hooks:
                more += await hook(context.conversation_id, request)
            if context.request == request:
                return more

    async def _send(
        self, context: TurnContext, body: dict[str, Any], repeats_safely: bool
    ) -> inputs.Input | None:
        """Post the request, if the core permits it. Raises NotTaken."""
        connection = context.agent.connection
        about = inputs.AboutToSend(repeats_safely, ids.derive("key", connection.profile.key))
        if not (permit := context.ask(effects.SendRequest, about)):
            return None
        keys = (permit.idempotency_key, permit.session_key)
        try:
            run = await runs.start(connection.client, body, *keys, is_repeat=permit.is_repeat)
        except NotTaken:
            raise
        except Postponed as error:
            connection.doubt()
            return inputs.Postponed(error.cause)
        except Away as error:
            connection.doubt()
            return inputs.AnswerLost(error.cause, self._clock.now() + patience())
        except Refused as refusal:
            connection.doubt()
            return inputs.RequestRefused(refusal.status, str(refusal), refusal.code)
        return inputs.Accepted(run)


def _make_folder(context: TurnContext) -> None:
    folder = context.agent.folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(
            f"The agent's folder, {folder}, cannot be made: {error.strerror}.",
            'Make it writable, or name another as "folders" in the config.',
        ) from None
