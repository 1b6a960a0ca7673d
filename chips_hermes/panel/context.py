"""What a route is given: the files, a way to ask the bridge, and the jobs."""

import asyncio
import os
import threading
from typing import Annotated, Any

from fastapi import Depends, Request

from chips_hermes.base.paths import Paths
from chips_hermes.bridge.control import client
from chips_hermes.config import Config, load
from chips_hermes.hermes.settings.files import Stamp, stamp
from chips_hermes.panel.jobs import Jobs
from chips_hermes.service import installed, variables

ASKER = "panel"


class Panel:
    """Holds what the routes of one config share: its paths, its jobs and its bridge."""

    def __init__(self, paths: Paths) -> None:
        self.paths = paths
        self.jobs = Jobs(paths)
        self._reading = threading.Lock()  # Reading the config changes the environment.
        self._recalled: dict[str, str] = {}
        self._recalled_at: Stamp = None

    async def ask(self, command: str, arguments: dict[str, Any] | None = None) -> dict[str, Any]:
        """Run a command in the bridge. Raises BridgeError, and NotListening if none runs."""
        return await asyncio.to_thread(
            client.call, self.paths.state, command, arguments, asker=ASKER
        )

    def config(self) -> Config:
        """Read the config, taking up what `keep` was given, so as to mean the service's Hermes."""
        kept = installed.kept_variables(self.paths.config)
        with self._reading:
            if (now := stamp(kept)) != self._recalled_at:
                for name in self._recalled:
                    os.environ.pop(name, None)
                self._recalled, self._recalled_at = variables.recall(kept), now
            return load(self.paths.config)


async def _panel_of(request: Request) -> Panel:
    panel: Panel = request.app.state.panel
    return panel


ThePanel = Annotated[Panel, Depends(_panel_of)]
