"""Listens to the socket. An event is stored together with the cursor, and only then acted on."""

import json
import logging
from collections.abc import Callable
from typing import Any, Protocol

from chips_hermes.bridge.inbound.handshake import STREAM, Handshake, Stream
from chips_hermes.bridge.inbound.router import Frame, Router
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips import events
from chips_hermes.store.table import ONLY, Table

log = logging.getLogger(__name__)

_BATCH = 50
_FRAMES_HELD = 100


class Reporter(Protocol):
    def connected(self) -> None: ...

    def lost(self, reason: str) -> None: ...


class Inbox:
    """The socket's `Listener`. Until it is started, it stores what it hears and acts on nothing."""

    def __init__(
        self,
        runtime: Runtime,
        chips: ChipsLink,
        handshake: Handshake,
        router: Router,
        landed: Callable[[str], None],
        reporter: Reporter,
    ) -> None:
        """`landed` is told the idempotency key of each event of the bridge's that comes back."""
        self._runtime, self._db, self._chips = runtime, runtime.db, chips
        self._handshake, self._router = handshake, router
        self._landed, self._reporter = landed, reporter
        self._stream = Table(runtime.db, STREAM)
        # Each is called when Chips's log turns out to have gone back, as after a restore.
        self.on_rewind: list[Callable[[], None]] = []
        self._started = False
        self._early_frames: list[Frame] = []

    def start(self) -> None:
        """Act on what is stored, and from now on, on what arrives."""
        self._started = True
        self._drain()
        if self._chips.live.is_set():
            self._runtime.hooks.connected.fire()
        while self._early_frames:
            self._router.route_frame(self._early_frames.pop(0))

    def greeted(self, hello: events.Hello) -> int | None:
        with self._db.transaction():
            since = self._handshake.meet(hello)
            self._router.route(hello)
        self._chips.socket.heard_until = (self._stream.get(ONLY) or Stream()).heard_until
        return since

    def heard(self, batch: list[dict[str, Any]]) -> None:
        with self._db.transaction():
            seqs = []
            for fields in batch:
                self._store(fields)
                if type(seq := fields.get("seq")) is int and 0 <= seq < 2**53:
                    seqs.append(seq)
            if seqs:
                with self._stream.changing(ONLY, Stream()) as stream:
                    went_back = stream.cursor is not None and seqs[0] <= stream.cursor
                    stream.cursor, stream.heard_until = seqs[-1], self._chips.socket.heard_until
                for start_over in self.on_rewind if went_back else ():
                    with self._runtime.failures.change("Following Chips back to a backup"):
                        start_over()
        # A replay is acted on whole, so that a turn which was stopped meanwhile never starts.
        if self._started and self._chips.live.is_set():
            self._drain()

    def caught_up(self) -> None:
        if self._started:
            self._drain()
            self._runtime.hooks.connected.fire()
        self._reporter.connected()

    def told(self, frame: Frame) -> None:
        if self._started:
            self._router.route_frame(frame)
        elif len(self._early_frames) < _FRAMES_HELD:
            self._early_frames.append(frame)

    def lost(self, reason: str) -> None:
        self._reporter.lost(reason)

    def _store(self, fields: dict[str, Any]) -> None:
        # Only its ack says what became of a task.
        if isinstance(key := fields.get("idempotency_key"), str) and fields.get("type") != "task":
            with self._runtime.failures.change("Noting that Chips has an event"):
                self._landed(key)
        if isinstance(kind := fields.get("type"), str) and kind in events.KINDS:
            body = json.dumps(fields, ensure_ascii=False)
            self._db.rows("INSERT INTO inbox (body) VALUES (?)", body)

    def _drain(self) -> None:
        stream = self._stream.get(ONLY) or Stream()
        while waiting := self._db.rows("SELECT id, body FROM inbox ORDER BY id LIMIT ?", _BATCH):
            for entry, body in waiting:
                with self._db.transaction():
                    self._db.rows("DELETE FROM inbox WHERE id = ?", entry)
                    with self._runtime.failures.contain("Reading an event from Chips"):
                        self._route(json.loads(body), stream.not_before)
        if stream.not_before and stream.cursor and self._chips.live.is_set():
            with self._stream.changing(ONLY) as stream:
                stream.not_before = None

    def _route(self, fields: dict[str, Any], not_before: float | None) -> None:
        try:
            event = events.read(fields)
        except ValueError:
            log.warning("A %s from Chips cannot be read.", fields["type"])
            return
        if not (not_before and event.ts and event.ts.timestamp() < not_before):
            self._router.route(event, fields)
