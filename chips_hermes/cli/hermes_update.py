"""`hermes update`: updates a git install of Hermes, and brings back what was running."""

import asyncio
from pathlib import Path

from chips_hermes.base.paths import Paths
from chips_hermes.cli import advice, consent, turns
from chips_hermes.cli.local_hermes import read_config
from chips_hermes.cli.long_command import say, tidying_when_ended
from chips_hermes.cli.update_downtime import Downtime
from chips_hermes.errors import BridgeError, HermesError
from chips_hermes.hermes.home import find_home
from chips_hermes.hermes.install import installer, updates
from chips_hermes.hermes.install.installed import describe
from chips_hermes.startup import progress


def run(config_path: Path | None, *, check: bool = False, yes: bool = False) -> None:
    paths = Paths.of(config_path)
    config = read_config(paths)
    home = find_home(config.hermes_home)
    with progress.waiting("Asking Hermes for an update"):
        before = asyncio.run(describe(home))
        folder = before.require_git()
        found = asyncio.run(updates.check(home))
    say(found.said)
    if found.verdict == "current":
        say(f"Hermes {before.version} is up to date.")
        return
    if check:
        is_there = "There is an" if found.verdict == "available" else "There may be an"
        next_step = f"{is_there} update. To apply it, run: chips-hermes hermes update"
        say(advice.for_config(next_step, config_path))
        return
    downtime = Downtime(paths, config, home, say)
    if downtime.gateways:
        turns.say_ended_by("Updating Hermes", paths, downtime.gateways)
    say("Hermes's update also restarts or stops your other gateways and dashboards, if any run.")
    consent.require("Update Hermes?", "chips-hermes hermes update --yes", yes=yes)
    with installer.exclusively(), tidying_when_ended():
        _update(paths, home, folder, downtime)


def _update(paths: Paths, home: Path, folder: Path, downtime: Downtime) -> None:
    old = asyncio.run(updates.commit_of(folder, home))
    steps = "".join(f"\n  {step}" for step in asyncio.run(updates.way_back(folder, home)))
    way_back = f"To go back to the Hermes that you had, run:{steps}"
    say(advice.for_config(f"Updating from commit {old}. {way_back}", paths.config))
    troubles = []
    try:
        downtime.begin()
        asyncio.run(updates.apply(home, say))
        version = asyncio.run(describe(home)).version
        new = asyncio.run(updates.commit_of(folder, home))
    except BridgeError as error:
        troubles.append(error.cause)
    except KeyboardInterrupt:
        troubles.append("The update was interrupted.")
    finally:
        troubles += downtime.end()
    if troubles:
        raise HermesError(" ".join(troubles), way_back)
    if new == old:
        say(f"Hermes's update changed nothing: it is still {version}, at commit {old}.")
    else:
        say(f"Hermes is updated to {version}, from commit {old} to {new}.")
