"""Starts and stops Hermes's own dashboard."""

import asyncio

from fastapi import APIRouter
from pydantic import BaseModel

from chips_hermes.hermes.dashboard import Dashboard, NoPages, Phase, PortTaken
from chips_hermes.panel.context import ThePanel
from chips_hermes.panel.errors import Refusal
from chips_hermes.panel.routes.hermes.common import home_of, refuse_if_not_now

router = APIRouter()


class DashboardState(BaseModel):
    phase: Phase
    port: int
    url: str
    pid: int


class DashboardPort(BaseModel):
    port: int


@router.get("/dashboard")
def dashboard_state(panel: ThePanel) -> DashboardState:
    found = Dashboard(panel.paths.state)
    return DashboardState(phase=found.phase(), port=found.port, url=found.url, pid=found.pid)


@router.post("/dashboard/start")
async def start_dashboard(given: DashboardPort, panel: ThePanel) -> DashboardState:
    """Start it on this port, and answer once it serves."""
    refuse_if_not_now(panel)
    try:
        await Dashboard(panel.paths.state).start(home_of(panel), given.port)
    except PortTaken as error:
        raise Refusal("port_taken", error.cause, error.fix, 409) from None
    except NoPages as error:
        raise Refusal("no_pages", error.cause, error.fix) from None
    return await asyncio.to_thread(dashboard_state, panel)


@router.post("/dashboard/stop")
def stop_dashboard(panel: ThePanel) -> DashboardState:
    Dashboard(panel.paths.state).stop()
    return dashboard_state(panel)
