"""Checks the saved workflows, and what Hermes's `visual-workflow` plugin still has going."""

from collections.abc import AsyncIterator

from chips_hermes.base.display import shown
from chips_hermes.cli.checks.finding import Finding, Scene
from chips_hermes.config import FEATURES
from chips_hermes.hermes.home import find_home


async def designs(scene: Scene) -> AsyncIterator[Finding]:
    if "workflows" not in FEATURES or "workflows" in scene.config.disable:
        return
    from chips_hermes.features.workflows import importing
    from chips_hermes.features.workflows.library import Library

    for notice in importing.notices(find_home(scene.config.hermes_home)):
        yield Finding("warn", notice["says"], notice["fix"])
    library = Library(scene.paths)
    for name in library.names():
        if defects := library.check(name).defects:
            fix = f"To see all its defects, run: chips-hermes workflow show {name}"
            yield Finding("warn", f"{shown(library.path(name))} is not valid. {defects[0]}", fix)
