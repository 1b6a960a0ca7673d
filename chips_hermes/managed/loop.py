"""The loop that all settings share: send a copy, hear a change, answer it with a copy."""

import asyncio
import json
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import TypeVar

from chips_hermes.base.net import segment
from chips_hermes.base.status import State
from chips_hermes.chips import api
from chips_hermes.errors import BridgeError, Revoked, StateError
from chips_hermes.managed.host import Host
from chips_hermes.managed.setting import Json, Setting

log = logging.getLogger(__name__)
S = TypeVar("S", bound=Setting)

LOOK_EVERY = 5.0
_CHANGE_WITHIN = 30.0  # Chips waits a minute for an answer.
_TRIES = 6
_CHANGES_AT_ONCE = 100
_PROMPTLY = 50  # Of many owners whose copies change together.
_GIVE_WAY = 0.1
_FAULT = BridgeError("The bridge met a fault of its own.", "See: chips-hermes logs")


class Loop:
    def __init__(self, host: Host) -> None:
        self._host = host
        self.settings: list[Setting] = []
        self._due: dict[tuple[Setting, str], None] = {}  # In order.
        self._backlog: dict[Setting, set[str]] = {}  # Sent after those, and giving way to turns.
        self._sent: dict[Setting, dict[str, int]] = {}  # A hash of each owner's last copy.
        self._warned: set[Setting] = set()
        self._wake = asyncio.Event()
        self._sending = asyncio.Lock()  # An older copy must not overtake a newer one.
        self._changes = 0

    def add(self, kind: type[S]) -> S:
        setting = kind(self._host, self)
        self.settings.append(setting)
        self._sent[setting], self._backlog[setting] = {}, set()
        return setting

    def start(self) -> None:
        self._host.spawn(self._keep_sending)
        for setting in self.settings:
            self._host.spawn(partial(self._keep_looking, setting))

    def connected(self) -> None:
        host = self._host
        # Chips keeps its copies, so a laptop that wakes need not send thousands of them again.
        again = [host.harness, *islice(host.members, _PROMPTLY)]
        for setting, sent in self._sent.items():
            for owner in again:
                sent.pop(owner, None)
            self.mark(setting, again)

    def agents_changed(self, changed: list[str], known: set[str]) -> None:
        """`known` also holds those that are no members for now, whose choices are kept."""
        for setting, sent in self._sent.items():
            self.mark(setting, changed)
            setting.forget_agents(but=known)
            for owner in sent.keys() - known - {self._host.harness}:
                del sent[owner]

    def hear(self, setting: Setting, frame: Json) -> None:
        change, owner = frame.get(setting.id_field), frame.get("agent_id") or self._host.harness
        if not (isinstance(change, str) and isinstance(owner, str) and self._has(setting, owner)):
            log.warning("Chips sent a %s that names no agent of this bridge.", frame["frame"])
        elif self._changes >= _CHANGES_AT_ONCE:
            log.warning("A %s was dropped: %d changes are waiting.", frame["frame"], self._changes)
        else:
            self._changes += 1
            self._host.spawn(partial(self._answer, setting, owner, change, frame))

    def _has(self, setting: Setting, owner: str) -> bool:
        if owner == self._host.harness:
            return setting.of_harness
        return setting.of_agents and owner in self._host.members

    def mark(self, setting: Setting, owners: Iterable[str]) -> None:
        having = (each for each in owners if self._has(setting, each))
        self._due.update(((setting, each), None) for each in islice(having, _PROMPTLY))
        self._backlog[setting].update(having)
        self._wake.set()

    async def _keep_looking(self, setting: Setting) -> None:
        loop = asyncio.get_running_loop()
        while True:
            await self._host.connected.wait()
            starting = any(line.health.state is State.STARTING for line in self._host.lines)
            with _contained(setting):
                await setting.look()
            # All settings look in the same instant, so that an idle bridge wakes once.
            await asyncio.sleep(0.2 if starting else LOOK_EVERY - loop.time() % LOOK_EVERY)

    async def _keep_sending(self) -> None:
        while True:
            await self._wake.wait()
            self._wake.clear()
            while self._host.connected.is_set() and (due := self._take()):
                with _contained(due[0]):
                    await self._deliver(*due, {})
                later = not self._due and any(self._backlog.values())
                await asyncio.sleep(_GIVE_WAY if later and self._host.store.queue.rooms() else 0)

    def _take(self) -> tuple[Setting, str] | None:
        if first := next(iter(self._due), None):
            del self._due[first]
            return first
        for setting, left in self._backlog.items():
            if left:
                return setting, left.pop()
            left.clear()  # Gives its memory back.
        return None

    async def _answer(self, setting: Setting, owner: str, change: str, frame: Json) -> None:
        try:
            refusal: BridgeError | None = _FAULT
            with _contained(setting):
                refusal = await _refusal_of(partial(setting.change, owner, frame))
            answer: Json = {"answers": change}
            if refusal:
                answer = {"refuses": {setting.id_field: change, **setting.refusal(refusal)}}
            with _contained(setting):
                await self._deliver(setting, owner, answer)
        finally:
            self._changes -= 1

    async def _deliver(self, setting: Setting, owner: str, answer: Json) -> None:
        try:
            await api.persist(partial(self.put, setting, owner, answer), _TRIES)
        except api.Away:
            self._sent[setting].pop(owner, None)
            self.mark(setting, [owner])
        except api.Refused as refusal:
            if answer:  # Chips has forgotten the change, and refused the copy with it.
                self.mark(setting, [owner])
            elif setting not in self._warned and refusal.status not in (403, 404):
                self._warned.add(setting)
                log.warning("Chips did not take a copy of %s: %s", setting.accepts, refusal)

    async def put(self, setting: Setting, owner: str, answer: Json) -> None:
        async with self._sending:
            copy = setting.copy(owner) if self._has(setting, owner) else None
            digest = hash(json.dumps(copy))
            if copy is None or (not answer and self._sent[setting].get(owner) == digest):
                return
            whose = "harnesses" if owner == self._host.harness else "agents"
            path = f"/v1/{whose}/{segment(owner)}/{setting.route}"
            await self._host.api.call("PUT", path, copy | answer)
            self._sent[setting][owner] = digest


async def _refusal_of(change: Callable[[], Awaitable[None]]) -> BridgeError | None:
    try:
        async with asyncio.timeout(_CHANGE_WITHIN):
            await change()
    except (StateError, Revoked):
        raise
    except BridgeError as error:
        return error
    except TimeoutError:
        return BridgeError("Hermes did not answer in time.", "Run: chips-hermes doctor")
    return None


@contextmanager
def _contained(setting: Setting) -> Iterator[None]:
    """One setting's fault must not take the rooms down."""
    try:
        yield
    except (StateError, Revoked):
        raise
    except Exception:
        log.exception("The setting %s failed.", setting.accepts)
