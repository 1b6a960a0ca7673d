"""Starts and stops the Hermes gateway on this machine.

Hermes's own service does the work if there is one. Otherwise only a process that `processes`
has proven is signalled, and none is started while one exists, listening or not.
"""

import asyncio
import hashlib
import importlib
import logging
import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from filelock import lock_descriptor

from chips_hermes.base import lock
from chips_hermes.base.display import shown
from chips_hermes.base.paths import write_private
from chips_hermes.base.status import State
from chips_hermes.errors import BridgeError, HermesError
from chips_hermes.hermes import advice, command
from chips_hermes.hermes.gateway import activity, launch, own_service
from chips_hermes.hermes.health import Health
from chips_hermes.hermes.profile import DEFAULT_PORT, Profile
from chips_hermes.hermes.settings import api_servers

if TYPE_CHECKING:
    import psutil

    from chips_hermes.hermes.gateway.processes import Survey

log = logging.getLogger(__name__)

DEADLINE = 150.0  # Chips waits three minutes for the outcome of a restart.
GRACE = 45.0  # From asking a gateway to end until killing it.
START_UP = 90.0  # A gateway this old that does not listen is not going to.
APPEAR = 15.0  # For Hermes's service to show a process. It waits 5 s between tries.
BACK_OFF = (30.0, 60.0, 120.0, 300.0, 900.0)
LARGEST_OUTPUT = 1024 * 1024
_POLL = 0.25


