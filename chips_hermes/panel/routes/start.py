"""Get started: `setup`, and joining Chips by a link. The other steps use Overview's routes."""

import asyncio

from fastapi import APIRouter
from pydantic import BaseModel, SecretStr

from chips_hermes.chips.join import Link
from chips_hermes.errors import JoinError
from chips_hermes.panel.context import ThePanel
from chips_hermes.panel.errors import Refusal
from chips_hermes.panel.jobs import Job
from chips_hermes.panel.machine import bridge, stakes
from chips_hermes.panel.machine.reading import read_json

router = APIRouter(prefix="/start")


class SetupPlan(BaseModel):
    """The fields of `setup --json`."""

    id: str
    diff: str
    restarts: list[str]
    restart_yourself: bool
    keyed_elsewhere: list[str]


class SetupOrder(BaseModel):
    plan: str  # The id of the plan that was shown.
    accepted: list[str] = []


class JoinOrder(BaseModel):
    link: SecretStr
    keep: bool  # Whether to install the login service, or to run in the background.
    accepted: list[str] = []


@router.get("/setup")
async def setup_plan(panel: ThePanel) -> SetupPlan:
    return await read_json(panel, "setup", SetupPlan)


@router.post("/setup")
async def set_up(order: SetupOrder, panel: ThePanel) -> Job:
    """Make the changes that were shown. The job compares the plan once more before it writes."""
    (await asyncio.to_thread(bridge.describe, panel)).require("setup")
    plan = await setup_plan(panel)
    if plan.id != order.plan:
        raise Refusal(
            "plan_changed",
            "Nothing was changed, since what setup would do is no longer what was shown.",
            "Look at its changes again.",
            409,
        )
    at_stake = await asyncio.to_thread(stakes.of, panel.paths, "setup", plan.restarts)
    at_stake.require(order.accepted)
    return panel.jobs.start("setup", ["setup", "--plan", plan.id])


@router.post("/join")
def join(order: JoinOrder, panel: ThePanel) -> Job:
    """Join Chips and run the bridge. Only the job's environment holds the link."""
    try:
        link = Link.parse(order.link.get_secret_value())  # From here on, its secret is struck.
    except JoinError as error:
        raise Refusal("not_a_link", error.cause, error.fix) from None
    setting = bridge.describe(panel, afresh=True)
    setting.require("join")
    if order.keep:
        setting.require("keep")
    stakes.of(panel.paths, "join").require(order.accepted)
    command = ["keep"] if order.keep else ["bridge", "restart"]
    return panel.jobs.start("join", command, {"CHIPS_JOIN_LINK": f"{link.url}/j/{link.secret}"})
