"""The Processes page. Like `ps`, it reads their folders, so only a restart needs the bridge."""

import asyncio
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Depends
from pydantic import BaseModel

from chips_hermes.base.display import shown
from chips_hermes.errors import BridgeError
from chips_hermes.features.processes import actions, keeper, logs, readiness, registry, wording
from chips_hermes.features.processes.process import Process, Status
from chips_hermes.hermes.settings.files import stamp
from chips_hermes.panel.context import ThePanel
from chips_hermes.panel.errors import Refusal

router = APIRouter(prefix="/processes")

LINES = 500


class TrackedProcess(BaseModel):
    """The fields of `ps --json`, with the `key` that the other routes take."""

    key: str
    id: str
    agent: str
    agent_id: str
    status: Status
    pid: int | None
    port: int | None
    command: str
    cwd: str
    exit_code: int | None
    started: float
    ended: float | None
    ended_by: str | None  # "itself", "asked", "outside" or "lost".
    log_revision: str  # Differs once it has printed more.


class ProcessLog(BaseModel):
    output: str


class Restarting(BaseModel):
    obstacle: Literal["no_bridge", "disabled"] | None


class Stopped(BaseModel):
    port_free: bool | None = None


def _tracked(panel: ThePanel) -> list[Process]:
    with registry.reading(panel.paths.state):
        return registry.Registry(panel.paths.state).all()


Tracked = Annotated[list[Process], Depends(_tracked)]


def _named(key: str, tracked: Tracked) -> Process:
    """Find a process by its key, so that a stale card never acts on a newer one of its name."""
    for process in tracked:
        if process.key == key:
            return process
    raise Refusal("no_process", "That process has been cleared or restarted.", status=404)


Named = Annotated[Process, Depends(_named)]


@router.get("")
def processes(tracked: Tracked) -> list[TrackedProcess]:
    return [_described(process) for process in tracked]


@router.post("/look")
async def look_at_processes(tracked: Tracked) -> None:
    """Note which have become ready. A slow server holds up only this, and never the list."""
    await asyncio.gather(*map(readiness.look, tracked))


@router.get("/running")
def running_processes(tracked: Tracked) -> int:
    return sum(process.is_alive for process in tracked)


@router.get("/restarting")
async def can_restart_processes(panel: ThePanel) -> Restarting:
    try:
        disabled = (await panel.ask("config"))["disabled"]
    except BridgeError:
        return Restarting(obstacle="no_bridge")
    return Restarting(obstacle="disabled" if "processes" in disabled else None)


@router.get("/{key}/log")
def process_log(process: Named) -> ProcessLog:
    return ProcessLog(output=logs.tail(process, LINES))


@router.post("/{key}/stop")
async def stop_process(process: Named) -> Stopped:
    return Stopped.model_validate(await actions.stop(process))


@router.post("/{key}/restart")
async def restart_process(process: Named, panel: ThePanel) -> None:
    await panel.ask("ps.restart", {"id": process.full_name})


@router.post("/{key}/clear")
def clear_process(process: Named) -> None:
    actions.clear(process)


def _described(process: Process) -> TrackedProcess:
    ending = process.ending
    more = {
        "key": process.key,
        "cwd": shown(Path(process.order.cwd)),
        "ended_by": ending.why if ending else None,
        "log_revision": str(stamp(process.folder / keeper.LOGS[0])),
    }
    return TrackedProcess.model_validate(wording.fields(process) | more)
