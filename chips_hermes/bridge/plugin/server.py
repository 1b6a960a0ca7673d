"""The Unix socket that the plugin speaks to. It lies in a folder that only the user can open."""

import asyncio
import hashlib
import json
import logging
import os
import socket
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from pathlib import Path

from chips_hermes.base.wire import read_object
from chips_hermes.bridge.hearing import dial
from chips_hermes.bridge.hub import Hub
from chips_hermes.errors import HermesError, StateError
from chips_hermes.hermes import plugin_events as said
from chips_hermes.hermes.events import Event
from chips_hermes.turn import costs, holds
from chips_hermes.turn.move import Move
from chips_hermes.turn.state import Phase, Turn

log = logging.getLogger(__name__)

_LONGEST_PATH = 100  # What a socket's address can hold on macOS.
_LONGEST_LINE = 16 * 1024 * 1024
_SPEAK_WITHIN = 10
_COMPACTIONS_KEPT = 50


class Server:
    def __init__(self, hub: Hub) -> None:
        self._hub = hub
        self._server: asyncio.Server | None = None
        self._binding = asyncio.Lock()
        self.path = hub.launch.paths.state / "plugin" / "socket"
        if len(os.fsencode(self.path)) > _LONGEST_PATH:
            tag = hashlib.sha256(os.fsencode(self.path)).hexdigest()[:16]
            self.path = Path(f"/tmp/chips-hermes-{tag}/socket")

    async def run(self) -> None:
        try:
            if self._hub.store.queue.rooms():  # A call may be waiting from before a restart.
                with suppress(HermesError):
                    await self.listen()
            await asyncio.Future()
        finally:
            if self._server:
                self._server.close()
                with suppress(OSError):
                    self.path.unlink()
                    self.path.parent.rmdir()

    async def listen(self) -> None:
        """Harmless to repeat, and needed again if a cleaner has removed the socket."""
        async with self._binding:
            if self._server and self.path.is_socket():
                return
            if self._server:
                self._server.close()
            try:
                self.path.parent.mkdir(mode=0o700, exist_ok=True)
                found = self.path.parent.lstat()
                if found.st_uid != os.getuid() or found.st_mode & 0o077:
                    raise PermissionError(0, "other users can open it")
                self._server = await asyncio.start_unix_server(
                    self._accept, self.path, limit=_LONGEST_LINE, backlog=socket.SOMAXCONN
                )
            except OSError as error:
                raise HermesError(
                    f"The plugin's socket cannot be made in {self.path.parent}: {error.strerror}.",
                    "Remove that folder, then send the message again.",
                ) from None

    def _accept(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if self._hub.spawn(self._converse, reader, writer) is None:
            writer.close()

    async def _converse(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            try:
                async with asyncio.timeout(_SPEAK_WITHIN):
                    fields = read_object(await reader.readline())
                kind = said.KINDS.get(str(fields.get("type")))
                event = kind.model_validate(fields) if kind else None
                answer = await self._hear(str(fields.get("turn")), fields.get("leg"), event)
                writer.write(json.dumps(answer).encode() + b"\n")
            except ValueError as error:
                log.warning("The plugin sent what cannot be read (%s).", type(error).__name__)
                writer.write(b'{"why": "the bridge could not read the call"}\n')
            except (OSError, TimeoutError):
                log.debug("The plugin hung up.")
            except StateError:
                raise
            except Exception:  # One call's fault must not take the other rooms down.
                log.exception("A message of the plugin's could not be handled.")
                writer.write(b'{"why": "the bridge met a fault of its own"}\n')

    async def _hear(self, turn_id: str, leg: object, event: Event | None) -> holds.Verdict:
        hub = self._hub
        room = hub.store.past.room_of(turn_id) or ""

        def going() -> Turn | None:
            turn = hub.turns.current(room)
            same = turn and (turn.id, turn.leg) == (turn_id, leg)
            return turn if turn and same and turn.phase in (Phase.ASKING, Phase.RUNNING) else None

        if event is None:
            answers = hub.socket.live.is_set() and dial.chips_answers(hub)
            return {"chips": answers and going() is not None}
        if isinstance(event, said.Gated) and self._is_always_allowed(room, event, going()):
            return {"allow": True}
        with hub.store.transaction():
            if isinstance(event, said.Used) and not event.subagent and going():
                event = self._measure(room, event)
            if going():
                hub.turns.feed(room, event)
            elif isinstance(event, said.Used) and event.subagent:
                late = Move(Turn(id=turn_id, entry=0), time.time())
                costs.report(late, event.id, event.spent)
                hub.courier.send(room, *late.events)
        if isinstance(event, said.Gated | said.Questioned):
            return await self._await_a_person(room, event, going)
        turn = going()
        waiting = turn.steering if turn and not turn.steers and not turn.halting_since else []
        return {"words": {each.id: each.text for each in waiting}}

    def _is_always_allowed(self, room: str, gated: said.Gated, turn: Turn | None) -> bool:
        if turn is None or turn.stopped or gated.call in turn.gates:
            return False
        record = self._hub.store.rooms[room]
        level, _ = dial.setting(self._hub, record.space)
        return bool(level) and holds.rule_for(gated) in record.allowed

    async def _await_a_person(
        self, room: str, event: said.Gated | said.Questioned, going: Callable[[], Turn | None]
    ) -> holds.Verdict:
        look = holds.verdict if isinstance(event, said.Gated) else holds.answer

        def answer() -> holds.Verdict | None:
            return look(going() or Turn(id="", entry=0), event.call)

        async with asyncio.timeout(max(event.deadline - time.time(), 0) + 1):
            await self._hub.until(room, answer)
        return answer() or {}

    def _measure(self, room: str, used: said.Used) -> said.Used:
        with self._hub.store.rooms.changing(room) as record:
            before, now = record.reading or {}, time.time()
            compacted = used.summary not in ("", before.get("summary"))
            if compacted:
                compaction = {"at": now, "before": before.get("used"), "after": used.filled}
                record.compactions = [*record.compactions, compaction][-_COMPACTIONS_KEPT:]
            record.reading = {
                "used": used.filled,
                "limit": used.limit,
                "model": used.spent.model,
                "session": record.session,
                "at": now,
                "summary": used.summary or before.get("summary"),
            }
        for hook in self._hub.hooks.measured:
            self._hub.store.once_committed(partial(hook, room))
        return used.model_copy(update={"compacted": compacted})