class LocalGateway:
    """The gateway of one home, and how the tries at starting it have gone."""

    def __init__(self, profile: Profile, state: Path) -> None:
        self._profile = profile
        address = urlsplit(profile.gateway)
        self._host = address.hostname or ""
        self._port = address.port or (443 if address.scheme == "https" else 80)
        tag = hashlib.sha256(os.fsencode(profile.gateway_home or "")).hexdigest()[:8]
        self._stopped = state / f"gateway-{tag}.stopped"
        self._output = state / f"gateway-{tag}.log"
        self._tries = 0
        self._next_try = 0.0
        self.trouble: BridgeError | None = None  # Why `ensure` last failed.

    @property
    def local(self) -> bool:
        return advice.is_local(self._profile)

    @property
    def stopped(self) -> bool:
        """Whether it was stopped with `gateway stop`, and has not been seen running since."""
        return self._stopped.exists()

    def advised(self, health: Health, *, managed: bool) -> Health:
        """Say what is being done about a gateway that is down, in place of advising it.

        `managed` is whether a bridge is calling `ensure`.
        """
        if not self.local or health.state is not State.UNREACHABLE or health.is_stuck:
            return health
        if self.stopped:
            return replace(health, fix=f"Someone stopped it, so it is left down. {health.fix}")
        if managed and self.trouble:
            return replace(health, fix=f"The bridge could not start it. {self.trouble}")
        if managed:
            return replace(health, fix="The bridge is starting it.")
        if self._is_being_changed():
            return replace(health, fix="It is being started.")
        return health

    def _is_being_changed(self) -> bool:
        with suppress(OSError), lock.opened(self._home) as descriptor:
            return not lock_descriptor(descriptor, blocking=False)
        return False

    async def running(self) -> bool:
        """Whether its process is there, even with the API server off."""
        async with self._exclusively("answer"):
            return bool((await self._survey()).gateways)

    async def blocks_own_service(self) -> bool:
        """Say whether a gateway that the bridge started stands where Hermes's service would."""
        from chips_hermes.hermes.gateway import processes

        if not self._output.exists() or not await asyncio.to_thread(own_service.find, self._home):
            return False
        return bool(processes.started_here(await self._survey(), self._output))

    async def start(self) -> bool:
        """Whether it was down. Returns once it listens."""
        async with self._exclusively("start"):
            self._stopped.unlink(missing_ok=True)
            return await self._start()

    async def stop(self) -> bool:
        """Whether it was running. Returns once it has ended; `ensure` then leaves it down."""
        async with self._exclusively("stop"):
            found = await self._survey()
            write_private(self._stopped, "")
            try:
                return await self._stop(found)
            except HermesError:
                self._stopped.unlink()
                raise

    async def restart(self) -> None:
        async with self._exclusively("restart"):
            found = await self._survey()
            command.Command(self._home).argv()  # Never stop what could not be started again.
            self._refuse_another_port()
            self._stopped.unlink(missing_ok=True)
            service = await asyncio.to_thread(own_service.find, self._home)
            if service and own_service.needs_root(service):
                await self._require_on(service, "restart")
                await self._end(found.gateways)  # systemd brings it back.
            else:
                await self._stop(found)
            await self._start()

    async def ensure(self) -> bool:
        """Starts it if it is local, down and wanted, and says whether it did. Never raises.

        Call it while the gateway is up too: that ends a `stop`, bounds what it has printed, and
        makes way for a service that Hermes has been given since.
        """
        if not self.local:
            return False
        try:
            if await self._port_is_open():
                await self._note_running()
                return await self._make_way()
            if self.stopped or time.monotonic() < self._next_try:
                return False
            async with self._exclusively("start"):
                started = not self.stopped and await self._start()
        except BridgeError as error:
            if str(error) != str(self.trouble):
                log.warning("%s", error)
            self.trouble = error
            self._next_try = time.monotonic() + BACK_OFF[min(self._tries, len(BACK_OFF) - 1)]
            self._tries += 1
            return False
        self._tries, self.trouble = 0, None
        if started:
            log.info("Started the Hermes gateway at %s.", self._profile.gateway)
        return started

    async def _note_running(self) -> None:
        self._tries, self._next_try, self.trouble = 0, 0.0, None
        with suppress(OSError):
            if self._output.stat().st_size > LARGEST_OUTPUT:
                os.truncate(self._output, 0)  # Hermes keeps the same in its own log.
        if self.stopped:
            async with self._exclusively("start"):  # A stop may be under way.
                if await self._port_is_open():
                    self._stopped.unlink(missing_ok=True)

    async def _make_way(self) -> bool:
        """End an idle gateway of the bridge's, beside which Hermes's own service keeps failing."""
        if not self._output.exists():
            return False
        service = await asyncio.to_thread(own_service.find, self._home)
        if service is None or not await asyncio.to_thread(own_service.is_on, service):
            return False
        async with self._exclusively("restart"):
            from chips_hermes.hermes.gateway import processes

            ours = processes.started_here(await self._survey(), self._output)
            if not ours:
                self._output.unlink(missing_ok=True)  # So the processes are not searched again.
                return False
            if not await activity.is_idle(self._profile):
                return False
            log.info("Handing the Hermes gateway over to its own service, %s.", service.stem)
            await self._end(ours)
            await self._start()
        return True

    @property
    def _home(self) -> Path:
        if not self.local or self._profile.gateway_home is None:
            raise HermesError(
                f"The gateway at {self._profile.gateway} is not one of this machine's Hermes.",
                "Start or stop it where it runs, with: hermes gateway restart.",
            )
        return self._profile.gateway_home

    @asynccontextmanager
    async def _exclusively(self, verb: str) -> AsyncIterator[None]:
        """Locks the home folder itself, which every config shares, and writes nothing there."""
        try:
            async with asyncio.timeout(DEADLINE):
                with lock.opened(self._home) as descriptor:
                    while not lock_descriptor(descriptor, blocking=False):
                        await asyncio.sleep(_POLL)
                    await asyncio.to_thread(importlib.import_module, f"{__name__}.processes")
                    yield
        except TimeoutError:
            raise HermesError(
                f"The Hermes gateway did not {verb} within {DEADLINE:.0f} s.", self._read_log
            ) from None
        except OSError as error:
            raise HermesError(
                f"Could not {verb} the Hermes gateway: {error}.",
                "Check that this path exists and is yours, and that the disk has room.",
            ) from error

    @property
    def _read_log(self) -> str:
        file = shown(self._home / "logs" / "gateway.log")
        return f"Correct what {file} complains of, then run: chips-hermes gateway restart."

    async def _port_is_open(self) -> bool:
        try:
            async with asyncio.timeout(5):
                _, writer = await asyncio.open_connection(self._host, self._port)
        except TimeoutError:
            return True  # Held by something too busy to accept. Unknown is not stopped.
        except OSError:
            return False
        writer.close()
        return True

    async def _survey(self) -> "Survey":
        """What runs. Refuses where acting could hit, or double, something else."""
        from chips_hermes.hermes.gateway import processes

        was_open = await self._port_is_open()
        found = await asyncio.to_thread(processes.survey, self._home, self._port, self._output)
        if found.unproven and not found.gateways:
            raise HermesError(
                f"Process {found.unproven[0]} looks like a Hermes gateway but cannot be "
                "inspected, so it was left alone.",
                "Stop it yourself, with: hermes gateway stop.",
            )
        if was_open and not found.listening and await self._port_is_open():
            holder = await asyncio.to_thread(processes.name_listener, self._port)
            # With nobody to name, the port may be that of a gateway in its last moment.
            if await self._port_is_open():
                raise HermesError(
                    f"Port {self._port} is held by {holder}, which is not your Hermes gateway "
                    f"for {self._home}. It was left alone.",
                    f"Stop it yourself, or set another API_SERVER_PORT in {self._home / '.env'}.",
                )
        return found

    async def _start(self) -> bool:
        found = await self._survey()
        if found.listening:
            return False
        service = await asyncio.to_thread(own_service.find, self._home)
        child, said = None, None
        if not found.gateways:
            self._refuse_another_port()
            if service is None:
                child = await launch.spawn(self._home, self._output)
            elif own_service.needs_root(service):
                await self._require_on(service, "start")
            else:
                said = await self._ask_service("start")
        patience = time.monotonic() + APPEAR if service else 0.0
        while True:
            # Asked first, since a process shows no command line while it becomes another program.
            starting = child is not None and child.returncode is None
            if (found := await self._survey()).listening:
                return True
            if found.gateways:
                self._refuse_if_deaf(found)
            elif not starting and time.monotonic() > patience:
                printed = launch.last_printed(self._output)
                if child and child.returncode in launch.NOT_RUNNABLE:
                    raise command.cannot_run("hermes", printed)
                raise HermesError(
                    f"The Hermes gateway ended as it started. It said: {said or printed}",
                    self._read_log,
                )
            await asyncio.sleep(_POLL)

    def _refuse_if_deaf(self, found: "Survey") -> None:
        newest = max(found.gateways, key=lambda process: process.create_time())
        if time.time() - newest.create_time() > START_UP:
            raise HermesError(
                f"The Hermes gateway is running (pid {newest.pid}), but its API server is not "
                f"listening on port {self._port}.",
                "Run: chips-hermes setup, then: chips-hermes gateway restart.",
            )

    def _refuse_another_port(self) -> None:
        """The address may be a tunnel's, which no gateway started here would answer."""
        usual = os.environ.get("API_SERVER_PORT") or str(DEFAULT_PORT)
        ports = [each.port.text if each.port else usual for each in api_servers(self._home)]
        if str(self._port) not in (port.strip().lstrip("0") for port in ports):
            raise HermesError(
                f"The Hermes in {self._home} listens on port {ports[0]}, not on {self._port}, "
                "so it was not started.",
                'Correct "url" in the config, or API_SERVER_PORT in its .env.',
            )

    async def _stop(self, found: "Survey") -> bool:
        # Even with no process in sight, since the service may be between two tries.
        if service := await asyncio.to_thread(own_service.find, self._home):
            if not own_service.needs_root(service):
                await self._ask_service("stop")
            elif await asyncio.to_thread(own_service.is_on, service):
                raise _only_root(service, "stop")
        await self._end(found.gateways)  # One that was started by hand outlasts the service's stop.
        return bool(found.gateways)

    async def _end(self, gateways: "list[psutil.Process]") -> None:
        from chips_hermes.hermes.gateway import processes

        processes.end(gateways, force=False)
        kill_at = time.monotonic() + GRACE
        while any(processes.alive(process) for process in gateways):
            if time.monotonic() > kill_at:
                processes.end(gateways, force=True)
            await asyncio.sleep(_POLL)

    async def _require_on(self, service: Path, verb: str) -> None:
        if not await asyncio.to_thread(own_service.is_on, service):
            raise _only_root(service, verb)

    async def _ask_service(self, verb: str) -> str:
        # Never `gateway restart`: where the service fails, that runs a gateway in the foreground.
        outcome = await command.Command(self._home).run("gateway", verb)
        said = command.last_words(outcome.output)
        if outcome.code != 0:
            raise HermesError(
                f"Hermes's own service did not {verb}. It said: {said}",
                "Look into it with: hermes gateway status.",
            )
        return said


def _only_root(service: Path, verb: str) -> HermesError:
    return HermesError(
        f"Hermes's gateway is a system service, {service}, which only root can {verb}.",
        f"Run: {own_service.as_root(service, verb)}",
    )
