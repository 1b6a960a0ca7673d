"""What every door does to processes. These need no bridge, so `ps` works while none runs."""

import asyncio
from collections.abc import Sequence
from typing import Any

from chips_hermes.errors import BridgeError
from chips_hermes.features.processes import family, ports, readiness, registry, wording
from chips_hermes.features.processes.process import Process


async def listing(processes: Sequence[Process]) -> list[dict[str, Any]]:
    """Describe processes as they are now. `name` is what the other actions take."""
    await asyncio.gather(*map(readiness.look, processes))
    names = registry.names(processes)
    return [wording.fields(process) | {"name": names[process.key]} for process in processes]


async def stop(process: Process) -> dict[str, Any]:
    """Stop a process, and say whether its port is free. One that has ended is left as it is."""
    await family.stop(process)
    said = f"Process {process.order.id} {wording.state(process)}."
    found: dict[str, Any] = {"id": process.order.id, "status": process.status}
    if port := process.order.port:
        found["port_free"] = not await ports.is_taken(port)
        if found["port_free"]:
            said += f" Port {port} is free."
        else:
            holder = ports.named(await asyncio.to_thread(ports.holders, port))
            said += f" Port {port} is still held, by {holder}."
    return found | {"message": said}


def clear(process: Process) -> dict[str, Any]:
    """Forget a process that has ended, with its log."""
    id_ = process.order.id
    if process.is_alive:
        raise BridgeError(f"Process {id_} is still running.", "Stop it first.")
    process.remove()
    return {"id": id_, "message": f"Process {id_} and its log are cleared."}


async def erase(processes: Sequence[Process]) -> None:
    await family.stop(*processes)
    for process in processes:
        process.remove()
