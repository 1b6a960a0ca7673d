"""Bounds the turns that talk to Hermes at once: by each gateway's threads, and by open files."""

import asyncio
import os
import resource
from collections.abc import Callable
from functools import partial

from chips_hermes.base.net import is_loopback
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.bridge.turns.effects.context import TurnContext
from chips_hermes.turn.inputs import Crowded

# For the state, the log, Chips, files on their way, and requests outside any turn.
_FILES_SET_ASIDE = 96
# A run's stream, a request beside it, and two calls of the plugin's.
_FILES_FOR_EACH_TURN = 4
_AT_LEAST, _AT_MOST = 2, 10_000
# Hermes's runs and reads share Python's default pool of threads, and a run at a card keeps its own.
_THREADS_BEYOND_CORES, _MOST_THREADS, _THREADS_KEPT_FREE = 4, 32, 2

_FOR_FILES = "its turn. Many rooms are at work, and this one goes on when one of them is done."
_FOR_HERMES = (
    "Hermes, which works in {rooms} at once. This one goes on when another is done. "
    "A card that nobody has answered keeps its room's place."
)


def affordable() -> int:
    """Say how many turns fit in this process's limit of open files."""
    limit, _ = resource.getrlimit(resource.RLIMIT_NOFILE)
    if limit == resource.RLIM_INFINITY:
        return _AT_MOST
    return min(max((limit - _FILES_SET_ASIDE) // _FILES_FOR_EACH_TURN, _AT_LEAST), _AT_MOST)


def runs_at_once(config: RuntimeConfig, gateway: str) -> int:
    """Say how many runs a gateway is given. No gateway tells its cores, so a far one has one."""
    there = (agent for agent in config.agents if agent.profile.gateway == gateway)
    if given := [agent.runs_at_once for agent in there if agent.runs_at_once]:
        return min(given)
    cores = _cores() if is_loopback(gateway) else 1
    return min(cores + _THREADS_BEYOND_CORES, _MOST_THREADS) - _THREADS_KEPT_FREE


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class Pool:
    """Gives each conversation one place at most, first come, first served.

    Those that yield come after the others, and leave the last place free unless it is the only one.
    """

    def __init__(self, size: Callable[[], int]) -> None:
        self.size = size
        self._holders: set[str] = set()
        self._waiting: dict[str, asyncio.Event] = {}
        self._yielding: set[str] = set()

    def has_room(self, conversation: str, *, yields: bool = False) -> bool:
        places = max(self.size() - 1, 1) if yields else self.size()
        return conversation in self._holders or len(self._holders) < places

    def occupy(self, conversation: str) -> None:
        """Count a place that is in use, whether or not one is free."""
        self._holders.add(conversation)

    async def take(
        self, conversation: str, must_wait: Callable[[], None], *, yields: bool = False
    ) -> None:
        """Wait for a place. Whoever stops waiting must `release`, as a holder does."""
        if conversation in self._holders:
            return
        given = self._waiting.setdefault(conversation, asyncio.Event())
        if yields:
            self._yielding.add(conversation)
        self.admit()
        if not given.is_set():
            must_wait()
            await given.wait()

    def release(self, conversation: str) -> None:
        self._holders.discard(conversation)
        self._yielding.discard(conversation)
        self._waiting.pop(conversation, None)
        self.admit()

    def admit(self) -> None:
        while self._waiting:
            urgent = (each for each in self._waiting if each not in self._yielding)
            first = next(urgent, None) or next(iter(self._waiting))
            if not self.has_room(first, yields=first in self._yielding):
                return
            self._holders.add(first)
            self._waiting.pop(first).set()


class Slots:
    """Gives a turn a place on its gateway, and then its share of the open files."""

    def __init__(self, config: RuntimeConfig) -> None:
        self._config, self._files = config, Pool(affordable)
        self._gateways: dict[str, Pool] = {}

    def occupy(self, context: TurnContext) -> None:
        """Count a run that Hermes may have from before a restart."""
        self._gateway(context).occupy(context.conversation_id)

    def has_room(self, context: TurnContext) -> bool:
        yields = context.conversation.yields
        return self._gateway(context).has_room(context.conversation_id, yields=yields)

    def reserve(self, conversation: str, gateway: str) -> bool:
        """Take a place at once for a turn that is still to come. False if none is free."""
        pool = self._pool(gateway)
        if is_free := pool.has_room(conversation):
            pool.occupy(conversation)
        return is_free

    async def take(self, context: TurnContext) -> None:
        gateway = self._gateway(context)

        def say_why() -> None:
            rooms = "one room" if gateway.size() == 1 else f"{gateway.size()} rooms"
            context.feed(Crowded(_FOR_HERMES.format(rooms=rooms)))

        await gateway.take(context.conversation_id, say_why, yields=context.conversation.yields)
        await self._files.take(context.conversation_id, partial(context.feed, Crowded(_FOR_FILES)))

    def release(self, conversation: str) -> None:
        for pool in (*self._gateways.values(), self._files):
            pool.release(conversation)

    def follow_config(self) -> None:
        for pool in self._gateways.values():
            pool.admit()

    def _gateway(self, context: TurnContext) -> Pool:
        return self._pool(context.agent.connection.profile.gateway)

    def _pool(self, address: str) -> Pool:
        if address not in self._gateways:
            self._gateways[address] = Pool(partial(runs_at_once, self._config, address))
        return self._gateways[address]
