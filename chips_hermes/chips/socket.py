"""The socket to Chips: keeps it open, hands on what arrives, and waits for each event's answer."""

import asyncio
import json
import logging
import random
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, Protocol

from websockets.asyncio.client import ClientConnection, connect
from websockets.exceptions import ConnectionClosed, InvalidStatus, WebSocketException

from chips_hermes import __version__
from chips_hermes.base.net import is_loopback
from chips_hermes.base.wire import DEEPEST, TooDeep, is_too_deep, pruned, read_object
from chips_hermes.chips.api import Away, Refused
from chips_hermes.chips.credentials import Credentials
from chips_hermes.chips.events import Hello
from chips_hermes.chips.replay import Replay, StartedLate, time_of
from chips_hermes.errors import ChipsError, Revoked

log = logging.getLogger(__name__)

# A replay's page holds 500 events, each with up to 64,000 characters and the room's context.
LARGEST_FRAME = 256 * 1024 * 1024
LARGEST_SENT = 4 * 1024 * 1024  # Chips closes the socket on a larger one.
ANSWER_WITHIN = 5.0
QUIET = 25.0  # Chips pings every 20 s.
LONGEST_PAUSE = 10.0
# Chips closes a socket once it has sent 1,000 frames without hearing one.
_SPEAK_EVERY = 200
_FURTHER_BACK = 1000  # How many times further back each new try of a replay starts.
_REVOKED, _TOO_LARGE = 4001, 1009
# Chips takes a client named `chips-X` for its own package `@chipschat/X`. Where it installed that
# package, it takes a version like 1.0.0 for a release of it, whatever the name, and updates it.
_CLIENT = {"name": "hermes-python-bridge", "version": f"{__version__}+python"}


class Unanswered(Away):
    """The socket is alive, yet Chips said nothing of the event: a fault on its side."""


class Listener(Protocol):
    def greeted(self, hello: Hello) -> int | None:
        """Returns the `seq` to replay from, or None to start from now."""

    def heard(self, events: list[dict[str, Any]]) -> None:
        """Take new events. The last `seq` is the one to replay from, even if it is lower."""

    def caught_up(self) -> None: ...

    def told(self, frame: dict[str, Any]) -> None:
        """A frame that is no event: it comes now or never."""

    def lost(self, reason: str) -> None: ...


