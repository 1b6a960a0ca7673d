"""Starts a keeper, apart from the terminal or the service in which the bridge runs."""

import asyncio
import fcntl
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping

from chips_hermes.base import redact
from chips_hermes.errors import BridgeError
from chips_hermes.features.processes import keeper
from chips_hermes.features.processes.process import LOCK, Process
from chips_hermes.hermes.gateway.launch import scope_for
from chips_hermes.hermes.settings.secrets import is_secret

_SCOPE_PREFIX = "chips-hermes-process-"
_NEVER_SECRET = (
    *("HOME", "HERMES_HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "PYTHONUNBUFFERED"),
    *("SHELL", "TMPDIR", "TZ", "USER", "XDG_RUNTIME_DIR"),
)
_SHORTEST_KEY = 8
_START_WITHIN = 30


def cleaned(environment: Mapping[str, str]) -> dict[str, str]:
    """Leave out all that is the bridge's, and each variable that holds a key that it knows."""
    keys = redact.known()
    kept = {
        name: value
        for name, value in environment.items()
        if not (name.startswith("CHIPS_") or any(key in value for key in keys))
    }
    return {"PYTHONUNBUFFERED": "1"} | kept  # Or Python prints to a pipe only now and then.


def fit_to_store(environment: Mapping[str, str]) -> dict[str, str]:
    return {name: environment[name] for name in _NEVER_SECRET if name in environment}


async def start(
    process: Process, environment: Mapping[str, str], recorded: Callable[[], None]
) -> None:
    """Record a process, call `recorded`, and start it. Once recorded, it starts even if cancelled.

    The keeper inherits the lock, so at no moment can a start that is under way look like none.
    """
    scope = await scope_for(environment, _SCOPE_PREFIX)
    try:
        process.folder.parent.mkdir(mode=0o700, exist_ok=True)
        process.folder.mkdir(mode=0o700, exist_ok=True)
        with os.fdopen(
            os.open(process.folder / LOCK, os.O_WRONLY | os.O_CREAT, 0o600), "wb"
        ) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            process.save()
            held = os.dup(lock.fileno())
        loop = asyncio.get_running_loop()
        running = loop.run_in_executor(None, _run_keeper, process, scope, environment, held)
        recorded()
        trouble = await asyncio.shield(running)
    except OSError as error:
        trouble = error.strerror or str(error)
    if process.pids is None:
        if not process.is_kept:
            process.remove()
        raise BridgeError(
            f"The process could not be started: {trouble.rstrip('.') or 'its keeper ended'}.",
            "Check that the disk has room, and run: chips-hermes doctor",
        )


def _run_keeper(
    process: Process, scope: list[str], environment: Mapping[str, str], lock: int
) -> str:
    """Wait until the keeper has started the command, and give the last that it complained of."""
    try:
        done = subprocess.run(
            [*scope, sys.executable, "-I", "-S", keeper.__file__, str(process.folder)],
            input=json.dumps(_order(process, environment)).encode(),
            stdout=lock,
            stderr=subprocess.PIPE,
            env=environment,
            cwd="/",
            start_new_session=True,  # This keeps it from launchd's sweep and a terminal's Ctrl-C.
            timeout=_START_WITHIN,
        )
    except subprocess.TimeoutExpired:
        return f"its keeper did not answer within {_START_WITHIN} s"
    finally:
        os.close(lock)
    return done.stderr.decode(errors="replace").strip().rpartition("\n")[2]


def _order(process: Process, environment: Mapping[str, str]) -> dict[str, object]:
    order = process.order
    own = {value for name, value in environment.items() if is_secret(name, value)}
    keys = {*redact.known(), *(key for key in own if len(key) >= _SHORTEST_KEY)}
    # Not a login shell, whose files could put back the keys that were left out.
    shell = shutil.which("bash", path=environment.get("PATH")) or "/bin/sh"
    return {
        "argv": [shell, "-c", "--", order.command],
        "cwd": order.cwd,
        "keys": sorted(keys, key=len, reverse=True),
        "phrase": order.ready_log or "",
        "serves": order.serves,
    }
