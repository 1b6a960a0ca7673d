"""The bridge's own files. Each is known by its name, so that all else in its folders stays."""

import os
from collections.abc import Collection, Iterator
from contextlib import suppress
from pathlib import Path

from chips_hermes.base.display import shown
from chips_hermes.base.paths import APP, cache_folder, logs_folder, states_folder
from chips_hermes.base.sockets import check_private, socket_path
from chips_hermes.errors import BridgeError
from chips_hermes.purge.leftover import Leftover, entries, is_folder, trouble_from
from chips_hermes.purge.machine import Machine
from chips_hermes.service import installed

SOCKETS = ("control", "plugin")
# All that any release has written in a state, as `Machine.matching` takes it. `setup/` is apart,
# since it must stay until Hermes's files are put back.
IN_A_STATE = (
    "chips-key.json",
    "chips-key.trial",
    "env.json",
    "state.db",
    "state.db-journal",
    "state.db-shm",
    "state.db-wal",
    "state.format-*.backup",
    "state.format-*.draft*",
    "agent-keys.json",
    "harness",
    "left",
    "status.json",
    "outgoing/*",
    "workflow-files/*",
    "projects/*.git/",
    "gateway-????????.log",
    "gateway-????????.stopped",
    "background.log",
    "dashboard.json",
    "dashboard.lock",
    "dashboard.log",
    *(f"{name}/socket" for name in SOCKETS),
    "panel-job.lock",
    "upgrade.lock",
    "bridge.pid",
    "bridge.lock",
)
_LOG_NAMES = (APP, f"{APP}-{'[0-9a-f]' * 12}")
_LOGS = [f"{name}.log{older}" for name in _LOG_NAMES for older in ("", ".[0-9]")]
_SERVICE = ("copy-[0-9]*.*-????????/", "config", APP)
_STILL_LISTED = "Chips lists this harness until you remove it there, which also revokes its key."


def states(machine: Machine) -> Iterator[Leftover | BridgeError]:
    for state in machine.states():
        try:
            found = machine.matching(state.state, IN_A_STATE)
        except OSError as error:
            yield trouble_from(error)
            continue
        joined = os.path.lexists(state.key)
        what = "The Chips key and the record of rooms" if joined else "The bridge's state"
        yield from machine.files(
            f"{what}, in {shown(state.state)}",
            found,
            _STILL_LISTED if joined else "",
        )


def sockets(machine: Machine) -> Iterator[Leftover]:
    """Find the sockets that a killed bridge left in /tmp, where a state's path is too long."""
    for state in machine.states():
        for socket in (socket_path(state.state, name) for name in SOCKETS):
            if socket.is_relative_to(state.state):
                continue
            try:
                check_private(socket)
            except OSError:
                continue  # It is not there, or is another user's.
            yield from machine.files(f"A socket: {socket.parent}", [socket.parent])


def logs(machine: Machine) -> Iterator[Leftover]:
    folder = logs_folder()
    what = f"The logs: {shown(folder / APP)}*.log*"
    yield from machine.files(what, machine.matching(folder, _LOGS))


def service_copies(machine: Machine) -> Iterator[Leftover]:
    folder = installed.folder()
    what = f"The service's copy of the bridge, in {shown(folder)}"
    yield from machine.files(what, machine.matching(folder, _SERVICE))


def launcher(machine: Machine) -> Iterator[Leftover]:
    """Find what connector/launcher.js installed."""
    environment = installed.folder().with_name("launcher")
    link = Path.home() / ".local" / "bin" / APP
    paths = [environment] if (environment / "pyvenv.cfg").exists() else []
    if link.is_symlink() and link.readlink() == environment / "bin" / APP:
        paths.insert(0, link)
    what = f"The command that chips connect installed: {', '.join(map(shown, paths))}"
    yield from machine.files(what, paths)


def others(machine: Machine, going: Collection[Path]) -> Iterator[Path]:
    """List what would stay in the bridge's folders, beyond what is known to be the person's."""
    folders = _folders(machine)
    for folder in folders:
        with suppress(OSError):
            for path in entries(folder):
                if not (path in going or path in folders or path in machine.yours):
                    yield path


def empty_folders(machine: Machine) -> Iterator[Leftover]:
    for folder in _folders(machine):
        with suppress(OSError):
            if is_folder(folder) and not entries(folder):
                yield from machine.files(f"An empty folder: {shown(folder)}", [folder])


def remove_empty_folders(machine: Machine) -> None:
    for folder in _folders(machine):
        if is_folder(folder) and not machine.holds_yours(folder):
            with suppress(OSError):
                folder.rmdir()


def _folders(machine: Machine) -> list[Path]:
    """List the folders that the bridge makes, each before the one that holds it."""
    folders = [installed.folder(), installed.folder().parent, states_folder(), cache_folder()]
    if logs_folder().is_relative_to(states_folder()):
        folders.append(logs_folder())
    inner = {"setup", *(pattern.partition("/")[0] for pattern in IN_A_STATE if "/" in pattern)}
    for state in machine.states():
        folders.append(state.state)
        folders += [state.state / name for name in inner if is_folder(state.state / name)]
    return sorted(set(folders), reverse=True)