class Socket:
    """Holds the one connection to Chips, and the events that wait for its answer.

    `heard_until` is Chips's time for the newest event heard. A listener that keeps its `seq` across
    restarts keeps this with it, and puts it back in `greeted`. Otherwise what is said between a
    restore of Chips and the next start may go unheard.
    """

    def __init__(self, credentials: Credentials) -> None:
        self._credentials = credentials
        self._connection: ClientConnection | None = None
        self._answers: dict[str, asyncio.Future[ChipsError | dict[str, Any] | None]] = {}
        self._alive = asyncio.Event()
        self._overlap = 1
        self.live = asyncio.Event()
        self.heard_until: float | None = None

    async def run(self, listener: Listener, accepts: Sequence[str]) -> None:
        """Stay connected until cancelled. Raises only for what no retry can mend."""
        url = self._credentials.url
        failures, paged = 0, ["events"]
        while True:
            began = time.monotonic()
            try:
                await self._converse(listener, [*paged, *accepts])
            except StartedLate:
                self._overlap *= _FURTHER_BACK
                continue
            except (OSError, WebSocketException, Away) as error:
                if _is_revocation(error):
                    raise Revoked(url) from None
                if _is_overflow(error):  # The same page would come again, so ask for none.
                    paged = []
                listener.lost(f"Chips at {url} is not answering: {str(error) or 'timed out'}.")
            failures = 0 if time.monotonic() - began > LONGEST_PAUSE * 2 else failures + 1
            pause = min(0.05 * 1.5 ** min(failures, 20), LONGEST_PAUSE)
            await asyncio.sleep(pause * random.uniform(0.5, 1))

    async def send(self, event: dict[str, Any]) -> dict[str, Any]:
        """Return once Chips has the event, with its ack if that is what told.

        Raises Refused, or Away if that is not known.
        """
        connection, key = self._connection, event["idempotency_key"]
        if connection is None or not self.live.is_set():
            raise Away("Chips is not connected.")
        frame = json.dumps({"frame": "event", "event": event}, ensure_ascii=False).encode()
        if len(frame) > LARGEST_SENT:
            raise Refused("too_large", f"It is over the {LARGEST_SENT >> 20} MB that Chips takes.")
        answer = self._answers[key] = asyncio.get_running_loop().create_future()
        try:
            await connection.send(frame, text=True)
            async with asyncio.timeout(ANSWER_WITHIN):
                outcome = await answer
        except ConnectionClosed:
            raise Away("The socket closed.") from None
        except TimeoutError:
            alive = await self._probe(connection)
            raise (Unanswered if alive else Away)(f"No answer to {event['type']}.") from None
        finally:
            del self._answers[key]
        if isinstance(outcome, ChipsError):
            raise outcome
        return outcome or {}

    def settle(
        self, key: object, failure: ChipsError | None = None, ack: dict[str, Any] | None = None
    ) -> None:
        answer = self._answers.get(key) if isinstance(key, str) else None
        if answer and not answer.done():
            answer.set_result(failure or ack)

    async def _converse(self, listener: Listener, accepts: Sequence[str]) -> None:
        url = self._credentials.url
        try:
            self._connection = connection = await connect(
                "ws" + url.removeprefix("http") + "/v1/ws",
                additional_headers={"Authorization": f"Bearer {self._credentials.token}"},
                proxy=None if is_loopback(url) else True,
                compression=None,
                max_size=LARGEST_FRAME,
                ping_interval=None,
            )
        except ValueError as error:  # As for a redirect to a bad address.
            raise Away(str(error)) from None
        try:
            async with asyncio.timeout(QUIET):
                hello = await _greet(connection, accepts)
            since = listener.greeted(hello)
            if self.heard_until is None:  # Then all up to the cursor is taken for heard.
                self.heard_until = hello.ts.timestamp() if hello.ts else time.time()
            replay = Replay(since or 0, self._overlap, self.heard_until)
            resume = {} if since is None else {"since": replay.since}
            await _say(connection, frame="subscribe", workspace_id=hello.workspace_id, **resume)
            await _ping(connection)
            await self._listen(connection, listener, replay)
        finally:
            # A polite close would wait on a peer that may be gone.
            connection.transport.abort()
            self._connection = None
            self.live.clear()
            for key in self._answers:
                self.settle(key, Away("The socket closed."))

    async def _listen(
        self, connection: ClientConnection, listener: Listener, replay: Replay
    ) -> None:
        count = 0
        while True:
            raw = await self._receive(connection)
            self._alive.set()
            if (count := count + 1) % _SPEAK_EVERY == 0:
                await _say(connection, frame="pong", ts=0)
            match frame := _read(raw):
                case {"frame": "event", "event": dict(event)}:
                    self._hand_on([event], listener, replay)
                case {"frame": "events", "events": list(events)}:
                    self._hand_on(events, listener, replay)
                case {"frame": "ack"}:
                    self.settle(frame.get("idempotency_key"), ack=frame)
                case {"frame": "error", "idempotency_key": str(key)}:
                    self.settle(key, _failure(frame))
                case {"frame": "error"}:
                    log.warning("Chips says: %.500s", frame.get("message"))
                case {"frame": "ping"}:
                    ts = frame.get("ts")
                    await _say(connection, frame="pong", ts=ts if type(ts) is int else 0)
                case {"frame": "pong"} if not self.live.is_set():
                    replay.end()
                    self._overlap = 1
                    self.live.set()
                    listener.caught_up()
                case {"frame": str(kind)} if kind not in ("pong", "receipt"):
                    listener.told(frame)

    def _hand_on(self, events: list[Any], listener: Listener, replay: Replay) -> None:
        new = [event for event in events if isinstance(event, dict) and replay.is_new(event)]
        if new:
            self.heard_until = max(self.heard_until or 0, *map(time_of, new))
            listener.heard([_readable(event) for event in new])

    async def _receive(self, connection: ClientConnection) -> str | bytes:
        with suppress(TimeoutError):
            async with asyncio.timeout(QUIET):
                return await connection.recv()
        async with asyncio.timeout(ANSWER_WITHIN if self.live.is_set() else QUIET * 4):
            await _ping(connection)
            return await connection.recv()

    async def _probe(self, connection: ClientConnection) -> bool:
        """Whether the socket still carries anything. One left half-open by sleep is dropped."""
        self._alive.clear()
        try:
            async with asyncio.timeout(ANSWER_WITHIN):
                await _ping(connection)
                await self._alive.wait()
        except (TimeoutError, ConnectionClosed):
            connection.transport.abort()
            return False
        return connection is self._connection


