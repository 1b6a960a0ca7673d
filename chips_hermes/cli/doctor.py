"""`doctor`: runs every check, and prints each finding with its fix."""

from collections.abc import AsyncIterator
from json import dumps
from pathlib import Path

from chips_hermes.base import redact
from chips_hermes.base.display import printable
from chips_hermes.base.paths import Paths
from chips_hermes.cli import advice
from chips_hermes.cli.checks import CHECKS
from chips_hermes.cli.checks.finding import Finding, Scene
from chips_hermes.errors import BridgeError
from chips_hermes.service import installed, variables
from chips_hermes.startup import progress

_INDENT = " " * 17


async def run(config_path: Path | None, *, json: bool) -> int:
    paths = Paths.of(config_path)
    variables.recall(installed.kept_variables(paths.config))
    rows = []
    async for check, finding in _findings(Scene(paths), shows_progress=not json):
        says, fix = (
            printable(redact.strike(advice.for_config(text, config_path)))
            for text in (finding.says, finding.fix)
        )
        rows.append({"check": check, "level": finding.level, "says": says, "fix": fix})
        if not json:
            print(f"{finding.level:<6}{check:<11}{says}" + (f"\n{_INDENT}{fix}" if fix else ""))
    failed = sum(row["level"] == "fail" for row in rows)
    if json:
        print(dumps({"ok": not failed, "checks": rows}, indent=2))
    else:
        print(f"\n{failed} to fix." if failed else "\nNothing stands in the bridge's way.")
    return 1 if failed else 0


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
                found.append(Finding("fail", error.cause, error.fix))
        for finding in found:
            yield name, finding
