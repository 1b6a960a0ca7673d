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

_ENTRIES = ("hermes", "hermes_cli.main", "hermes_cli/main.py")


@dataclass(frozen=True)
class Survey:
    gateways: list[psutil.Process]  # Proven, whether or not they listen yet.
    unproven: list[int]  # Look like a gateway of this user's, but cannot be inspected.
    listening: bool  # One of `gateways` holds the port.


def survey(home: Path, port: int, output: Path) -> Survey:
    """`output` is the file that a gateway which the bridge started prints to."""
    home, output = home.resolve(), output.resolve()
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
                listening = listening or _listens(process, port)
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
            if _listens(process, port):
                return f"{process.name()} (pid {pid}, user {process.username()})"
    return "a process that you may not inspect (another user's, or a container's)"


def _listens(process: psutil.Process, port: int) -> bool:
    return any(
        each.status == psutil.CONN_LISTEN and each.laddr and each.laddr.port == port
        for each in process.net_connections("tcp")
    )


def _is_gateway(process: psutil.Process, words: list[str], home: Path, output: Path) -> bool:
    profile, arguments = hermes_arguments(words)
    # `gateway restart` becomes the gateway where there is no service. With setproctitle
    # installed, Hermes's whole command line is "hermes", and its environment is unreadable.
    runs = arguments == ["gateway"] or arguments[:2] == ["gateway", "run"]
    if not (runs or arguments[:2] == ["gateway", "restart"] or words == ["hermes"]):
        return False
    held = {Path(file.path) for file in process.open_files()}
    lock = home / "gateway.lock"
    if output in held or (lock in held and _pid_in(lock) == process.pid):
        return True
    if not runs or any(path.name == lock.name for path in held - {lock}):
        return False
    return _home_of(process, profile) == home  # Still starting: it has not taken the lock yet.


def hermes_arguments(words: list[str]) -> tuple[str | None, list[str]]:
    """The profile that a `hermes` command line names, and its other arguments."""
    for index, word in enumerate(words[:4]):
        if any(word == entry or word.endswith(f"/{entry}") for entry in _ENTRIES):
            program = Path(words[0]).name.lower()
            if index == 0 or program.startswith("python") or program.endswith("sh"):
                break
    else:
        return None, []
    profile, arguments = None, []
    rest = iter(words[index + 1 :])
    for word in rest:
        if word in ("--profile", "-p"):
            profile = next(rest, None)
        elif word.startswith("--profile="):
            profile = word.partition("=")[2]
        elif not word.startswith("-"):
            arguments.append(word)
    return profile, arguments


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
