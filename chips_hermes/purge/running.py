"""What the bridge left running: its login service, and the gateways that it started."""

import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

import psutil
from filelock import Timeout

from chips_hermes.base import lock
from chips_hermes.base.display import shown
from chips_hermes.errors import AlreadyRunning, BridgeError, HermesError, ServiceError
from chips_hermes.hermes import gateway
from chips_hermes.hermes.dashboard import Dashboard
from chips_hermes.hermes.gateway import processes
from chips_hermes.purge.leftover import Leftover, real, trouble_from
from chips_hermes.purge.machine import Machine
from chips_hermes.service import installed
from chips_hermes.service.supervisor import Whose

_TIME_TO_DIE = 10.0
_POLL = 0.1
_STANDARD_OUTPUT = 1


def refuse_beside_a_bridge(machine: Machine) -> None:
    """Raise if a bridge runs that is not the login service. Whoever started it must end it."""
    for state in machine.states():
        holder = lock.holder(state)
        if holder and holder != _service_pid():
            service = installed.state()
            if service.whose is Whose.OURS and service.trouble:
                raise service.trouble  # It may well be the service, out of reach.
            raise AlreadyRunning(
                f"A bridge is running, as process {holder}, so nothing was changed.",
                "Stop it (Ctrl-C in its terminal, or chips-hermes bridge stop), "
                "then run leave --purge again.",
            )


def service(machine: Machine) -> Iterator[Leftover]:
    system = installed.supervisor()

    def uninstall() -> None:
        with installed.exclusively():
            system.uninstall()

    if system.whose() is Whose.OURS or _service_pid():
        yield Leftover(f"The login service: {shown(system.file)}", uninstall)
    elif system.whose():
        machine.notes.append(
            f"A login service that this bridge did not write: {shown(system.file)}"
        )


def _service_pid() -> int | None:
    """Give the process of this bridge's service, which outlives a file that was deleted by hand."""
    system = installed.supervisor()
    whose = system.whose()
    if whose is Whose.OURS or (whose is None and installed.kept_config()):
        with suppress(ServiceError):
            return system.pid()
    return None


def keep_bridges_out(machine: Machine, stack: ExitStack) -> list[str]:
    """Hold the locks that a bridge and `keep` need, until `stack` closes. Return the troubles."""
    try:
        if installed.folder().is_dir():
            stack.enter_context(installed.exclusively())
        for state in machine.states():
            if state.lock.is_file() and not state.lock.is_symlink():
                stack.enter_context(lock.file_lock(state.lock, within=0.5))
    except Timeout:
        return ["A bridge has just started. Stop it."]
    except (BridgeError, OSError) as error:
        return [str(trouble_from(error))]
    return []


def gateways(machine: Machine) -> Iterator[Leftover]:
    """Find each gateway that the bridge started. The proof is that it prints to a state's file."""
    for state in machine.states():
        for output in machine.matching(state.state, ["gateway-????????.log"]):
            if found := _printing_to(output):
                yield Leftover(
                    "The Hermes gateway that the bridge started, and any work that it has going: "
                    f"process {', '.join(str(process.pid) for process in found)}",
                    partial(_end, found),
                    afterwards="Hermes's gateway has stopped. If you use it for anything else, "
                    "start it with: hermes gateway run",
                )


def dashboards(machine: Machine) -> Iterator[Leftover]:
    for state in machine.states():
        dashboard = Dashboard(state.state)
        if found := dashboard.members():
            what = f"Hermes's dashboard, at {dashboard.url}: process {found[0].pid}"
            yield Leftover(what, dashboard.stop)


def own_processes() -> Iterator[psutil.Process]:
    """List this user's processes, but for this one."""
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if pid != os.getpid() and process.uids().real == os.getuid():
                yield process


def _printing_to(output: Path) -> list[psutil.Process]:
    wanted = (str(real(output.parent) / output.name), _STANDARD_OUTPUT)
    found = []
    for process in own_processes():
        with suppress(psutil.Error):
            if any((file.path, file.fd) == wanted for file in process.open_files()):
                found.append(process)
    return found


def _end(found: list[psutil.Process]) -> None:
    for force, patience in ((False, gateway.GRACE), (True, _TIME_TO_DIE)):
        processes.end(found, force=force)
        deadline = time.monotonic() + patience
        while (found := list(filter(processes.alive, found))) and time.monotonic() < deadline:
            time.sleep(_POLL)
    if found:
        raise HermesError(
            f"The Hermes gateway, process {found[0].pid}, did not end.", "Stop it yourself."
        )