def _read(raw: str | bytes) -> dict[str, Any]:
    try:
        with suppress(TooDeep):
            return read_object(raw)
        # The cut leaves the deep event too deep still, so `_readable` knows which one it is.
        text = raw if isinstance(raw, str) else raw.decode(errors="replace")
        return read_object(pruned(text, DEEPEST * 2))
    except ValueError as error:
        log.warning("Chips sent a frame that cannot be read: %s", error)
        return {}


def _readable(event: dict[str, Any]) -> dict[str, Any]:
    """Give the event, or only its place in the stream if it is nested too deeply."""
    if not is_too_deep(event):
        return event
    log.warning("An event from Chips is nested too deeply to be read, and was skipped.")
    kept = {name: event.get(name) for name in ("seq", "idempotency_key")}
    return {name: value for name, value in kept.items() if isinstance(value, int | str)}


async def _say(connection: ClientConnection, **frame: object) -> None:
    async with asyncio.timeout(QUIET * 4):
        await connection.send(json.dumps(frame, ensure_ascii=False))


async def _ping(connection: ClientConnection) -> None:
    await _say(connection, frame="ping", ts=int(time.time() * 1000))


async def _greet(connection: ClientConnection, accepts: Sequence[str]) -> Hello:
    await _say(
        connection,
        frame="hello",
        protocol={"min": 1, "max": 1},
        client=_CLIENT,
        accepts=accepts,
    )
    while True:
        match _read(await connection.recv()):
            case {"frame": "event", "event": {"type": "hello"} as event}:
                try:
                    return Hello.model_validate(event)
                except ValueError:
                    raise Away("its hello cannot be read") from None
            case {"frame": "error", "code": "protocol_unsupported"}:
                raise ChipsError(
                    "Chips no longer speaks protocol 1, which this bridge does.",
                    "Upgrade chips-hermes, then run: chips-hermes keep",
                )


def _failure(frame: dict[str, Any]) -> ChipsError:
    code, message = str(frame.get("code")), str(frame.get("message"))[:1000]
    if code in ("rate_limited", "internal"):
        wait = frame.get("retry_after_seconds")
        return Unanswered(message, min(wait, 300) if isinstance(wait, int) else 1)
    return Refused(code, message)


def _is_overflow(error: Exception) -> bool:
    sent = error.sent if isinstance(error, ConnectionClosed) and not error.rcvd_then_sent else None
    return sent is not None and sent.code == _TOO_LARGE


def _is_revocation(error: Exception) -> bool:
    if isinstance(error, InvalidStatus):
        return error.response.status_code == 401
    return isinstance(error, ConnectionClosed) and bool(error.rcvd and error.rcvd.code == _REVOKED)
