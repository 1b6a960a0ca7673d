"""The Hermes page, and the first step of Get started: find, install, update, and the dashboard."""

from fastapi import APIRouter

from chips_hermes.panel.routes.hermes import dashboard, installing, updating

router = APIRouter(prefix="/hermes")
for _part in (installing, updating, dashboard):
    router.include_router(_part.router)
