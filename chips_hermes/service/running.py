"""Tells what runs a config's bridge, and so what can be done with it from elsewhere."""

import time
from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

import psutil

from chips_hermes.base import lock
from chips_hermes.base.paths import TRIAL_PREFIX, Paths
from chips_hermes.errors import ServiceError
from chips_hermes.service import background, installed
from chips_hermes.service.supervisor import Whose

Verb = Literal["start", "stop", "restart"]

_END_WITHIN = 30.0
_POLL = 0.1


class Runner(StrEnum):
    NONE = "none"
    SERVICE = "service"
    BACKGROUND = "background"
    TERMINAL = "terminal"  # Somebody ran `start`.
    OTHER = "other"  # A supervisor that is not ours, or that cannot be asked.
    TRIAL = "trial"


class Obstacle(StrEnum):
    TERMINAL = "terminal"
    OTHER = "other"
    TRIAL = "trial"
    NODE = "node"


_WORDS = {
    Obstacle.TERMINAL: (
        "The bridge was started by hand, with the variables of its own terminal.",
        "Restart it there. Or run chips-hermes bridge stop, and then: chips-hermes bridge start",
    ),
    Obstacle.OTHER: (
        "The bridge is run by a supervisor that this command cannot ask.",
        "Stop or restart it with that supervisor.",
    ),
    Obstacle.TRIAL: (
        "This is a trial, which changes nothing on this machine.",
        "End it, and then run: chips-hermes panel",
    ),
    Obstacle.NODE: (
        "The Node bridge's service is installed, and two bridges with one key answer twice.",
        "Replace it: chips-hermes keep",
    ),
}


def refusal(obstacle: Obstacle) -> ServiceError:
    return ServiceError(*_WORDS[obstacle])


@dataclass(frozen=True)
class Standing:
    runner: Runner
    pid: int | None
    service: installed.ServiceState
    is_kept: bool  # The login service is this config's, and can be asked. It may be stopped.

    def obstacle(self, verb: Verb) -> Obstacle | None:
        if self.runner is Runner.TRIAL:
            return Obstacle.TRIAL
        if self.runner is Runner.NONE:
            is_doubled = verb != "stop" and self.service.whose is Whose.NODE
            return Obstacle.NODE if is_doubled else None
        if self.runner is Runner.OTHER and verb != "start":
            return Obstacle.OTHER
        if self.runner is Runner.TERMINAL and verb == "restart":
            return Obstacle.TERMINAL
        return None


def standing(paths: Paths) -> Standing:
    pid, service = lock.holder(paths), installed.state()
    is_kept = service.config == paths.config and service.trouble is None
    if is_trial(paths):
        runner = Runner.TRIAL
    elif pid is None:
        runner = Runner.NONE
    elif is_kept and pid == service.pid:
        runner = Runner.SERVICE
    elif background.is_one(pid):
        runner = Runner.BACKGROUND
    elif _was_started_by_hand(pid):
        runner = Runner.TERMINAL
    else:
        runner = Runner.OTHER
    return Standing(runner, pid, service, is_kept)


def is_trial(paths: Paths) -> bool:
    """Say whether this is `try`'s scratch home, whose supervisor is still the person's real one."""
    return any(part.startswith(TRIAL_PREFIX) for part in paths.state.parts)


def end(paths: Paths, pid: int) -> None:
    """End the bridge that is this process, and wait until another could take its place."""
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        if lock.holder(paths) == pid:
            process.terminate()
    deadline = time.monotonic() + _END_WITHIN
    while lock.holder(paths) == pid:
        if time.monotonic() > deadline:
            raise ServiceError(
                f"The bridge, process {pid}, did not end within {_END_WITHIN:.0f} s.",
                f"End it yourself: kill -9 {pid}",
            )
        time.sleep(_POLL)


def _was_started_by_hand(pid: int) -> bool:
    with suppress(psutil.Error):
        return "--service" not in psutil.Process(pid).cmdline()
    return False
