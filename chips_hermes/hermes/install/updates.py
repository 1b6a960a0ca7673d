"""Has Hermes look for an update or apply one, and knows the way back from it."""

import asyncio
import re
import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from chips_hermes.errors import HermesError
from chips_hermes.hermes import command
from chips_hermes.hermes.home import root_of
from chips_hermes.hermes.install import live
from chips_hermes.hermes.install.installer import SCRIPT

Verdict = Literal["available", "current", "unknown"]

CHECK_DEADLINE = 180.0
# Hermes exits 0 either way, and has no JSON for this.
_AVAILABLE = re.compile(r"(update|release) available", re.IGNORECASE)
# From a checkout that is ahead of its release, `hermes update` would go backwards.
_CURRENT = re.compile(r"up to date|no newer release|is newer than", re.IGNORECASE)


@dataclass(frozen=True)
class Check:
    verdict: Verdict
    said: str


async def check(home: Path) -> Check:
    """Ask a git install whether its source has anything newer."""
    argv = command.Command(home).argv("update", "--check")
    try:
        async with asyncio.timeout(CHECK_DEADLINE):
            outcome = await live.run(argv, live.environment(home))
    except TimeoutError:
        outcome = command.Outcome(1, f"nothing within {CHECK_DEADLINE:.0f} s.")
    if outcome.code != 0:
        raise HermesError(
            f"Hermes could not check for an update. It said: {command.last_words(outcome.output)}",
            "Nothing was changed. Check that this machine can reach Hermes's source.",
        )
    # Its advice to run `hermes update` would pass by the gateway's restart and the checks.
    said = "\n".join(line for line in outcome.output.splitlines() if "hermes update" not in line)
    if _AVAILABLE.search(outcome.output):
        return Check("available", said)
    return Check("current" if _CURRENT.search(outcome.output) else "unknown", said)


async def apply(home: Path, say: live.Say) -> None:
    argv = command.Command(home).argv("update", "--yes")
    if code := (await live.run(argv, live.environment(home), say)).code:
        raise HermesError(f"Hermes's update failed, with exit status {code}.")


async def commit_of(folder: Path, home: Path) -> str:
    return await _ask_git(folder, home, "rev-parse", "--short=12", "HEAD")


async def _ask_git(folder: Path, home: Path, *words: str) -> str:
    outcome = await live.run(["git", "-C", str(folder), *words], live.environment(home))
    if outcome.code != 0:
        raise HermesError(
            f"git cannot read Hermes's checkout. It said: {command.last_words(outcome.output)}",
            f"Repair {folder}, then try again.",
        )
    return outcome.output.rpartition("\n")[2]


async def way_back(folder: Path, home: Path) -> list[str]:
    """Give the commands that put the present commit back, with the libraries that it needs."""
    commit = await commit_of(folder, home)
    steps = [["git", "-C", str(folder), "checkout", "--detach", commit]]
    script = folder / SCRIPT
    if script.is_file() and b"--commit" in script.read_bytes():
        pin = ["--non-interactive", "--dir", str(folder), "--commit", commit]
        if branch := await _ask_git(folder, home, "branch", "--show-current"):
            pin += ["--branch", branch]  # The installer takes only a commit of its branch.
        steps.append(["env", f"HERMES_HOME={root_of(home)}", "bash", str(script), *pin])
    return [*map(shlex.join, steps), "chips-hermes gateway restart"]
