"""`panel`: serves the local page until it is ended."""

from pathlib import Path

from chips_hermes.base.paths import Paths
from chips_hermes.panel import server


async def run(config_path: Path | None, *, port: int | None, no_open: bool) -> None:
    await server.serve(Paths.of(config_path), port, opens_browser=not no_open)
