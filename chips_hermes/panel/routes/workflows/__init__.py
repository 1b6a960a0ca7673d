"""The page Workflows. Designs are files and need no bridge; runs and schedules are the bridge's."""

from fastapi import APIRouter

from chips_hermes.panel.routes.workflows import choices, designs, runs, schedules

router = APIRouter(prefix="/workflows")
for _part in (designs, choices, runs, schedules):
    router.include_router(_part.router)
