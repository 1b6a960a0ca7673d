"""Checks of this machine: the config, the folders, the state, other bridges."""

import os
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import suppress
from dataclasses import asdict
from typing import Any

import psutil

from chips_hermes import app
from chips_hermes import config as config_file
from chips_hermes.base import lock
from chips_hermes.base.actions import Action
from chips_hermes.base.display import shown
from chips_hermes.base.paths import Paths
from chips_hermes.base.status import State
from chips_hermes.bridge.control import client, findings
from chips_hermes.cli import advice
from chips_hermes.cli.checks.finding import Finding, Scene
from chips_hermes.errors import ConfigError
from chips_hermes.startup.preflight import check_folder
from chips_hermes.startup.prepare import folders_of
from chips_hermes.store import summary

_LEAST_ROOM = 100 * 1024 * 1024
_NODE_PACKAGE = "@chipschat/hermes"


async def config(scene: Scene) -> AsyncIterator[Finding]:
    names = ", ".join(agent.called for agent in scene.config.agents)
    file = config_file.locate(scene.paths.config)
    source = shown(file) if file.exists() else "With no config file, the bridge"
    yield Finding("ok", f"{source} has these agents: {names}.")
    if "guest" in scene.config.allow:
        yield Finding(
            "warn",
            "A guest can give a turn, and so have commands run as you.",
            'Remove "guest" from "allow", unless you mean that.',
        )


async def folders(scene: Scene) -> AsyncIterator[Finding]:
    for folder in folders_of(scene.paths, scene.config):
        try:
            check_folder(folder)
        except ConfigError as error:
            yield Finding("fail", error.cause, error.fix)
        else:
            yield Finding("ok", f"Agents can keep files in {shown(folder)}.")


async def state(scene: Scene) -> AsyncIterator[Finding]:
    paths = scene.paths
    where = shown(paths.state)
    nearest = next(each for each in (paths.state, *paths.state.parents) if os.access(each, os.F_OK))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        yield Finding("fail", f"{where} cannot be written.", "Correct its owner and permissions.")
    elif shutil.disk_usage(nearest).free < _LEAST_ROOM:
        yield Finding("fail", f"The disk that holds {where} is nearly full.", "Free some space.")
    elif nearest == paths.state and nearest.stat().st_mode & 0o077:
        yield Finding("fail", f"Other users can look into {where}.", "Run chmod 700 on it.")
    else:
        found = _examine(paths)
        problems = [Finding(level, says, fix) for level, says, fix in found["problems"]]
        if not any(problem.level == "fail" for problem in problems):
            yield Finding(
                "ok",
                f"{where} is sound. Rooms: {found['rooms']}, unsent: {found['unsent']}.",
            )
        for problem in problems:
            yield problem


def _examine(paths: Paths) -> dict[str, Any]:
    """Have the running bridge look through its state, or with none, do that here."""
    with suppress(client.NotListening):
        return client.call(paths.state, "doctor")
    with summary.reading(paths.database, verify=True) as rows:
        return asdict(summary.count(rows)) | {"problems": findings.in_state(rows, app.schemas())}


async def bridges(scene: Scene) -> AsyncIterator[Finding]:
    pid, status = lock.holder(scene.paths), scene.bridge
    kept = scene.service
    if pid is None:
        action = Action.BRIDGE_START if scene.has_joined else Action.JOIN
        fix = advice.how_to_start(scene.paths)
        yield Finding("warn", "No bridge is running with this config.", fix, action)
    elif status and status.state not in (State.OK, State.STARTING):
        says = f"The bridge, process {pid}, is not connected. It connects once this is mended."
        is_revoked = status.state == State.BAD_KEY
        yield Finding("fail", says, status.reason, Action.JOIN if is_revoked else None)
    elif kept.pid and kept.pid != pid and kept.config == scene.paths.config:
        says = f"The login service is waiting for another bridge, process {pid}, to end."
        yield Finding("warn", says, "Stop that one, and the service takes over.")
    else:
        yield Finding("ok", f"It is running, as process {pid}.")
    for other in _node_bridges():
        if other != kept.pid:
            says = f"The Node bridge seems to be running, as process {other}, and may answer too."
            yield Finding("warn", says, "Stop it.")


def _node_bridges() -> Iterator[int]:
    for process in psutil.process_iter(["cmdline", "uids"]):
        program, *words = process.info["cmdline"] or [""]
        mine = process.info["uids"] and process.info["uids"].real == os.getuid()
        if mine and program.endswith(("node", "npx")) and any(_NODE_PACKAGE in w for w in words):
            yield process.pid
