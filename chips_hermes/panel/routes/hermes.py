"""The Hermes page, and the first step of Get started: find, install, update, and the dashboard."""

import asyncio
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel

from chips_hermes.base.display import shown
from chips_hermes.base.net import is_loopback
from chips_hermes.errors import HermesError
from chips_hermes.hermes import home as homes
from chips_hermes.hermes.dashboard import Dashboard, NoPages, Phase, PortTaken
from chips_hermes.hermes.install import installer, updates
from chips_hermes.hermes.install import source as sources
from chips_hermes.hermes.install.installed import Method, describe
from chips_hermes.panel.context import Panel, ThePanel
from chips_hermes.panel.errors import Refusal
from chips_hermes.panel.jobs import Job
from chips_hermes.service.running import is_trial
from chips_hermes.startup import running_bridge

INSTALL, UPDATE = "hermes.install", "hermes.update"

router = APIRouter(prefix="/hermes")


class InstallObstacle(BaseModel):
    """What keeps Hermes from being installed, and the paths or tools that it is about."""

    code: Literal["named", "in_the_way", "tools"]
    names: list[str]


class HermesFound(BaseModel):
    found: bool
    executable: str | None
    tried: list[str]  # In order, up to the one that was found.
    installer: str
    install_folder: str
    obstacle: InstallObstacle | None
    is_trial: bool  # Then Hermes is not installed or updated, and has no dashboard.


class HermesAbout(BaseModel):
    version: str
    method: Method
    update_command: str | None  # For an install that cannot be updated from here.
    lacks_pages: bool


class HermesSource(BaseModel):
    source: str | None  # A git URL or a checkout. None is Hermes's published installer.


class HermesSourceShown(BaseModel):
    address: str
    has_login: bool


class HermesCheck(BaseModel):
    verdict: updates.Verdict
    said: str


class TurnAnUpdateEnds(BaseModel):
    id: str
    agent: str
    goal: str


class UpdateEnds(BaseModel):
    turns: list[TurnAnUpdateEnds]
    unnamed: int  # More turns that may be going.


class UpdateConsent(BaseModel):
    ending: list[str] | None  # The ids of the turns that the person was shown, if they were asked.


class DashboardState(BaseModel):
    phase: Phase
    port: int
    url: str
    pid: int


class DashboardPort(BaseModel):
    port: int


def _home(panel: Panel) -> Path:
    return homes.find_home(panel.config().hermes_home)


@router.get("/found")
def find_hermes(panel: ThePanel) -> HermesFound:
    """Look for the `hermes` command, and run nothing."""
    root = homes.root_of(_home(panel))
    tried, job = homes.places(root), installer.Installer(root)
    try:
        executable = homes.find_executable(root)
        tried = tried[: tried.index(executable) + 1]
    except HermesError:
        executable = None
    # The installer writes the command some time before it has finished.
    found = executable is not None and panel.jobs.running() != INSTALL
    return HermesFound(
        found=found,
        executable=shown(executable) if executable and found else None,
        tried=[shown(place) for place in tried],
        installer=installer.address(),
        install_folder=shown(job.folder),
        obstacle=None if executable or panel.jobs.running() == INSTALL else _obstacle(job),
        is_trial=is_trial(panel.paths),
    )


def _obstacle(job: installer.Installer) -> InstallObstacle | None:
    if named := homes.named_executable():
        return InstallObstacle(code="named", names=[shown(named)])
    if taken := job.in_the_way():
        return InstallObstacle(code="in_the_way", names=[shown(path) for path in taken])
    if missing := installer.missing_tools():
        return InstallObstacle(code="tools", names=missing)
    return None


@router.get("/about")
async def about_hermes(panel: ThePanel) -> HermesAbout:
    """Ask Hermes for its version and how it was installed, which takes a second or two."""
    found = await describe(_home(panel))
    return HermesAbout(
        version=found.version,
        method=found.method,
        update_command=found.update_command,
        lacks_pages=found.lacks_pages,
    )


