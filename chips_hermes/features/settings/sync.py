"""What all settings share: send a copy, hear a change, answer it with a copy."""

import asyncio
import json
import logging
from collections.abc import Iterable
from functools import partial
from itertools import islice

from chips_hermes.base.net import segment
from chips_hermes.base.status import State
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.queue import RequestQueue
from chips_hermes.chips import api
from chips_hermes.errors import BridgeError
from chips_hermes.features.settings.members import Members
from chips_hermes.features.settings.setting import TRY_AGAIN, Json, Setting

log = logging.getLogger(__name__)

LOOK_EVERY = 5.0
_CHANGE_WITHIN = 30.0  # Chips waits a minute for an answer.
_TRIES = 6
_CHANGES_AT_ONCE = 100
_PROMPTLY = 50  # Of many owners whose copies change together.
_GIVE_WAY = 0.1
# Reading the agents takes longer the more there are, so they are read that much less often.
_REST_FOR_EACH_AGENT = 0.001


class Sync:
    """Keeps Chips's copy of each setting true. Nothing here is stored: a start sends all again."""

    def __init__(
        self, runtime: Runtime, chips: ChipsLink, members: Members, requests: RequestQueue
    ) -> None:
        self._runtime, self._clock, self._chips = runtime, runtime.clock, chips
        self._members, self._requests = members, requests
        self._due: dict[tuple[Setting, str], None] = {}  # In order.
        self._backlog: dict[Setting, set[str]] = {}  # Sent after those, and giving way to turns.
        self._sent: dict[Setting, dict[str, int]] = {}  # A hash of each owner's last copy.
        self._warned: set[Setting] = set()
        self._wake, self._agents_changed = asyncio.Event(), asyncio.Event()
        self._sending = asyncio.Lock()  # An older copy must not overtake a newer one.
        self._changes = 0
        self._looking = False

    def add(self, setting: Setting, router: Router) -> None:
        self._sent[setting], self._backlog[setting] = {}, set()
        for frame in setting.frames:
            router.on_frame(setting.accepts, frame, partial(self.hear, setting))

    def start(self) -> None:
        hooks = self._runtime.hooks
        hooks.connected.add(self._on_connected)
        hooks.agents_changed.add(self._agents_changed.set)
        hooks.reconfigured.add(self._agents_changed.set)

    def hear(self, setting: Setting, frame: Json) -> None:
        change, owner = frame.get(setting.id_field), frame.get("agent_id") or self._members.harness
        if not (isinstance(change, str) and isinstance(owner, str) and self._has(setting, owner)):
            log.warning("Chips sent a %s that names no agent of this bridge.", frame["frame"])
        elif self._changes >= _CHANGES_AT_ONCE:
            log.warning("A %s was dropped: %d changes are waiting.", frame["frame"], self._changes)
        else:
            self._changes += 1
            self._runtime.background.spawn(
                _work(setting), self._answer, setting, owner, change, frame
            )

    def mark(self, setting: Setting, owners: Iterable[str]) -> None:
        having = (owner for owner in owners if self._has(setting, owner))
        self._due.update(((setting, owner), None) for owner in islice(having, _PROMPTLY))
        self._backlog[setting].update(having)
        self._wake.set()

    async def put(self, setting: Setting, owner: str, answer: Json) -> None:
        async with self._sending:
            copy = setting.copy(owner) if self._has(setting, owner) else None
            digest = hash(json.dumps(copy))
            if copy is None or (not answer and self._sent[setting].get(owner) == digest):
                return
            whose = "harnesses" if owner == self._members.harness else "agents"
            path = f"/v1/{whose}/{segment(owner)}/{setting.route}"
            await self._chips.api.call("PUT", path, copy | answer)
            self._sent[setting][owner] = digest

    def _on_connected(self) -> None:
        self._read_members()
        # Chips keeps its copies, so a laptop that wakes need not send thousands of them again.
        again = [self._members.harness, *islice(self._members.by_id, _PROMPTLY)]
        for setting, sent in self._sent.items():
            for owner in again:
                sent.pop(owner, None)
            self.mark(setting, again)
        if not self._looking:
            self._looking, keep_running = True, self._runtime.background.keep_running
            keep_running("Sending settings to Chips", self._keep_sending)
            keep_running("Following the agents' settings", self._follow_members)
            for setting in self._sent:
                keep_running(_work(setting), partial(self._keep_looking, setting))

    async def _follow_members(self) -> None:
        while True:
            await self._agents_changed.wait()
            await self._chips.live.wait()
            self._read_members()
            await self._clock.sleep(len(self._members.by_id) * _REST_FOR_EACH_AGENT)

    def _read_members(self) -> None:
        self._agents_changed.clear()
        # `known` also holds those that are no members for now, whose choices are kept.
        changed, known = self._members.read()
        for setting, sent in self._sent.items():
            self.mark(setting, changed)
            setting.forget_agents(but=known)
            for owner in sent.keys() - known - {self._members.harness}:
                del sent[owner]

    def _has(self, setting: Setting, owner: str) -> bool:
        if owner == self._members.harness:
            return setting.of_harness
        return setting.of_agents and owner in self._members.by_id

    async def _keep_looking(self, setting: Setting) -> None:
        while True:
            await self._chips.live.wait()
            starting = any(c.health.state is State.STARTING for c in self._members.connections)
            await setting.look()
            # All settings look in the same instant, so that an idle bridge wakes once.
            rest = LOOK_EVERY - self._clock.monotonic() % LOOK_EVERY
            await self._clock.sleep(0.2 if starting else rest)

    async def _keep_sending(self) -> None:
        while True:
            await self._wake.wait()
            self._wake.clear()
            while self._chips.live.is_set() and (due := self._take()):
                with self._runtime.failures.contain(_work(due[0])):
                    await self._deliver(*due, {})
                only_backlog = not self._due and any(self._backlog.values())
                if only_backlog and not self._requests.is_empty():
                    await self._clock.sleep(_GIVE_WAY)
                await asyncio.sleep(0)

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
            with self._runtime.failures.attempt(_work(setting)) as attempt:
                await _change_in_time(setting, owner, frame)
            answer: Json = {"answers": change}
            if attempt.error:
                answer = {"refuses": {setting.id_field: change, **setting.refusal(attempt.error)}}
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


def _work(setting: Setting) -> str:
    return f"Keeping up the setting {setting.accepts}"


async def _change_in_time(setting: Setting, owner: str, frame: Json) -> None:
    try:
        async with asyncio.timeout(_CHANGE_WITHIN):
            await setting.change(owner, frame)
    except TimeoutError:
        raise BridgeError("Hermes did not answer in time.", TRY_AGAIN) from None
