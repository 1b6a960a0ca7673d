"""Checks how much room the files that people have sent take up."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

from chips_hermes.base.display import shown
from chips_hermes.bridge.turns.effects.fetch_files import INCOMING
from chips_hermes.cli.checks.finding import Finding, Scene
from chips_hermes.startup.prepare import folders_of

_LARGE = 500_000_000


async def large(scene: Scene) -> AsyncIterator[Finding]:
    for folder in await asyncio.to_thread(_folders, scene):
        if (size := await asyncio.to_thread(_size, folder)) > _LARGE:
            yield Finding(
                "warn",
                f"{shown(folder)} holds {size / 1e9:.1f} GB of files that people sent in Chips.",
                "Delete those that are no longer needed. The bridge never does.",
            )


def _folders(scene: Scene) -> list[Path]:
    """List each agent's. Unless one is shared, their folders are in the first that is named."""
    config = scene.config
    found = folders_of(scene.paths, config)
    if not config.folder:
        with suppress(OSError):
            found += sorted(found[0].iterdir())
    return [folder / INCOMING for folder in dict.fromkeys(found)]


def _size(folder: Path) -> int:
    size = 0
    with suppress(OSError):
        for path in folder.rglob("*"):
            with suppress(OSError):
                size += path.lstat().st_size
    return size
