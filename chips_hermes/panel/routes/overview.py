"""Overview: how the bridge and the gateways run, starting and stopping them, and `doctor`."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel

from chips_hermes.base.actions import Action
from chips_hermes.hermes import advice
from chips_hermes.panel.context import Panel, ThePanel
from chips_hermes.panel.errors import Refusal
from chips_hermes.panel.jobs import Job
from chips_hermes.panel.machine import bridge, gateways, stakes
from chips_hermes.panel.machine.reading import read_json
from chips_hermes.startup import entry

router = APIRouter(prefix="/overview")

_NO_LINK = {"CHIPS_JOIN_LINK": ""}  # One in the panel's own environment is not for this.


class Order(BaseModel):
    deed: bridge.PlainDeed
    gateway: str | None = None  # Its address, for a gateway's deed.
    accepted: list[str] = []


class Finding(BaseModel):
    check: str
    level: Literal["ok", "warn", "fail"]
    says: str
    fix: str
    action: Action | None
    gateway: str | None


class Checkup(BaseModel):
    checks: list[Finding]


@router.get("/bridge")
def bridge_setting(panel: ThePanel) -> bridge.BridgeSetting:
    return bridge.describe(panel)


@router.get("/gateways")
async def list_gateways(panel: ThePanel) -> gateways.Gateways:
    return await gateways.survey(panel)


@router.get("/stakes")
def at_stake(
    panel: ThePanel, deed: bridge.Deed, gateway: Annotated[list[str] | None, Query()] = None
) -> stakes.Stakes:
    return stakes.of(panel.paths, deed, gateway or ())


@router.post("/orders")
def carry_out(order: Order, panel: ThePanel) -> Job:
    """Start the command, as a job of the kind "bridge" or "gateway"."""
    setting = bridge.describe(panel, afresh=True)
    setting.require(order.deed)
    if order.deed == "keep" and setting.key == "none":
        raise entry.not_joined()  # `keep` would ask by a code, and hold up every other job.
    subject, _, verb = order.deed.partition(".")
    if subject == "gateway":
        url = _local_gateway(panel, order.gateway)
        stakes.of(panel.paths, order.deed, [url]).require(order.accepted)
        return panel.jobs.start("gateway", ["gateway", verb, "--yes", "--url", url], _NO_LINK)
    stakes.of(panel.paths, order.deed).require(order.accepted)
    return panel.jobs.start("bridge", order.deed.split("."), _NO_LINK)


@router.get("/doctor")
async def doctor(panel: ThePanel) -> Checkup:
    """Run every check, which takes seconds."""
    return await read_json(panel, "doctor", Checkup)


@router.post("/hermes-doctor")
def hermes_doctor(panel: ThePanel) -> Job:
    return panel.jobs.start("opinion", ["doctor", "--hermes"])


def _local_gateway(panel: Panel, asked: str | None) -> str:
    """Give the config's own spelling of the address, so that no word of a page's is run."""
    for url, choices in gateways.find(panel)[0].items():
        if url == asked and advice.is_local(choices[0]):
            return url
    raise Refusal(
        "not_local",
        "The config uses no gateway on this machine at that address.",
        "Start or stop it where it runs.",
        409,
    )
