"""Starts the three parties in a scratch folder, and ends them however the trial ends."""

import asyncio
import os
import sys
import tempfile
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import NoReturn

from chips_hermes.base.display import shown
from chips_hermes.base.paths import TRIAL_PREFIX
from chips_hermes.bridge.control import client as control
from chips_hermes.errors import BridgeError
from chips_hermes.hermes.profile import Profile
from chips_hermes.sandbox.bridge import Bridge
from chips_hermes.sandbox.chips import ALL_BUT_THE_DIAL, Chips, Limits
from chips_hermes.sandbox.hermes import ScratchHermes
from chips_hermes.sandbox.model import ScriptedModel
from chips_hermes.sandbox.trial import keyboard, tour, tracked
from chips_hermes.sandbox.trial.panel import Showing
from chips_hermes.sandbox.trial.scenes import SCENES, improvise
from chips_hermes.sandbox.trial.screen import Screen, Transcript
from chips_hermes.sandbox.trial.seat import Seat
from chips_hermes.sandbox.waiting import PATIENCE, until

_TIME_FOR_A_CARD = 600
_TIME_TO_STOP = 10


def at_a_terminal() -> bool:
    return all(stream and stream.isatty() for stream in (sys.stdin, sys.stdout))


async def perform(mine: Profile | None, panel: Showing | None = None) -> None:
    """Run a trial on `mine`, or else on a scratch Hermes with the scripted model."""
    screen = Screen()
    async with AsyncExitStack() as stack:
        scratch = Path(stack.enter_context(_scratch_folder())).resolve()
        chips = await stack.enter_async_context(Chips(Limits(wait=PATIENCE)))
        if mine:
            files = Path.home() / "chips-hermes" / "try"
            bridge = _bridge_to_mine(mine, scratch, files, screen)
        else:
            files = scratch
            bridge = await _bridge_to_scratch(stack, scratch, screen)
        stack.enter_context(tracked.stopped_afterwards(bridge.paths.state))
        stack.enter_context(bridge)  # It ends first, so that it can start no more.
        if mine:
            stack.push_async_callback(_stop_turns, chips, bridge)
        try:
            # Without the dial, only what Hermes finds dangerous raises a card.
            await bridge.start(chips.link(ALL_BUT_THE_DIAL))
            await chips.home.next_reply()
            screen.note("")
            await _attend(chips, bridge, screen, files / "received", panel, scripted=not mine)
        except TimeoutError as error:
            raise BridgeError(
                str(error).partition(" Instead:")[0], "Try again when this machine is less busy."
            ) from None


def _scratch_folder() -> tempfile.TemporaryDirectory[str]:
    try:
        return tempfile.TemporaryDirectory(prefix=TRIAL_PREFIX, ignore_cleanup_errors=True)
    except OSError as error:
        raise BridgeError(
            f"Could not make a scratch folder: {error.strerror}.", "Name a writable one in TMPDIR."
        ) from None


async def _bridge_to_scratch(stack: AsyncExitStack, scratch: Path, screen: Screen) -> Bridge:
    screen.note(
        "This is the real bridge and a real Hermes, with a stand-in for Chips.\n"
        "The model is scripted: it plays set scenes, and understands nothing.\n"
        "It all runs in a scratch folder, which is removed at the end.\n\nStarting Hermes..."
    )
    model = stack.enter_context(ScriptedModel(improvise, record=False))
    hermes = ScratchHermes(scratch / "hermes", model, {"approvals": {"timeout": _TIME_FOR_A_CARD}})
    hermes.install_plugin()
    await stack.enter_async_context(hermes)
    screen.note("Starting the bridge...")
    config = {"folder": str(hermes.work)}
    # Or the person's own `hermes` would be found on PATH.
    return Bridge(scratch / "bridge", hermes.home, config, {"HERMES_BIN": str(hermes.executable)})


def _bridge_to_mine(mine: Profile, scratch: Path, files: Path, screen: Screen) -> Bridge:
    """Its HOME is scratch, so it can see no Chips key, state or service of the user's."""
    screen.note(
        f"This is the real bridge and your own Hermes at {mine.url}, with a stand-in for Chips.\n"
        "Its commands and its model's costs are real.\n"
        f"Files are kept in {shown(files)}.\n\nStarting the bridge..."
    )
    config = {
        "url": mine.gateway,
        "folders": str(files / "agents"),
        "agents": [{"name": "Hermes", "profile": mine.name, "url": mine.url, "keyEnv": "TRY_KEY"}],
    }
    network = {
        name: value
        for name, value in os.environ.items()
        if name.upper().endswith("_PROXY") or name.startswith("SSL_CERT_")
    }
    env = network | {"TRY_KEY": mine.key}
    bridge = Bridge(scratch / "bridge", mine.gateway_home or scratch / "no-hermes", config, env)
    # So that a path which the model writes with ~ means the same to the bridge.
    (bridge.home / files.parent.name).symlink_to(files.parent)
    return bridge


async def _attend(
    chips: Chips,
    bridge: Bridge,
    screen: Screen,
    received: Path,
    panel: Showing | None,
    *,
    scripted: bool,
) -> None:
    seat, transcript = Seat(chips, screen), Transcript(screen, chips, received)
    transcript.catch_up()
    try:
        async with asyncio.TaskGroup() as group:
            drawing = group.create_task(_draw(bridge, transcript))
            if panel:
                await panel.serve(bridge, seat, screen, transcript)
            elif at_a_terminal():
                await keyboard.converse(seat, screen, SCENES if scripted else [])
            else:
                await tour.play(seat, screen, transcript)
                screen.note("\nThat was the tour. Run this in a terminal to type for yourself.")
            drawing.cancel()
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


async def _draw(bridge: Bridge, transcript: Transcript) -> NoReturn:
    while True:
        transcript.catch_up()
        bridge.check_running()
        await asyncio.sleep(0.05)


def stop_every_run(chips: Chips) -> None:
    for room in chips.rooms:
        while room.live_runs:  # A Stop may end others too: the lanes that its run leads.
            next(iter(room.live_runs)).stop()


async def _stop_turns(chips: Chips, bridge: Bridge) -> None:
    """The user's Hermes outlives the trial, and must not be left working for nobody."""

    def stopped() -> bool:
        stop_every_run(chips)
        left = control.call(bridge.paths.state, "status")
        return not (left["turns"] or left["queued"])

    if any(harness.connected for harness in chips.harnesses):
        with suppress(TimeoutError, BridgeError):
            await until(stopped, "the turns to stop", _TIME_TO_STOP)
