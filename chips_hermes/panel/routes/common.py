"""What every page asks: how the bridge is, whether anything has changed, and how a job goes."""

from fastapi import APIRouter
from pydantic import BaseModel, ConfigDict

from chips_hermes.config import FEATURES
from chips_hermes.errors import BridgeError
from chips_hermes.hermes.settings.files import stamp
from chips_hermes.panel.context import ThePanel
from chips_hermes.panel.jobs import Job
from chips_hermes.startup import running_bridge

router = APIRouter()


class AgentStatus(BaseModel):
    name: str
    profile: str
    url: str
    state: str
    reason: str
    id: str | None
    name_in_chips: str
    kind: str
    config_key: str
    folder: str


class GoingTurn(BaseModel):
    id: str
    agent_id: str
    room_id: str
    goal: str
    in_hermes: bool


class Status(BaseModel):
    """The fields of `status --json`."""

    model_config = ConfigDict(extra="allow")

    running: bool
    pid: int | None
    started: float | None
    version: str
    state: str
    reason: str
    chips_url: str
    agents: list[AgentStatus]
    going: list[GoingTurn] = []
    rooms: int = 0
    turns: int = 0
    queued: int = 0
    unsent: int = 0
    failed: int = 0
    failures: list[str] = []
    state_error: str | None
    log: str


class Pulse(BaseModel):
    revision: str  # Differs once the bridge, its config, a process or a job has changed.
    job: str | None  # The kind of the job that runs.


@router.get("/status")
def status(panel: ThePanel) -> Status:
    return Status.model_validate(running_bridge.report(panel.paths))


@router.get("/pulse")
async def pulse(panel: ThePanel) -> Pulse:
    """Say whether to ask again. This alone is asked all the time, as it costs the bridge little."""
    try:
        bridge = (await panel.ask("revision"))["revision"]
    except BridgeError:
        bridge = stamp(panel.paths.status)
    revision = f"{bridge} {stamp(panel.paths.config)} {panel.jobs.changes}"
    if "processes" in FEATURES:  # They go on while no bridge runs.
        from chips_hermes.features.processes.registry import Registry

        revision += f" {Registry(panel.paths.state).revision()}"
    return Pulse(revision=revision, job=panel.jobs.running())


@router.get("/jobs/{kind}")
async def latest_job(kind: str, panel: ThePanel) -> Job | None:
    return panel.jobs.latest(kind)
