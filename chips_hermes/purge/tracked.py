"""The processes that agents started, and their records and logs."""

import asyncio
from collections.abc import Iterator
from functools import partial

from chips_hermes.base.display import shown
from chips_hermes.features.processes import family, wording
from chips_hermes.features.processes.process import Process
from chips_hermes.features.processes.registry import Registry
from chips_hermes.purge.leftover import Leftover
from chips_hermes.purge.machine import Machine


def processes(machine: Machine) -> Iterator[Leftover]:
    for state in machine.states():
        if alive := [each for each in Registry(state.state).all() if each.is_alive]:
            yield Leftover(
                "The processes that agents started, and all that those started:",
                partial(_stop, alive),
                details=tuple(map(_line, alive)),
            )


def logs(machine: Machine) -> Iterator[Leftover]:
    for state in machine.states():
        registry = Registry(state.state)
        root, folders = registry.root, registry.folders()
        # The folder goes too, unless it holds something else. A link goes alone.
        is_all = root.is_symlink() or (root.is_dir() and set(root.iterdir()) == set(folders))
        what = f"The logs of agents' processes, in {shown(root)}"
        yield from machine.files(what, [root] if is_all else folders)


def _line(process: Process) -> str:
    row = wording.fields(process)
    return f"{row['agent']}/{row['id']} (pid {row['pid']}): {row['command'][:100]}"


def _stop(alive: list[Process]) -> None:
    asyncio.run(family.stop(*alive))
