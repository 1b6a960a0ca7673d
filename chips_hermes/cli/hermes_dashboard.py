"""`hermes dashboard start|stop`: Hermes's own dashboard, for this machine only."""

import asyncio
from pathlib import Path

from chips_hermes.base.paths import Paths
from chips_hermes.cli import advice
from chips_hermes.cli.local_hermes import read_config
from chips_hermes.cli.long_command import tidying_when_ended
from chips_hermes.hermes.dashboard import Dashboard
from chips_hermes.hermes.home import find_home
from chips_hermes.startup import progress

_WARNING = (
    "It has no login. While it runs, any user of this machine, and any page served from it (an "
    "agent's dev server too), can read and change Hermes's keys and settings there.\n"
    "When you are done, run: chips-hermes hermes dashboard stop"
)


def start(config_path: Path | None, port: int | None = None) -> None:
    paths = Paths.of(config_path)
    home, dashboard = find_home(read_config(paths).hermes_home), Dashboard(paths.state)
    with tidying_when_ended(), progress.waiting("Starting Hermes's dashboard"):
        is_new = asyncio.run(dashboard.start(home, port))
    print(f"Hermes's dashboard {'is at' if is_new else 'is running already, at'} {dashboard.url}")
    print(advice.for_config(_WARNING, config_path))


def stop(config_path: Path | None) -> None:
    if Dashboard(Paths.of(config_path).state).stop():
        print("Hermes's dashboard has stopped.")
    else:
        print("No dashboard that was started here is running. Any other was left alone.")
