"""Lists schedules, and turns them on and off."""

from fastapi import APIRouter
from pydantic import BaseModel

from chips_hermes.panel.context import ThePanel
from chips_hermes.panel.routes.workflows.asking import ask
from chips_hermes.panel.routes.workflows.runs import WorkflowStart

router = APIRouter()


class WorkflowSchedule(BaseModel):
    name: str
    on: bool
    schedule: str
    timezone: str
    input: str
    next: list[str]
    targets: list[str]
    room: str | None
    outdated: bool  # It runs a version other than the saved one.
    saved_targets: list[str]  # Where it would send, if it were turned on now.


@router.get("/schedules")
async def list_schedules(panel: ThePanel) -> list[WorkflowSchedule]:
    listed = (await ask(panel, "list"))["workflows"]
    return [
        WorkflowSchedule(name=it["name"], saved_targets=it["targets"], **it["schedule"])
        for it in listed
        if it["schedule"]
    ]


@router.post("/schedules", status_code=204)
async def turn_schedule_on(given: WorkflowStart, panel: ThePanel) -> None:
    await ask(panel, "schedule", on=True, **given.model_dump())


@router.delete("/schedules/{name}", status_code=204)
async def turn_schedule_off(name: str, panel: ThePanel) -> None:
    await ask(panel, "schedule", workflow=name, on=False)
