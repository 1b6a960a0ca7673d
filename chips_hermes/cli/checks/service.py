"""Checks of the login service: that it is this bridge's, that it runs, and what it is denied."""

from collections.abc import AsyncIterator, Iterator

from chips_hermes.base.actions import Action
from chips_hermes.base.display import shown
from chips_hermes.base.paths import Paths
from chips_hermes.cli import advice
from chips_hermes.cli.checks.finding import Finding, Scene
from chips_hermes.config import Config
from chips_hermes.hermes.home import find_home
from chips_hermes.service import installed
from chips_hermes.service.copy import MAKE_AGAIN, PYTHON_GONE, Copy
from chips_hermes.service.supervisor import Supervisor, Whose
from chips_hermes.service.systemd import HOW_TO_LINGER
from chips_hermes.startup.prepare import folders_of

_KEEP = "chips-hermes keep"


async def login_service(scene: Scene) -> AsyncIterator[Finding]:
    found = scene.service
    file = shown(found.file)
    if found.whose is None:
        yield _not_installed(scene)
    elif found.whose is Whose.NODE:
        says = f"{file} is the Node bridge's service. Two bridges with one key answer twice."
        yield Finding("fail", says, f"Replace it: {_KEEP}", Action.KEEP)
    elif found.whose is Whose.USER:
        says = f"{file} was not written by keep, which will leave it alone."
        yield Finding("warn", says, "See that it does not run a second bridge.")
    elif found.config and found.config != scene.paths.config:
        says = f"The login service runs another config, {shown(found.config)}."
        yield Finding("warn", says, "Give that one with --config to check it.")
    else:
        yield _how_it_runs(found)
        root = installed.kept_copy()
        if found.running and root and not Copy(root).has_this_code():
            says = "The service runs its own copy of the bridge, which differs from this one."
            yield Finding("warn", says, f"To have it run this one: {_KEEP}", Action.KEEP)
        system = installed.supervisor()
        if not system.reaches_local_network():
            yield Finding(
                "warn",
                "macOS may keep the service, and a gateway that it starts, from other machines on "
                "this network, since it does not run through osascript.",
                f"Run again: {_KEEP}. If this stays and you need them, use chips-hermes start.",
                Action.KEEP,
            )
        for finding in out_of_reach(system, scene.paths, scene.config):
            yield finding


def _not_installed(scene: Scene) -> Finding:
    says = "No login service is installed, so nothing starts the bridge when you log in."
    if error := advice.no_login_service():
        return Finding("warn", f"No login service is installed. {error.cause}", error.fix)
    if not scene.has_joined:
        return Finding("warn", says, f"Joining Chips installs it: {_KEEP} LINK", Action.JOIN)
    return Finding("warn", says, f"Install it: {_KEEP}", Action.KEEP)


def _how_it_runs(found: installed.ServiceState) -> Finding:
    root = installed.kept_copy()
    # Before all else: it may run on for now, or only be waiting for its Python.
    if root and not Copy(root).has_python():
        return Finding("fail", PYTHON_GONE, MAKE_AGAIN, Action.KEEP)
    if found.trouble:
        return Finding("fail", found.trouble.cause, found.trouble.fix)
    if not found.running:
        said = Copy(root).last_words() if root else ""
        says = f"{shown(found.file)} is installed, but not running. {said}"
        return Finding("fail", says.strip(), f"Run again: {_KEEP}", Action.KEEP)
    if found.lingering is False:
        return Finding("warn", "The service stops when you log out.", f"Run: {HOW_TO_LINGER}")
    return Finding("ok", f"{found.supervisor} runs it, as process {found.pid}.")


def out_of_reach(system: Supervisor, paths: Paths, config: Config) -> Iterator[Finding]:
    """Warn of each place that the bridge needs and that the service may be denied."""
    places = [paths.config, paths.state, installed.folder(), find_home(config.hermes_home)]
    for says in system.denied([*places, *folders_of(paths, config)]):
        yield Finding("warn", says, "Move it elsewhere in your home folder, and run keep again.")
