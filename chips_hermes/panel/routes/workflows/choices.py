"""What the inspector's pickers offer."""

import time

from fastapi import APIRouter
from pydantic import BaseModel

from chips_hermes.errors import BridgeError
from chips_hermes.features.workflows import cron
from chips_hermes.panel.context import ThePanel
from chips_hermes.panel.routes.workflows.asking import ask

router = APIRouter()


class WorkflowChoice(BaseModel):
    id: str
    label: str


class WorkflowChoices(BaseModel):
    profiles: list[str]
    rooms: list[WorkflowChoice]  # Each with its agent's name. The first is the usual one.
    targets: list[WorkflowChoice]
    timezone: str  # Of a schedule that names none.


@router.get("/choices")
async def list_choices(panel: ThePanel) -> WorkflowChoices:
    return WorkflowChoices.model_validate(await ask(panel, "choices"))


@router.get("/models")
async def list_step_models(panel: ThePanel, profile: str = "") -> list[WorkflowChoice]:
    found = await ask(panel, "models", profile=profile)
    return [WorkflowChoice(**model) for model in found["models"]]


@router.get("/times")
def list_times(schedule: str, timezone: str) -> list[str]:
    """Give the next three times of a schedule that is being written."""
    try:
        times = cron.next_times(cron.checked(schedule), timezone, time.time(), 3)
    except ValueError as error:
        raise BridgeError(str(error)) from None
    return [each.isoformat() for each in times]
