"""Starts and stops Hermes's own dashboard, which outlives whoever started it.

Only the process group that prints to this state's file is ever signalled. Hermes's `--stop` is
never used, since it ends every dashboard on the machine.
"""

import asyncio
import json
import os
import socket
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal

import httpx
import psutil
from filelock import Timeout

from chips_hermes.base import lock
from chips_hermes.base.display import shown
from chips_hermes.base.net import http_client
from chips_hermes.base.paths import write_private
from chips_hermes.errors import ConfigError, HermesError
from chips_hermes.hermes import command
from chips_hermes.hermes.gateway import launch, processes
from chips_hermes.hermes.install.installed import describe

Phase = Literal["stopped", "starting", "running"]

HOST = "127.0.0.1"
DEFAULT_PORT = 9119
PORTS = range(1024, 65536)
DEADLINE = 300.0  # A git install builds its pages on the first start.
GRACE = 5.0
_SCOPE_PREFIX = "chips-hermes-dashboard-"
_POLL = 0.1


class PortTaken(HermesError):
    def __init__(self, port: int) -> None:
        super().__init__(
            f"Port {port} is held by {processes.name_listener(port)}. It was left alone.",
            "Choose another: chips-hermes hermes dashboard start --port N",
        )


class NoPages(HermesError):
    def __init__(self) -> None:
        super().__init__(
            "This Hermes was installed without its dashboard's pages, so it has none to show.",
            "Hermes's own installer brings them. Uninstall this one, which keeps your settings "
            "and memory, then run: chips-hermes hermes install",
        )


class Dashboard:
    """The dashboard of one config: its port, and its process if it has one."""

    def __init__(self, state: Path) -> None:
        self._state = state
        self._record = state / "dashboard.json"
        self._output = state / "dashboard.log"

    @property
    def port(self) -> int:
        port = self._recorded("port")
        return port if port in PORTS else DEFAULT_PORT

    @property
    def pid(self) -> int:
        """Give the process that was last started, or 0. It may have ended since."""
        return self._recorded("pid")

    @property
    def url(self) -> str:
        return f"http://{HOST}:{self.port}/"

    def members(self) -> list[psutil.Process]:
        """List its process group, if one of that is proven to be the dashboard."""
        group, found, is_proven = self.pid, [], False
        for pid in psutil.pids() if group > 1 else ():
            with suppress(OSError, psutil.Error):
                if os.getpgid(pid) == group and processes.alive(member := psutil.Process(pid)):
                    found.append(member)
                    is_proven = is_proven or processes.prints_to(member, self._output)
        return found if is_proven else []

    def phase(self) -> Phase:
        members = self.members()
        for member in members:
            with suppress(psutil.Error):
                if processes.listens(member, self.port):
                    return "running"
        # Helpers that its death left behind are not a dashboard.
        leads = any(member.pid == self.pid for member in members)
        return "starting" if leads else "stopped"

    async def start(self, home: Path, port: int | None = None) -> bool:
        """Start it, or move it to `port`. Return once it serves, saying whether it was started."""
        port = self.port if port is None else port
        if port not in PORTS:
            raise ConfigError(
                f"The dashboard cannot have port {port}.",
                f"Choose one from {PORTS[0]} to {PORTS[-1]}.",
            )
        command.Command(home).argv()  # Never stop what could not be started again.
        with self._exclusively():
            is_new = port != self.port or await asyncio.to_thread(self.phase) == "stopped"
            if is_new:
                await asyncio.to_thread(_require_free, port)
                await asyncio.to_thread(self._end)
                words = ("dashboard", "--host", HOST, "--port", str(port), "--no-open")
                child = await launch.spawn_apart(home, words, self._output, _SCOPE_PREFIX)
                write_private(self._record, json.dumps({"port": port, "pid": child.pid}))
            pid = self.pid
        try:
            await self._wait_until_ready(home, pid)
        except BaseException:
            if is_new and self.pid == pid:
                await asyncio.to_thread(self._end)
            raise
        return is_new

    def stop(self) -> bool:
        """End it with its helpers, and say whether it was running. Blocks until it has ended."""
        if not self.members():
            return False
        with self._exclusively():
            self._end()
        return True

    def _recorded(self, name: str) -> int:
        with suppress(OSError, ValueError, LookupError, TypeError, OverflowError):
            return int(json.loads(self._record.read_bytes())[name])
        return 0

    @contextmanager
    def _exclusively(self) -> Iterator[None]:
        try:
            self._state.mkdir(mode=0o700, parents=True, exist_ok=True)
            with lock.file_lock(self._state / "dashboard.lock", within=0):
                yield
        except Timeout:
            raise HermesError(
                "Hermes's dashboard is being started or stopped already.", "Try again in a moment."
            ) from None
        except OSError as error:
            raise lock.unwritable(self._state, error) from None

    def _end(self) -> None:
        if not (members := self.members()):
            return
        for force in (False, True):
            processes.end(members, force=force)
            deadline = time.monotonic() + GRACE
            while (members := [*filter(processes.alive, members)]) and time.monotonic() < deadline:
                time.sleep(_POLL)
        if members:
            raise HermesError(
                f"Hermes's dashboard, process {members[0].pid}, did not end.", "Stop it yourself."
            )
        write_private(self._record, json.dumps({"port": self.port}))

    async def _wait_until_ready(self, home: Path, pid: int) -> None:
        deadline = time.monotonic() + DEADLINE
        while time.monotonic() < deadline:
            phase = await asyncio.to_thread(self.phase)
            if self.pid != pid:
                raise HermesError("Hermes's dashboard was stopped while it started.")
            if phase == "stopped":
                if (await describe(home)).lacks_pages:
                    raise NoPages
                raise self._failure("ended as it started")
            status = await self._status_of_page() if phase == "running" else None
            if status == httpx.codes.NOT_FOUND:
                raise NoPages
            if status is not None and status < httpx.codes.BAD_REQUEST:
                return
            if status is not None:
                raise self._failure(f"answered {status} for its first page")
            await asyncio.sleep(_POLL)
        raise self._failure(f"did not answer within {DEADLINE:.0f} s")

    async def _status_of_page(self) -> int | None:
        with suppress(httpx.HTTPError):
            async with http_client(self.url) as http:
                return (await http.get("/")).status_code
        return None

    def _failure(self, what: str) -> HermesError:
        return HermesError(
            f"Hermes's dashboard {what}. It said: {launch.last_printed(self._output)}",
            f"Correct that, then start it again. All that it said is in {shown(self._output)}.",
        )


def _require_free(port: int) -> None:
    # On macOS a bind to loopback succeeds beside a server on every address, and takes its callers.
    with socket.socket() as probe:
        probe.settimeout(1)
        if probe.connect_ex((HOST, port)) == 0:
            raise PortTaken(port)
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        raise PortTaken(port) from None