@router.post("/install/source")
def read_source(given: HermesSource) -> HermesSourceShown:
    """Check where Hermes would come from, and give that without its password."""
    if given.source is None:
        return HermesSourceShown(address=installer.address(), has_login=False)
    try:
        source = sources.read(given.source)
    except sources.BadSource as error:
        raise Refusal("bad_source", error.cause, error.fix) from None
    return HermesSourceShown(address=source.address, has_login=bool(source.login))


@router.post("/install")
def install_hermes(given: HermesSource, panel: ThePanel) -> Job:
    _refuse_if_not_now(panel)
    read_source(given)
    installer.Installer(homes.root_of(_home(panel))).refuse_if_unfit()
    # In a variable, it is never taken for an option, and its password is not in the process list.
    source = {sources.VARIABLE: given.source or ""}
    return panel.jobs.start(INSTALL, ["hermes", "install", "--yes"], source)


@router.post("/update/check")
async def check_for_update(panel: ThePanel) -> HermesCheck:
    _refuse_if_not_now(panel)
    home = _home(panel)
    (await describe(home)).require_git()
    found = await updates.check(home)
    return HermesCheck(verdict=found.verdict, said=found.said)


@router.get("/update/ends")
def what_an_update_ends(panel: ThePanel) -> UpdateEnds:
    """Name the turns that have a run on a gateway of this machine."""
    report = running_bridge.report(panel.paths)
    if report["state_error"]:
        return UpdateEnds(turns=[], unnamed=max(1, report.get("turns", 0)))
    agents = {agent["id"]: agent for agent in report["agents"]}
    # Main answers where the harness itself is in a room.
    main: dict[str, Any] = next(iter(agents.values()), {})
    going, turns = report.get("going", []), []
    for turn in going:
        agent = agents.get(turn["agent_id"], main)
        if turn["in_hermes"] and (not agent.get("url") or is_loopback(agent["url"])):
            name = agent.get("name_in_chips") or agent.get("name", "")
            turns.append(TurnAnUpdateEnds(id=turn["id"], agent=name, goal=turn["goal"]))
    return UpdateEnds(turns=turns, unnamed=max(0, report.get("turns", 0) - len(going)))


@router.post("/update")
def update_hermes(given: UpdateConsent, panel: ThePanel) -> Job:
    """Begin the update, if the person has agreed to every turn that it ends."""
    _refuse_if_not_now(panel)
    going = {turn.id for turn in what_an_update_ends(panel).turns}
    if given.ending is None or not going.issubset(given.ending):
        raise Refusal(
            "unconfirmed",
            "Nothing was changed: an update needs a yes to each turn that it ends.",
            'Give the ids from GET /api/hermes/update/ends as "ending".',
            409,
        )
    return panel.jobs.start(UPDATE, ["hermes", "update", "--yes"])


@router.get("/dashboard")
def dashboard_state(panel: ThePanel) -> DashboardState:
    found = Dashboard(panel.paths.state)
    return DashboardState(phase=found.phase(), port=found.port, url=found.url, pid=found.pid)


@router.post("/dashboard/start")
async def start_dashboard(given: DashboardPort, panel: ThePanel) -> DashboardState:
    """Start it on this port, and answer once it serves."""
    _refuse_if_not_now(panel)
    try:
        await Dashboard(panel.paths.state).start(_home(panel), given.port)
    except PortTaken as error:
        raise Refusal("port_taken", error.cause, error.fix, 409) from None
    except NoPages as error:
        raise Refusal("no_pages", error.cause, error.fix) from None
    return await asyncio.to_thread(dashboard_state, panel)


@router.post("/dashboard/stop")
def stop_dashboard(panel: ThePanel) -> DashboardState:
    Dashboard(panel.paths.state).stop()
    return dashboard_state(panel)


def _refuse_if_not_now(panel: Panel) -> None:
    if is_trial(panel.paths):  # Its Hermes may be the person's own.
        raise Refusal(
            "trial",
            "This is a trial, which changes nothing on this machine.",
            "End it, and then run: chips-hermes panel",
        )
    if panel.jobs.running() in (INSTALL, UPDATE):
        raise Refusal("busy", "Hermes is being changed.", "Try again once that has ended.", 409)
