"""`try`: a room in the terminal, or the panel, with no Chips."""

import asyncio
import signal
from collections.abc import Coroutine
from contextlib import nullcontext
from importlib.util import find_spec
from pathlib import Path
from typing import NoReturn

from chips_hermes.base.paths import Paths
from chips_hermes.cli.local_hermes import read_config
from chips_hermes.errors import BridgeError, HermesError
from chips_hermes.hermes.profile import Profile
from chips_hermes.panel.opening import browser_at
from chips_hermes.startup import profiles

_ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def try_(
    config_path: Path | None,
    *,
    mine: bool,
    panel: bool = False,
    port: int | None = None,
    no_open: bool = False,
) -> int:
    for number in _ENDINGS:
        signal.signal(number, _exit)
    if not (find_spec("aiohttp") and find_spec("prompt_toolkit")):
        raise BridgeError(
            "This copy was installed without what `try` needs.",
            "Install it again with the extra, where SOURCE is the checkout, wheel or git URL that "
            "it came from: pipx install --force 'chips-hermes[try] @ SOURCE'",
        )
    from chips_hermes.sandbox.install import hermes_executable
    from chips_hermes.sandbox.trial import stage
    from chips_hermes.sandbox.trial.panel import Showing

    if not mine:
        hermes_executable()  # An install blocks, so it is done where a signal can cut it short.
        showing = Showing(port, _open_nothing if no_open else browser_at) if panel else None
        return asyncio.run(_until_signalled(stage.perform(None, showing)))
    if not stage.at_a_terminal():
        raise BridgeError(
            "try --mine needs a terminal: only you may answer your Hermes's cards.",
            "Run it in one, or leave out --mine for a tour on the scripted model.",
        )
    return asyncio.run(_until_signalled(stage.perform(asyncio.run(_own_hermes(config_path)))))


async def _own_hermes(config_path: Path | None) -> Profile:
    """Main's. A gateway that is down is not started, since it would outlive the trial."""
    config = read_config(Paths.of(config_path))
    profile, health = await profiles.settle(profiles.candidates(config, config.agents[0]))
    if not health.usable:
        raise HermesError(health.reason, health.fix)
    return profile


def _open_nothing(_: str) -> nullcontext[None]:
    return nullcontext()


def _exit(number: int, _: object) -> NoReturn:
    raise SystemExit(128 + number)


async def _until_signalled(work: Coroutine[None, None, None]) -> int:
    """The exit code. Only the first signal counts, so that a second cannot cut the tidying."""
    task = asyncio.create_task(work)
    heard: list[int] = []

    def end(number: int) -> None:
        if not heard:
            heard.append(number)
            task.cancel()

    for number in _ENDINGS:
        asyncio.get_running_loop().add_signal_handler(number, end, number)
    await asyncio.wait([task])
    if heard:
        if not task.cancelled():
            task.exception()  # A terminal that has closed fails whatever is still written to it.
        return 128 + heard[0]
    task.result()
    return 0
