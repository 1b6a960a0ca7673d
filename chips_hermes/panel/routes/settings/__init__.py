"""The Settings page: the config as a form, its agents, a shared workspace, and the log."""

from fastapi import APIRouter

from chips_hermes.panel.routes.settings import editing, log, showing, workspace

router = APIRouter()
for part in (showing, editing, workspace, log):
    router.include_router(part.router, prefix="/settings")
