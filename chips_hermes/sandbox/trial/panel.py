"""`try --panel`: gives the scratch bridge something to show, and serves the panel beside it."""

import asyncio
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass

from chips_hermes.sandbox.bridge import Bridge
from chips_hermes.sandbox.panel import start_panel
from chips_hermes.sandbox.trial import tour
from chips_hermes.sandbox.trial.scenes import SCENES
from chips_hermes.sandbox.trial.screen import Screen, Transcript
from chips_hermes.sandbox.trial.seat import Seat

_RUN = "!workflow run welcome"
_PLAYED = (
    "Write me a packing list",
    "Clear out the old drafts",
    "Serve this folder",
    "!workflow new welcome",
    _RUN,
)


@dataclass(frozen=True)
class Showing:
    """Where the panel is to listen, and what opens its address in the person's own browser."""

    port: int | None
    open_browser: Callable[[str], AbstractContextManager[None]]

    async def serve(
        self, bridge: Bridge, seat: Seat, screen: Screen, transcript: Transcript
    ) -> None:
        """Serve until cancelled. The address is printed once there is something to see."""
        address = await start_panel(bridge, self.port)
        await tour.play(seat, screen, transcript, [one for one in SCENES if one.line in _PLAYED])
        await _leave_a_run_at_its_gate(seat, screen, transcript)
        print(f"\n{address}", flush=True)  # A note would be wrapped.
        screen.note(
            "That address lets one browser in. What reaches the room is shown here.\n"
            "Press Ctrl-C to end the trial."
        )
        with self.open_browser(address):
            await asyncio.Future()


async def _leave_a_run_at_its_gate(seat: Seat, screen: Screen, transcript: Transcript) -> None:
    screen.note("\n== One more run, which waits for you in the panel")
    screen.row("you", _RUN)
    await seat.type(_RUN)
    await seat.room.until(lambda: seat.ask and not seat.room.live_runs, wanted="a gate")
    transcript.catch_up()
