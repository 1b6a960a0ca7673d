"""Starts and restarts processes: one of each id, one on each port, and twenty for each agent."""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from chips_hermes.base.display import printable
from chips_hermes.base.net import is_loopback
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.errors import BridgeError
from chips_hermes.features.processes import family, launch, ports, readiness
from chips_hermes.features.processes.endings import Endings
from chips_hermes.features.processes.process import TOLD, Order, Process
from chips_hermes.features.processes.registry import Registry

MOST_RUNNING = 20
_ENDED_KEPT = 20
_FAILS_AT_ONCE_WITHIN = 0.3
_RESTART_WAITS = 3.0


class PortInUse(BridgeError):
    """A port is held by something that is not this agent's to stop."""

    def __init__(self, port: int, holder: str) -> None:
        super().__init__(f"Port {port} is held by {holder}, which was left alone.", "Use another.")
        self.holder = holder


class Starter:
    """Starts one process of an agent's at a time. The same `cause` again starts nothing."""

    def __init__(self, registry: Registry, workplaces: Workplaces, endings: Endings) -> None:
        self._registry, self._workplaces, self._endings = registry, workplaces, endings
        self._locks: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        self._claims: dict[int, Order] = {}  # By port: starts that are not on the disk yet.
        # By agent and profile. They may hold secrets, so they are never stored.
        self._environments: dict[tuple[str, str | None], Mapping[str, str]] = {}

    def obstacle(self, conversation: str) -> str:
        """Say why no process can be started for a conversation, if none can."""
        connection = self._workplaces.connection_in(conversation)
        if not is_loopback(connection.profile.gateway):
            return "Hermes runs on another machine, and a process would run on the bridge's."
        if (backend := connection.terminal_backend) != "local":
            return f"Hermes's terminal backend is {backend}, and a process would run outside it."
        return ""

    def require_usable(self, conversation: str) -> None:
        if obstacle := self.obstacle(conversation):
            raise BridgeError(obstacle, "Use the terminal.")

    async def start(
        self, cause: str, order: Order, environment: Mapping[str, str], seconds: float
    ) -> Process:
        """Start a process and wait until it is ready. If it ends meanwhile, the caller says so."""
        self._environments[order.agent_id, order.hermes_home] = environment
        return await self._start(cause, order, environment, seconds, None)

    async def restart(self, cause: str, old: Process) -> Process:
        import psutil

        self.require_usable(old.order.conversation)
        order = old.order.model_copy(update={"gives_a_turn": True})
        environment = self._environments.get((order.agent_id, order.hermes_home), order.variables)
        with suppress(psutil.Error):
            environment = kept.environ() if (kept := old.keeper()) else environment
        return await self._start(cause, order, environment, _RESTART_WAITS, old)

    async def _start(
        self,
        cause: str,
        order: Order,
        environment: Mapping[str, str],
        seconds: float,
        old: Process | None,
    ) -> Process:
        folder = self._registry.folder_for(order.agent_id, cause)
        with self._endings.awaited(folder.name):
            async with self._locks[order.agent_id]:
                process = Process.at(folder)
                if not (process and (process.is_kept or process.pids)):
                    process = await self._launch(folder, order, launch.cleaned(environment), old)
                self._forget_earlier(process)
            await _settle(process, seconds)
            if not process.is_alive:
                process.mark(TOLD)
        return process

    async def _launch(
        self, folder: Path, order: Order, environment: dict[str, str], old: Process | None
    ) -> Process:
        if not os.path.isdir(order.cwd):  # noqa: PTH112 (never raises)
            raise BridgeError(f"There is no folder {printable(order.cwd)}.", "Make it first.")
        alive = [each for each in self._registry.of_agent(order.agent_id) if each.is_alive]
        port = order.port or 0
        try:
            holders = await self._claim(port, order, alive) if port else []
            going = [each for each in alive if each in holders or (old and each.key == old.key)]
            _check_room(order, [each for each in alive if each not in going])
            await family.stop(*going)
            if port and going and await ports.is_taken(port):
                raise PortInUse(port, ports.named(await asyncio.to_thread(ports.holders, port)))
            anew = {
                "started": time.time(),
                "reclaimed": tuple(each.order.id for each in holders),
                "variables": launch.fit_to_store(environment),
            }
            process = Process(folder, order.model_copy(update=anew))
            await launch.start(process, environment, partial(self._endings.watch, process))
        finally:
            if self._claims.get(port) is order:
                del self._claims[port]
        return process

    async def _claim(self, port: int, order: Order, own: list[Process]) -> list[Process]:
        """List the agent's processes that hold a port. Raises PortInUse if anything else does."""
        others = [
            each
            for each in self._registry.all()
            if each.order.agent_id != order.agent_id and each.is_alive
        ]
        claim = self._claims.setdefault(port, order)
        for other in (claim, *(each.order for each in others)):
            if other.port == port and other is not order:
                raise PortInUse(port, f"the process {other.agent}/{other.id}")
        holders = [each for each in own if each.order.port == port]
        if await ports.is_taken(port):
            holders += await asyncio.to_thread(_undeclared_holders, port, own, others)
        return holders

    def _forget_earlier(self, process: Process) -> None:
        """Remove the ended process that had this id, and the oldest past their number."""
        own = self._registry.of_agent(process.order.agent_id)
        ended = [each for each in own if each.key != process.key and not each.is_alive]
        for each in ended:
            is_replaced = each.order.id == process.order.id
            if is_replaced or (each in ended[:-_ENDED_KEPT] and each.has(TOLD)):
                each.remove()


def _undeclared_holders(port: int, own: list[Process], others: list[Process]) -> list[Process]:
    """Find those of `own` that listen on a port without having said so. Raises PortInUse."""
    holding = ports.holders(port)
    if strangers := holding - family.members(own):
        for other in others:
            if strangers & family.members([other]):
                raise PortInUse(port, f"the process {other.order.agent}/{other.order.id}")
        raise PortInUse(port, ports.named(strangers))
    if not holding and all(each.order.port != port for each in own):
        raise PortInUse(port, ports.named(holding))
    return [each for each in own if each.order.port != port and holding & family.members([each])]


def _check_room(order: Order, staying: list[Process]) -> None:
    if any(each.order.id == order.id for each in staying):
        raise BridgeError(f"{order.id} is already running.", "Stop it first, or use another id.")
    if len(staying) >= MOST_RUNNING:
        raise BridgeError(
            f"An agent may have {MOST_RUNNING} processes running.", "Stop one of them first."
        )


async def _settle(process: Process, seconds: float) -> None:
    async def has_ended() -> bool:
        return not process.is_alive

    if process.order.serves:
        await readiness.wait(process, seconds)
    else:
        await readiness.until(has_ended, min(seconds, _FAILS_AT_ONCE_WITHIN))
