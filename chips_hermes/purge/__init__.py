"""Finds all that the bridge put on this machine or left running, for any config, and removes it.

To add a file in the state's folder, name it in `own_files.IN_A_STATE`. For anything else, write a
finder and list it below. A finder changes nothing. It is called for the list, and again just before
its leftovers are removed. It imports nothing late, since the purge may remove the running program.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from chips_hermes.base.display import shown
from chips_hermes.config import FEATURES
from chips_hermes.errors import BridgeError
from chips_hermes.purge import in_hermes, own_files, running, trial
from chips_hermes.purge.leftover import Leftover, real, trouble_from
from chips_hermes.purge.machine import Machine

# One that yields an error in place of a leftover goes on with the rest.
Finder = Callable[[Machine], Iterator[Leftover | BridgeError]]

# No file is removed until all of these have ended, since files are the proof of whose they are.
PROCESSES: tuple[Finder, ...] = (running.dashboards, running.gateways)
FILES: tuple[Finder, ...] = (
    in_hermes.setups,
    in_hermes.plugins,
    in_hermes.profile_drafts,
    own_files.sockets,
    own_files.states,
    own_files.logs,
    trial.scratch_folders,
    trial.cached_hermes,
    own_files.service_copies,
    own_files.launcher,
)
if "processes" in FEATURES:
    from chips_hermes.purge import tracked

    PROCESSES = (*PROCESSES, tracked.processes)
    FILES = (tracked.logs, *FILES)  # Before the state's folder, which holds them.


@dataclass(frozen=True)
class Survey:
    leftovers: list[Leftover]
    troubles: list[str]  # Why something cannot be removed, and the fix.
    staying: list[str]


def survey(machine: Machine) -> Survey:
    """List what a purge would do, and change nothing. Raises beside a bridge that it cannot end."""
    running.refuse_beside_a_bridge(machine)
    leftovers, troubles = [], []
    for finder in (running.service, *PROCESSES, *FILES):
        for found in _find(finder, machine):
            if isinstance(found, Leftover):
                leftovers.append(found)
            else:
                troubles.append(str(found))
    # `remove` always takes these. They are worth a line only when there is nothing else.
    leftovers = leftovers or list(own_files.empty_folders(machine))
    going = {path for leftover in leftovers for path in leftover.paths}
    staying = [
        *(f"{what}: {shown(path)}" for path, what in machine.yours.items()),
        *(f"Among the bridge's files: {shown(path)}" for path in own_files.others(machine, going)),
        *in_hermes.staying(machine),
        *machine.notes,
    ]
    return Survey(leftovers, troubles, staying)


def remove(machine: Machine, report: Callable[[str], None]) -> list[str]:
    """Remove all that can be, and return the troubles. `report` is given what is left to do."""
    advice: dict[str, None] = {}

    def remove_found(*finders: Finder) -> list[str]:
        troubles: list[str] = []
        for finder in finders:
            for found in _find(finder, machine):
                if isinstance(found, BridgeError):
                    troubles.append(str(found))
                elif not (troubles and _holds_this_program(found)):  # It is needed once more.
                    try:
                        found.remove()
                        advice[found.afterwards] = None
                    except (BridgeError, OSError) as error:
                        troubles.append(str(trouble_from(error)))
        return troubles

    running.refuse_beside_a_bridge(machine)  # One may have started while the question waited.
    with ExitStack() as stack:
        troubles = (
            remove_found(running.service)
            or running.keep_bridges_out(machine, stack)
            or remove_found(*PROCESSES)
            or remove_found(*FILES)
        )
    own_files.remove_empty_folders(machine)
    for line in filter(None, advice):
        report(line)
    return troubles


def _find(finder: Finder, machine: Machine) -> list[Leftover | BridgeError]:
    try:
        return list(finder(machine))
    except (BridgeError, OSError) as error:
        return [trouble_from(error)]


def _holds_this_program(leftover: Leftover) -> bool:
    program = real(Path(sys.prefix))
    return any(program.is_relative_to(real(path)) for path in leftover.paths)
