"""Starts a gateway's process, apart from the terminal or the service that asks for it."""

import asyncio
import os
import resource
import secrets
import shutil
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from chips_hermes.base.paths import write_private
from chips_hermes.hermes import command

SCOPE_PREFIX = "chips-hermes-gateway-"
OPEN_FILES = 4096  # As the service has. A shell's 256 or 1024 is too few for hundreds of rooms.
NOT_RUNNABLE = (126, 127)  # How sh ends when it cannot run the program.

# Without these, a command that runs out of memory stops the whole scope (from systemd 253), and
# `$` in an argument is expanded (from 254). An older systemd refuses them, and does neither.
_SCOPE_OPTIONS = (
    ("--property=OOMPolicy=continue", "--expand-environment=no"),
    ("--property=OOMPolicy=continue",),
    (),
)


async def spawn(home: Path, output: Path) -> subprocess.Popen[bytes]:
    """Run `hermes gateway run`, printing to `output`."""
    return await spawn_apart(home, ("gateway", "run"), output, SCOPE_PREFIX)


async def spawn_apart(
    home: Path, words: Sequence[str], output: Path, scope_prefix: str
) -> subprocess.Popen[bytes]:
    """Run a `hermes` command that outlives this process. Each wrapper becomes the next program."""
    argv, environment = command.Command(home).argv(*words), command.environment(home)
    scope = await scope_for(environment, scope_prefix)
    write_private(output, "")
    with output.open("ab") as file:
        # A session of its own keeps it from launchd's sweep and a terminal's Ctrl-C.
        child = subprocess.Popen(
            [*scope, "/bin/sh", "-c", _script(), "sh", *argv],
            env=environment,
            cwd=Path.home(),
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=file,
            start_new_session=True,
        )
    # asyncio would kill its child when the loop closes, so a thread reaps this one.
    threading.Thread(target=child.wait, name="gateway", daemon=True).start()
    return child


def last_printed(output: Path) -> str:
    """Give the end of what a process printed to this file, for an error."""
    with suppress(OSError), output.open("rb") as file:
        file.seek(max(0, output.stat().st_size - 8192))
        return command.last_words(file.read().decode(errors="replace"))
    return command.last_words("")


def _script() -> str:
    # systemd-run sets INVOCATION_ID, which Hermes takes to mean that something will restart it.
    steps = ["unset INVOCATION_ID"]
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else min(OPEN_FILES, hard)
    if soft != resource.RLIM_INFINITY and soft < wanted:
        steps.append(f"ulimit -S -n {wanted}")
    return "; ".join([*steps, 'exec "$@"'])


async def scope_for(environment: Mapping[str, str], prefix: str) -> list[str]:
    """Give the words that run a command in a systemd scope of its own, or none if none can be."""
    tool = shutil.which("systemd-run")
    if tool and (os.environ.get("XDG_RUNTIME_DIR") or os.environ.get("DBUS_SESSION_BUS_ADDRESS")):
        for options in _SCOPE_OPTIONS:
            words = [tool, "--user", "--scope", "--quiet", "--collect", *options]
            trial = [*words, "--", "/bin/sh", "-c", ":"]
            if (await asyncio.to_thread(command.ask_tool, trial, environment)).code == 0:
                # What an earlier gateway left running keeps its scope, and so that name, in use.
                return [*words, f"--unit={prefix}{secrets.token_hex(4)}", "--"]
    return []
