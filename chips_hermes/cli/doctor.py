"""`doctor`: runs every check, and prints each finding with its fix."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import asdict, replace
from json import dumps
from pathlib import Path

from chips_hermes.base import redact
from chips_hermes.base.display import printable
from chips_hermes.base.paths import Paths
from chips_hermes.cli import advice
from chips_hermes.cli.checks import CHECKS
from chips_hermes.cli.checks.finding import Finding, Scene
from chips_hermes.errors import BridgeError, HermesError
from chips_hermes.hermes.command import Command, last_words
from chips_hermes.hermes.home import find_home
from chips_hermes.service import installed, variables
from chips_hermes.startup import progress

_INDENT = " " * 17
_HERMES_DEADLINE = 120


async def run(config_path: Path | None, *, json: bool, hermes: bool = False) -> int:
    paths = Paths.of(config_path)
    variables.recall(installed.kept_variables(paths.config))
    if hermes and json:
        raise BridgeError("Hermes's own doctor prints no JSON.", "Leave out --json or --hermes.")
    if hermes:
        await _ask_hermes(Scene(paths))
        return 0
    rows = []
    async for check, finding in _findings(Scene(paths), shows_progress=not json):
        says, fix = (
            printable(redact.strike(advice.for_config(text, config_path)))
            for text in (finding.says, finding.fix)
        )
        rows.append({"check": check} | asdict(replace(finding, says=says, fix=fix)))
        if not json:
            print(f"{finding.level:<6}{check:<11}{says}" + (f"\n{_INDENT}{fix}" if fix else ""))
    failed = sum(row["level"] == "fail" for row in rows)
    if json:
        print(dumps({"ok": not failed, "checks": rows}, indent=2))
    else:
        print(f"\n{failed} to fix." if failed else "\nNothing stands in the bridge's way.")
    return 1 if failed else 0


async def _ask_hermes(scene: Scene) -> None:
    """Print what Hermes's own doctor says. Its exit code is no verdict: releases differ on it."""
    home = find_home(scene.config.hermes_home)
    try:
        with progress.waiting("Waiting for Hermes's doctor"):
            async with asyncio.timeout(_HERMES_DEADLINE):
                outcome = await Command(home).run("doctor")
    except TimeoutError:
        raise HermesError(
            f"Hermes's doctor did not end within {_HERMES_DEADLINE} s.",
            "To see where it waits, run: hermes doctor",
        ) from None
    if outcome.code not in (0, 1):
        raise HermesError(
            f"Hermes's doctor failed. It said: {last_words(outcome.output)}",
            "To see all that it says, run: hermes doctor",
        )
    await scene.agents()  # Finding them teaches `redact` their keys.
    print(redact.strike(outcome.output).strip())


async def _findings(scene: Scene, *, shows_progress: bool) -> AsyncIterator[tuple[str, Finding]]:
    raised = set()
    for name, check in CHECKS:
        found = []
        try:
            with progress.waiting(f"Checking {name}", shown=shows_progress):
                async for finding in check(scene):
                    found.append(finding)
        except BridgeError as error:
            # A broken config stops every check that needs it, and is said once.
            if str(error) not in raised:
                raised.add(str(error))
                found.append(Finding.of(error))
        for finding in found:
            yield name, finding
