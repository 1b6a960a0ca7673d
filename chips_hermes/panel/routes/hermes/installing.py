"""Finds Hermes, says how it was installed, and installs it."""

from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from chips_hermes.base.display import shown
from chips_hermes.errors import HermesError
from chips_hermes.hermes import home as homes
from chips_hermes.hermes.install import installer
from chips_hermes.hermes.install import source as sources
from chips_hermes.hermes.install.installed import Method, describe
from chips_hermes.panel.context import ThePanel
from chips_hermes.panel.errors import Refusal
from chips_hermes.panel.jobs import Job
from chips_hermes.panel.routes.hermes.common import INSTALL, home_of, refuse_if_not_now
from chips_hermes.service.running import is_trial

router = APIRouter()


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


@router.get("/found")
def find_hermes(panel: ThePanel) -> HermesFound:
    """Look for the `hermes` command, and run nothing."""
    root = homes.root_of(home_of(panel))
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
    found = await describe(home_of(panel))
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
    refuse_if_not_now(panel)
    read_source(given)
    installer.Installer(homes.root_of(home_of(panel))).refuse_if_unfit()
    # In a variable, it is never taken for an option, and its password is not in the process list.
    source = {sources.VARIABLE: given.source or ""}
    return panel.jobs.start(INSTALL, ["hermes", "install", "--yes"], source)
