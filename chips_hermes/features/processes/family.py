"""Finds all that a tracked process has started, and ends it. No bare pid is ever signalled."""

import asyncio
import os
import signal
import time
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from chips_hermes.errors import BridgeError
from chips_hermes.features.processes import keeper
from chips_hermes.features.processes.process import Process

if TYPE_CHECKING:
    import psutil

_LOOK_EVERY = 0.02
_TIME_TO_DIE = 2.0


def own_processes() -> Iterator["psutil.Process"]:
    """List this user's processes, but for this one."""
    import psutil

    for pid in psutil.pids():
        with suppress(psutil.Error):
            found = psutil.Process(pid)
            if pid != os.getpid() and found.uids().real == os.getuid():
                yield found


def members(processes: Sequence[Process]) -> set["psutil.Process"]:
    """Find what they run: their descendants, and whatever has left those but bears their mark."""
    import psutil

    keys = {process.key for process in processes}
    found = set(filter(None, (process.leader() for process in processes)))
    for other in own_processes():
        with suppress(psutil.Error, OSError):
            if other.environ().get(keeper.MARK) in keys:
                found.add(other)
    for parent in (*filter(None, (process.keeper() for process in processes)), *found):
        with suppress(psutil.Error):
            found.update(parent.children(recursive=True))
    return {member for member in found if member.pid != os.getpid()}


async def stop(*processes: Process) -> None:
    """End processes with all that they started: SIGTERM, and SIGKILL after 3 s.

    Each keeper does that itself once it is asked, so a stop that is cancelled is still finished.
    """
    alive = [process for process in processes if process.is_alive]
    # On macOS, a child that has left the group can be traced only while its parent lives.
    seen = await asyncio.to_thread(members, alive) if alive else set()
    unasked = {process.key: process for process in alive}
    deadline = time.monotonic() + keeper.GRACE + _TIME_TO_DIE
    while kept := [process for process in alive if process.is_kept]:
        is_late = time.monotonic() > deadline
        for process in kept:
            found = process.keeper() if is_late or process.key in unasked else None
            if is_late:
                process.end_as("asked")
            if found:  # One that is still starting has none yet.
                unasked.pop(process.key, None)
                _send([found], signal.SIGKILL if is_late else keeper.STOP)
        if time.monotonic() > deadline + _TIME_TO_DIE:
            raise BridgeError(f"The keeper of {kept[0].order.id} did not end.", "Try again.")
        await asyncio.sleep(_LOOK_EVERY)
    await end_strays(alive, "asked", seen)


async def end_strays(
    processes: Sequence[Process], why: str, seen: Collection["psutil.Process"] = ()
) -> None:
    """End what no keeper could: all, if it was killed, and on macOS what has left the group."""
    for number, patience in ((signal.SIGTERM, keeper.GRACE), (signal.SIGKILL, _TIME_TO_DIE)):
        found = await asyncio.to_thread(members, processes) if processes else set()
        strays = list(filter(_runs, found.union(seen)))
        _send(strays, number)
        deadline = time.monotonic() + patience
        while (left := list(filter(_runs, strays))) and time.monotonic() < deadline:
            await asyncio.sleep(_LOOK_EVERY)
        if not strays:
            break
    if left:
        raise BridgeError(
            f"Process {left[0].pid} did not end, even when killed.", "End it yourself."
        )
    for process in processes:
        process.end_as(why)


def _send(targets: list["psutil.Process"], number: int) -> None:
    import psutil

    for target in targets:
        with suppress(psutil.Error):
            target.send_signal(number)  # psutil checks its start time first.


def _runs(process: "psutil.Process") -> bool:
    import psutil

    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
