"""Proves which processes are this user's gateway for one home, and names what holds a port.

A pid in a file proves nothing, since pids are used again. All of this blocks: call it in a thread.
"""

import json
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from chips_hermes.hermes.command import chosen_profile
from chips_hermes.hermes.gateway.command_line import hermes_arguments

_LOCK = "gateway.lock"


@dataclass(frozen=True)
class Survey:
    gateways: list[psutil.Process]  # Proven, whether or not they listen yet.
    unproven: list[int]  # Look like a gateway of this user's, but cannot be inspected.
    listening: bool  # One of `gateways` holds the port.


def survey(home: Path, port: int, output: Path) -> Survey:
    """`output` is the file that a gateway which the bridge started prints to."""
    home = home.resolve()
    gateways, unproven, listening = [], [], False
    for pid in psutil.pids():
        try:
            process = psutil.Process(pid)
            if process.uids().real != os.getuid():
                continue
            words = [word for word in process.cmdline() if word]
        except psutil.Error:
            continue
        try:
            if _is_gateway(process, words, home, output):
                gateways.append(process)
                listening = listening or listens(process, port)
        except psutil.AccessDenied:
            if alive(process):
                unproven.append(pid)
        except psutil.NoSuchProcess:
            continue
    return Survey(gateways, unproven, listening)


def alive(process: psutil.Process) -> bool:
    try:
        # A process whose first thread has ended shows as a zombie while the rest hold its port.
        return process.is_running() and (
            process.status() != psutil.STATUS_ZOMBIE or process.num_threads() > 1
        )
    except (psutil.NoSuchProcess, psutil.AccessDenied):
        return False


def end(gateways: list[psutil.Process], *, force: bool) -> None:
    for process in gateways:
        # psutil checks the start time, so a pid that was used again gets no signal.
        with suppress(psutil.Error):
            process.kill() if force else process.terminate()


def name_listener(port: int) -> str:
    for pid in psutil.pids():
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if listens(process, port):
                return f"{process.name()} (pid {pid}, user {process.username()})"
    return "a process that you may not inspect (another user's, or a container's)"


def listens(process: psutil.Process, port: int) -> bool:
    return any(
        each.status == psutil.CONN_LISTEN and each.laddr and each.laddr.port == port
        for each in process.net_connections("tcp")
    )


def _is_gateway(process: psutil.Process, words: list[str], home: Path, output: Path) -> bool:
    profile, arguments = hermes_arguments(words)
    runs = arguments == ["gateway"] or arguments[:2] == ["gateway", "run"]
    # `gateway restart` becomes the gateway where there is no service. With setproctitle
    # installed, Hermes's whole command line is "hermes", and its environment is unreadable.
    if not (runs or arguments[:2] == ["gateway", "restart"] or words == ["hermes"]):
        # A wrapper that has yet to become Hermes, or a launcher of a shape that is not known.
        with suppress(psutil.AccessDenied):
            return words[-2:] == ["gateway", "run"] and _is_proven(process, home, output)
        return False
    if _is_proven(process, home, output):
        return True
    if not runs or any(path.name == _LOCK for path in _held(process) - {home / _LOCK}):
        return False
    return _home_of(process, profile) == home  # Still starting: it has not taken the lock yet.


def _is_proven(process: psutil.Process, home: Path, output: Path) -> bool:
    """Say whether it holds the home's lock under its own pid, or is what the bridge started."""
    lock = home / _LOCK
    holds_lock = lock in _held(process) and _pid_in(lock) == process.pid
    return holds_lock or prints_to(process, output)


def prints_to(process: psutil.Process, output: Path) -> bool:
    """Say whether the process has this file for its standard output or error."""
    output = output.resolve()
    return any(file.fd in (1, 2) and Path(file.path) == output for file in process.open_files())


def started_here(found: Survey, output: Path) -> list[psutil.Process]:
    """Pick out the gateways that the bridge started."""
    started = []
    for process in found.gateways:
        with suppress(psutil.Error):
            if prints_to(process, output):
                started.append(process)
    return started


def _held(process: psutil.Process) -> set[Path]:
    return {Path(file.path) for file in process.open_files()}


def _home_of(process: psutil.Process, profile: str | None) -> Path | None:
    variables = process.environ()
    if named := variables.get("HERMES_HOME"):
        home = Path(process.cwd(), named)
    elif user := variables.get("HOME"):
        home = Path(user, ".hermes")
    else:
        return None
    if home.parent.name == "profiles":
        profile, home = profile or home.name, home.parent.parent
    profile = profile or chosen_profile(home)
    return (home if profile == "default" else home / "profiles" / profile).resolve()


def _pid_in(lock: Path) -> object:
    try:
        return json.loads(lock.read_bytes())["pid"]
    except (OSError, ValueError, TypeError, KeyError):
        return None
