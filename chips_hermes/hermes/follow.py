"""Follows one run to its end: by its stream, resumed where Hermes can, and else by polling."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing, suppress
from dataclasses import dataclass
from typing import Any

from chips_hermes.base.wire import read_object
from chips_hermes.errors import HermesError
from chips_hermes.hermes import events, history, runs, sessions, stream
from chips_hermes.hermes.client import Away, Client, NotTaken, Refused
from chips_hermes.hermes.events import Asked, Ended, Event
from chips_hermes.hermes.speech import Speech

log = logging.getLogger(__name__)

SILENCE = 3.0  # After this long with no event, the stream is checked against the run's status.
_POLLS = (0.05, 0.1, 0.2, 0.3, 0.5, 0.5, 0.5, 0.5, 1.0)
_TO_APPEAR = 30.0
_CHECK_WITHIN = 5.0


@dataclass
class Follower:
    client: Client
    session: str
    mark: str  # Words that only this run's input holds.
    deliver: Callable[[Event], None]
    away: Callable[[Away], None]  # Called when Hermes stops answering.
    patience: float  # How long it may then stay silent.
    approval_timeout: Callable[[], float | None]
    cursor: int | None = None

    def __post_init__(self) -> None:
        self._heard_any = False
        self._heard_at = time.monotonic()
        self._last: dict[str, Any] = {}
        self._speech = Speech()
        self._writing_since: float | None = None
        self._polled: float | str | None = None
        self._gap = False
        self._away_since: float | None = None
        self._untouched = False  # The stream is read from its start, and has had no event.
        self._prompts: dict[str, str] = {}  # The kind of each that is open, by id.
        self._queued = False
        self._died = False

    async def follow(self, run: str, *, fresh: bool) -> Ended:
        """`fresh` says that nobody has opened the run's stream before."""
        streaming, polls, self._untouched = True, 0, fresh
        self._speech.saw_start = fresh
        while True:
            if streaming:
                before = self.cursor
                if ended := await self._stream(run, fresh):
                    return ended
                # Only a stream that numbers its events can be taken up where it broke. One that
                # broke before its first event has not shown whether it does.
                fresh, streaming = False, self.cursor != before or (fresh and not self._heard_any)
                if streaming:
                    polls = 0
                    continue
            try:
                if ended := await self._poll(run):
                    return ended
                self._away_since = None
                if self.cursor is None or polls > 2:
                    self._note_gap()
            except Away as error:
                if ended := self._note_away(error):
                    return ended
            await asyncio.sleep(_POLLS[min(polls, len(_POLLS) - 1)])
            polls += 1
            streaming = self.cursor is not None and (polls < 3 or polls % 20 == 0)

    async def checked(self, ended: Ended) -> Ended:
        """Give an ending with all that its run said: see `Speech.complete`."""
        return await self._speech.complete(ended, self._messages)

    async def _messages(self) -> Sequence[sessions.Message]:
        """Read the run's own messages, or none if Hermes does not give them soon."""
        with suppress(TimeoutError, HermesError):
            async with asyncio.timeout(_CHECK_WITHIN):
                messages = await sessions.peek(self.client, self.session)
            return history.after(messages, self.mark) or []
        return []

    async def trace(
        self, named: Callable[[], str | None], *, postponed: bool = False
    ) -> Ended | str:
        """Follow a run whose id was never learnt by its session, until `named` gives that id.

        A `postponed` one is certain to be begun, by a later gateway that does not count it.
        """
        began = moved = time.monotonic()
        length = first_pid = None
        while not (run := named()):
            try:
                # Read first: a run that ends between the two must not look lost.
                idle, pid = await self._gateway()
                since = history.after(await sessions.peek(self.client, self.session), self.mark)
            except Away as error:
                if ended := self._note_away(error):
                    return ended
                await asyncio.sleep(1)
                continue
            self._away_since, now = None, time.monotonic()
            if since is not None or not postponed:
                first_pid = first_pid or pid
            if since is None:
                if now - began > (self.patience if postponed else 1 if idle else _TO_APPEAR):
                    return Ended(status="unknown")
            elif (answer := history.answer_in(since)) is not None:
                return events.ending({"status": "completed", "output": answer})
            elif pid and pid != first_pid:
                return Ended(status="lost")
            elif idle and not postponed:
                return Ended(status="unknown")
            elif len(since) != length:
                self._note_gap()
                length, moved = len(since), now
            elif now - moved > self.patience:
                return Ended(status="unknown")
            await asyncio.sleep(min(0.2 + (now - began) / 20, 3))
        return run

    def _note_gap(self) -> None:
        if not self._gap:
            self._gap = True
            self._speech.on_gap()
            self.deliver(events.StreamLost())

    def _note_away(self, error: Away) -> Ended | None:
        if self._away_since is None:
            self._away_since = time.monotonic()
            self.away(error)
        if time.monotonic() - self._away_since > self.patience:
            return Ended(status="unknown", error=error.cause)
        return None

    async def _gateway(self) -> tuple[bool, object]:
        """Whether it is known to have no run going, and its process."""
        try:
            details = await self.client.call("GET", "/health/detailed")
        except Refused:
            return False, None
        match details:
            case {"readiness": {"checks": {"background_queues": {"active_api_runs": 0}}}}:
                return True, details.get("pid")
        return False, details.get("pid")

    async def _stream(self, run: str, fresh: bool) -> Ended | None:
        self._heard_at = time.monotonic()
        try:
            async with asyncio.timeout(None) as stall, asyncio.TaskGroup() as group:
                watchdog = group.create_task(self._watch(run, stall))
                try:
                    return await self._read(run, fresh)
                except Away as error:
                    log.info("The stream of %s broke: %s", run, error)
                finally:
                    watchdog.cancel()
        except TimeoutError:
            log.info("The stream of %s stalled.", run)
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None
        return None

    async def _read(self, run: str, fresh: bool) -> Ended | None:
        async with aclosing(stream.read(self.client, run, self.cursor)) as heard:
            async for fields in heard:
                self._heard_any = True
                numbered = type(fields.get("seq")) is int
                if not (fresh or numbered or fields.get("event") == "replay.truncated"):
                    # 0.19 shares one queue between this reader and the one that died.
                    return None
                if ended := self._take(fields):
                    return ended
        return None

    def _take(self, fields: dict[str, Any]) -> Ended | None:
        now = self._heard_at = time.monotonic()
        if type(seq := fields.get("seq")) is int:
            if self.cursor is not None and seq <= self.cursor:
                return None
            self.cursor = seq
        first, self._untouched = seq == 0 or (seq is None and self._untouched), False
        self._note_queue(fields.get("event") == "run.queued")
        if fields.get("event") == "message.delta":
            self._write(fields.get("delta"), now)
            return None
        self._last, self._writing_since, self._away_since = fields, None, None
        self._note_prompt(fields)
        match events.read(fields):
            case Ended() as ended:
                output = self._speech.last_words(ended)
                return ended.model_copy(update={"output": output, "first": first})
            case Asked() as ask:
                self._raise(ask, polled=False)
            case events.Queued():
                pass
            case Event() as event:
                self._note_event(event)
                self.deliver(event)
        return None

    def _note_event(self, event: Event) -> None:
        match event:
            case events.StreamLost():
                self._gap = True
                self._speech.on_gap()
            case events.ToolStarted():
                self._speech.on_call(event.tool)
            case events.Words(interim=False):
                self._speech.on_whole_message()

    def _note_queue(self, waiting: bool) -> None:
        if waiting != self._queued:
            self._queued = waiting
            self.deliver(events.Queued(waiting=waiting, patience=self.patience))

    def _note_prompt(self, fields: dict[str, Any]) -> None:
        kind, _, change = str(fields.get("event")).partition(".")
        if isinstance(prompt := fields.get("prompt_id"), str):
            if change == "request":
                self._prompts[prompt] = kind
            else:
                self._prompts.pop(prompt, None)

    def _match_prompts(self, status: dict[str, Any]) -> None:
        """Tell of each ask and question that has come or gone, by the status's list of them."""
        listed = runs.open_prompts(status)
        gone = [
            {"event": f"{kind}.settled", "prompt_id": prompt}
            for prompt, kind in self._prompts.items()
            if prompt not in listed
        ]
        come = [fields for prompt, fields in listed.items() if prompt not in self._prompts]
        if come:
            self._note_gap()
        for fields in gone + come:
            self._note_prompt(fields)
            match events.read(fields):
                case Asked() as ask:
                    self._raise(ask, polled=True)
                case Event() as event:
                    self.deliver(event)

    def _write(self, delta: object, now: float) -> None:
        self._speech.on_delta(delta)
        if self._writing_since is None:
            self._writing_since = now
        elif now - self._writing_since > 1:
            self._writing_since = float("inf")
            self.deliver(events.Writing())

    async def _watch(self, run: str, stall: asyncio.Timeout) -> None:
        """Ends the stream once the run's status shows that it has fallen silent too soon."""
        while True:
            heard_at = self._heard_at
            await asyncio.sleep(SILENCE)
            if heard_at != self._heard_at or not await self._is_behind(run):
                continue
            await asyncio.sleep(0.5)
            if heard_at == self._heard_at:
                stall.reschedule(0)
                return

    async def _is_behind(self, run: str) -> bool:
        try:
            status = await runs.status(self.client, run)
        except (NotTaken, Refused):
            return True
        except Away:
            return False
        if status["status"] in events.ENDINGS or status["status"] == "unknown":
            return True
        if "pending_controls" in status:  # Such a status does not name its last event.
            self._note_queue(status["status"] == "queued")
            return not runs.open_prompts(status).keys() <= self._prompts.keys()
        last, stamp = status.get("last_event"), status.get("updated_at")
        heard = self._last.get("timestamp")
        later = isinstance(stamp, float) and isinstance(heard, float) and stamp > heard + 1
        return last not in (None, "run.stopping") and (last != self._last.get("event") or later)

    async def _poll(self, run: str) -> Ended | None:
        try:
            status = await runs.status(self.client, run)
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return await self._salvage(Ended(status="lost"))
        if status["status"] == "unknown":
            self._died = True  # Once it is resolved, Hermes calls it cancelled.
            with suppress(Refused):  # The release of the run tries again, and tells the room.
                await runs.resolve(self.client, run, status)
        if self._died:
            return await self._salvage(Ended(status="lost"))
        if status["status"] in events.ENDINGS:
            ended = events.ending(status)
            return await self._salvage(ended) if ended.status == "interrupted" else ended
        if "pending_controls" in status:
            self._note_queue(status["status"] == "queued")
            self._match_prompts(status)
        elif ask := runs.named_ask(status):
            if self._polled != (ask.request_id or ask.timestamp):
                self._polled = ask.request_id or ask.timestamp
                self._note_gap()
                self._raise(ask, polled=True)
        elif (since := runs.waiting_since(status)) not in (None, self._polled):
            calls = history.open_calls(await sessions.peek(self.client, self.session))
            if await runs.newest_ask(self.client, run) == since:
                self._polled = since
                self._note_gap()
                self._raise(_ask_for(calls, since or 0), polled=True)
        return None

    async def _salvage(self, otherwise: Ended) -> Ended:
        """Hermes forgets a run when it restarts, and after an hour; its session may hold more."""
        since = history.after(await sessions.peek(self.client, self.session), self.mark)
        answer = history.answer_in(since or [])
        return events.ending({"status": "completed", "output": answer}) if answer else otherwise

    def _raise(self, ask: Asked, *, polled: bool) -> None:
        patience = ask.timeout_s or self.approval_timeout() or (300 if ask.request_id else 60)
        now = time.time()
        raised = min(ask.timestamp - self.client.clock_lead, now) if ask.timestamp else now
        worked_out = {"deadline": raised + patience, "patience": patience, "polled": polled}
        self.deliver(ask.model_copy(update=worked_out))


def _ask_for(calls: list[tuple[str, str]], since: float) -> Asked:
    """The ask behind a bare `waiting_for_approval`, if only one call can have raised it."""
    tool, arguments = calls[0] if calls else ("", "")
    field = {"terminal": "command", "process_start": "command", "execute_code": "code"}.get(tool)
    if field:  # These never run beside another call.
        with suppress(ValueError):
            command = str(read_object(arguments).get(field, ""))
            return Asked(timestamp=since, command=command, pattern_key=tool)
    if len(calls) == 1 and tool != "delegate_task" and not field:
        return Asked(timestamp=since, command=f"{tool} {arguments}", pattern_key=events.CONSENT)
    return Asked(timestamp=since)
