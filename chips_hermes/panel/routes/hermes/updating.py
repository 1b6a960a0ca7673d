"""Checks for an update, names the turns that it ends, and applies it."""

from fastapi import APIRouter
from pydantic import BaseModel

from chips_hermes.base.net import is_loopback
from chips_hermes.hermes.install import updates
from chips_hermes.hermes.install.installed import describe
from chips_hermes.panel.context import ThePanel
from chips_hermes.panel.errors import Refusal
from chips_hermes.panel.jobs import Job
from chips_hermes.panel.routes.hermes.common import UPDATE, home_of, refuse_if_not_now
from chips_hermes.startup import going, running_bridge

router = APIRouter()


class HermesCheck(BaseModel):
    verdict: updates.Verdict
    said: str


class UpdateEnds(BaseModel):
    turns: list[going.NamedTurn]
    unnamed: int  # More turns that may be going.


class UpdateConsent(BaseModel):
    ending: list[str] | None  # The ids of the turns that the person was shown, if they were asked.
    unnamed: int = 0  # How many more they were told of.


@router.post("/update/check")
async def check_for_update(panel: ThePanel) -> HermesCheck:
    refuse_if_not_now(panel)
    home = home_of(panel)
    (await describe(home)).require_git()
    found = await updates.check(home)
    return HermesCheck(verdict=found.verdict, said=found.said)


@router.get("/update/ends")
def what_an_update_ends(panel: ThePanel) -> UpdateEnds:
    """Name the turns that have a run on a gateway of this machine."""
    report = running_bridge.report(panel.paths)
    if report["state_error"]:
        return UpdateEnds(turns=[], unnamed=max(1, report.get("turns", 0)))
    addresses = (agent["url"].partition("/p/")[0] for agent in report["agents"] if agent["url"])
    turns = going.turns(report, {address for address in addresses if is_loopback(address)})
    return UpdateEnds(turns=turns, unnamed=going.unnamed(report))


@router.post("/update")
def update_hermes(given: UpdateConsent, panel: ThePanel) -> Job:
    """Begin the update, if the person has agreed to every turn that it ends."""
    refuse_if_not_now(panel)
    ends = what_an_update_ends(panel)
    ended = {turn.id for turn in ends.turns}
    if given.ending is None or not ended.issubset(given.ending) or ends.unnamed > given.unnamed:
        raise Refusal(
            "unconfirmed",
            "Nothing was changed: an update needs a yes to each turn that it ends.",
            'Give the ids from GET /api/hermes/update/ends as "ending", and its "unnamed".',
            409,
        )
    return panel.jobs.start(UPDATE, ["hermes", "update", "--yes"])
