"""Waits for each process to end, and passes that on once."""

import asyncio
import fcntl
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from chips_hermes.base import lock
from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.inbound.authorization import Authorization
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.chips import ids
from chips_hermes.features.processes import family, wording
from chips_hermes.features.processes.process import LOCK, TOLD, Process
from chips_hermes.turn.request import Request

ORIGIN = "processes"


class Endings:
    """Posts a crash, and gives a result a turn. Ids are derived, so telling again adds nothing."""

    def __init__(
        self,
        runtime: Runtime,
        conversations: Conversations,
        authorization: Authorization,
        outbox: Outbox,
        turns: TurnDriver,
    ) -> None:
        self._runtime, self._conversations = runtime, conversations
        self._authorization, self._outbox, self._turns = authorization, outbox, turns
        self._watched: set[str] = set()
        self._awaited: Counter[str] = Counter()

    def watch(self, process: Process) -> None:
        if process.key not in self._watched and not process.has(TOLD):
            self._watched.add(process.key)
            self._runtime.background.spawn("Watching a process", self._watch, process)

    @contextmanager
    def awaited(self, key: str) -> Iterator[None]:
        """Keep quiet about a process while a caller waits for it, who may report its end itself."""
        self._awaited[key] += 1
        try:
            yield
        finally:
            self._awaited -= Counter([key])
            self._runtime.changes.notify(key)

    async def _watch(self, process: Process) -> None:
        try:
            was_alive = process.is_alive
            while process.is_kept or self._awaited[process.key]:  # A caller may yet start it.
                await _unlocked(process)
                await self._runtime.changes.until(
                    process.key, lambda: not self._awaited[process.key]
                )
            if process.pids is None:  # A crash cut its start short, and nothing ran.
                process.remove()
                return
            if process.ending is None:
                await family.end_strays([process], "lost" if was_alive else "outside")
            self._tell(process)
            process.mark(TOLD)
            if (ending := process.ending) and ending.why != "asked":  # A stop does this itself.
                await family.end_strays([process], ending.why)
        finally:
            self._watched.discard(process.key)

    def _tell(self, process: Process) -> None:
        order, ending = process.order, process.ending
        conversation = self._conversations.get(order.conversation)
        if not (conversation and conversation.present) or process.has(TOLD):
            return
        if ending is None or ending.why not in ("itself", "lost"):
            return
        turn = ids.derive("run", process.key)
        is_barred = conversation.paused or self._authorization.bars(order.asker)
        is_a_result = ending.code == 0 and order.gives_a_turn and not is_barred
        with self._runtime.db.transaction():
            if is_a_result or self._turns.knows(turn):
                request = Request(
                    turn=turn,
                    at=ending.at,
                    goal=f"Process {order.id} has finished",
                    words=wording.result(process),
                    origin=ORIGIN,
                )
                self._turns.add(conversation.id, request)
            else:
                key = ids.derive("process", process.key)
                self._outbox.post(conversation.id, key, wording.for_the_room(process))
                self._conversations.add_note(conversation.id, wording.for_the_model(process, 10))


async def _unlocked(process: Process) -> None:
    """Wait for a keeper's end. A thread sleeps on its lock, so an idle process costs no time."""
    loop, ended = asyncio.get_running_loop(), asyncio.Event()

    def wait() -> None:
        with suppress(FileNotFoundError), lock.opened(process.folder / LOCK) as held:
            fcntl.flock(held, fcntl.LOCK_SH)
        with suppress(RuntimeError):  # The bridge has ended.
            loop.call_soon_threadsafe(ended.set)

    if process.is_kept:
        threading.Thread(target=wait, name="process", daemon=True).start()
        await ended.wait()
