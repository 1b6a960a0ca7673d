"""`hermes install`: says what it would run, asks, and has Hermes's own installer do it."""

import asyncio
import os
import shlex
from pathlib import Path

from chips_hermes.base.display import shown
from chips_hermes.base.paths import Paths
from chips_hermes.cli import advice, consent
from chips_hermes.cli.local_hermes import read_config
from chips_hermes.cli.long_command import say, tidying_when_ended
from chips_hermes.hermes.home import find_home, root_of
from chips_hermes.hermes.install import installer
from chips_hermes.hermes.install import source as sources


def run(config_path: Path | None, source: str | None, *, yes: bool = False) -> None:
    if source is None:
        source = os.environ.get(sources.VARIABLE) or None
    named = None if source is None else sources.read(source)
    config = read_config(Paths.of(config_path))
    job = installer.Installer(root_of(find_home(config.hermes_home)))
    job.refuse_if_unfit()
    if named:
        say(f"This clones what is committed in {named.address}, and runs its {installer.SCRIPT}.")
    else:
        say(f"This fetches Hermes's own installer from {installer.address()}, and runs it.")
    say(
        f"That puts Hermes in {shown(job.folder)} with a Python of its own, writes the command "
        f"{shown(job.launcher)}, and may add its folder to your shell's PATH."
    )
    consent.require("Install Hermes?", _unasked(named), yes=yes)
    with tidying_when_ended():
        found = asyncio.run(job.install(named, say))
    say(f"Hermes {found.version} is installed, as {shown(found.executable)}.")
    if named and named.login:
        say("The URL's password was not saved. For updates, give it to a git credential helper.")
    say(f"Next, choose its model: {shlex.quote(str(found.executable))} model")
    say(advice.for_config("Then run: chips-hermes setup", config_path))


def _unasked(source: sources.Source | None) -> str:
    if source and source.login:
        return "the same command with --yes"
    address = [source.address] if source else []
    return shlex.join(["chips-hermes", "hermes", "install", "--yes", *address])
