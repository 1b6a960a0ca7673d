"""`bridge start|stop|restart`: by the login service if there is one, or else in the background."""

import asyncio
import os
import subprocess
import time
from pathlib import Path

from chips_hermes.base import lock
from chips_hermes.base.display import shown
from chips_hermes.base.paths import Paths
from chips_hermes.base.status import State, Status
from chips_hermes.cli import advice, turns
from chips_hermes.cli.local_hermes import read_config
from chips_hermes.errors import ServiceError
from chips_hermes.hermes.gateway.launch import last_printed
from chips_hermes.service import background, installed, running, upgrade, variables
from chips_hermes.service.running import Runner, Standing, Verb
from chips_hermes.startup import entry, logfile, progress
from chips_hermes.startup.prepare import prepare

_POLL = 0.1


def run(config_path: Path | None, verb: Verb) -> None:
    """With CHIPS_JOIN_LINK, a bridge that is started or restarted joins Chips first."""
    paths = Paths.of(config_path)
    with installed.exclusively():
        found = running.standing(paths)
        if obstacle := found.obstacle(verb):
            raise running.refusal(obstacle)
        if verb == "stop":
            said = _stop(paths, found)
        elif verb == "start" and found.pid:
            said = f"The bridge is running already, as process {found.pid}."
            if entry.is_link(None):
                said += " The link was not used. To join with it: chips-hermes bridge restart"
        else:
            said = _restart(paths, found)
    print(advice.for_config(said, config_path))


def _stop(paths: Paths, found: Standing) -> str:
    if found.pid:
        turns.say_if_going(turns.ON_STOPPING, paths)
    with progress.waiting("Stopping the bridge"):
        if found.is_kept:  # Even if it is between two tries, or waiting to take over.
            installed.supervisor().stop()
        if found.pid:
            running.end(paths, found.pid)
    outcome = "has stopped" if found.pid else "was not running"
    when = "at your next login, or with" if found.is_kept else "with"
    return f"The bridge {outcome}. It starts again {when}: chips-hermes bridge start"


def _restart(paths: Paths, found: Standing) -> str:
    _join_if_asked(paths, found)
    since, child = time.time(), None
    with progress.waiting("Waiting for the bridge to connect"):
        if found.runner is Runner.BACKGROUND and found.pid:
            running.end(paths, found.pid)
        if found.is_kept:
            installed.supervisor().restart()
        else:
            child = background.start(paths)
        status = _await_report(paths, since, child)
    if status.state != State.OK:
        raise ServiceError(
            f"The bridge is running, but not connected. {status.reason}",
            "It connects by itself once that is put right.",
        )
    connected = f"The bridge is connected to Chips at {status.chips_url}, as process {status.pid}."
    if found.is_kept:
        return connected
    return f"{connected} It runs in the background, and nothing starts it again after a reboot."


def _join_if_asked(paths: Paths, found: Standing) -> None:
    """Spend the link, if there is one. Raises before a bridge that could not run replaces one."""
    has_link = bool(os.environ.get("CHIPS_JOIN_LINK", "").strip())
    with entry.before_spending(None):
        way = entry.choose(paths, read_config(paths), None, may_join=has_link)
    if way.joins:
        turns.say_if_going(turns.ON_JOINING, paths)
        logfile.to_terminal()
        asyncio.run(prepare(paths.config, None))
    elif found.pid:
        turns.say_if_going(turns.ON_RESTARTING, paths)
    if has_link:
        try:
            variables.forget_chips(installed.kept_variables(paths.config))
        except OSError as error:
            raise lock.unwritable(paths.state, error) from None


def _await_report(paths: Paths, since: float, child: subprocess.Popen[bytes] | None) -> Status:
    """Wait until a bridge that began after `since` has connected, or knows why it cannot."""
    began = time.monotonic()
    while (waited := time.monotonic() - began) < upgrade.DEADLINE:
        if child and child.poll() is not None:
            said = last_printed(background.output(paths))
            raise ServiceError(
                f"The bridge ended as it started. It said: {said}", f"See {shown(paths.log)}."
            )
        status = Status.read(paths.status)
        if status and status.started >= since and status.pid == lock.holder(paths):
            is_passing = status.state == State.UNREACHABLE and waited < upgrade.UNREACHABLE_FOR
            if status.state != State.STARTING and not is_passing:
                return status
        time.sleep(_POLL)
    raise ServiceError(
        f"The bridge did not connect within {upgrade.DEADLINE:.0f} s.",
        "To find out why, run: chips-hermes doctor",
    )
