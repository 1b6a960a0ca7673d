"""People pause turns, and then resume or stop them."""

import math
import shlex
import time
from collections.abc import Sequence
from dataclasses import dataclass

from bench.chaos import calls
from bench.chaos.plan import Errand, Kind
from bench.chaos.seat import Seat
from bench.chaos.verdict import Verdict
from bench.chaos.work import Work
from chips_hermes.sandbox.chips import Run
from chips_hermes.sandbox.model import Request

WENT_ON = "went on while paused"


@dataclass
class Pause:
    """When Resume was pressed on a turn, and when the model heard so. Times are monotonic."""

    resumed_at: float = math.inf
    carried_on_at: float = math.inf


class Pauses(Work):
    """Pauses each errand once. A model that is told to go on checks before it marks again."""

    title = "Pause"
    levels = (2, 2, 1)
    breaches = (WENT_ON,)

    async def open(self) -> None:
        await super().open()
        self._pauses: dict[int, Pause] = {}
        self.scene.model.improvisers.append(self._carry_on)

    def send(self, seat: Seat, errand: Errand) -> None:
        seat.say(errand.script(seat.command(errand), first="[[run sleep 1]] "))

    def expects(self, card: object) -> bool:
        return True

    def on_started(self, errand: Errand, run: Run) -> None:
        def pause() -> None:
            if run.pausable and run.chips_state == "running":
                run.pause()
                self._pauses[errand.number] = Pause()
                self.later(
                    errand.pick([0, 0.3, 2, 5]), run.stop if errand.kind is Kind.STOPPED else resume
                )
            elif not run.ended_at:
                self.later(0.1, pause)

        def resume() -> None:
            run.resume()
            self._pauses[errand.number].resumed_at = time.monotonic()

        self.later(3 * errand.pause, pause)

    async def judge(self) -> None:
        await super().judge()
        for number, pause in self._pauses.items():
            seat, errand = self.given[number]
            ran = [call for call in calls.marked_in(seat.marks) if call.errand == number]
            judge_pause(self.verdict, errand, pause, ran, self.scene.timeline)

    def _carry_on(self, request: Request) -> str:
        """Take up the newest request that the model is shown, so one that was dropped is lost."""
        name = calls.script_in(request.text) if "has now resumed it" in request.message else None
        number = int(name.split()[1].rstrip(".")) if name else -1
        if number not in self._pauses:
            return ""
        (seat, errand), pause = self.given[number], self._pauses[number]
        pause.carried_on_at = min(pause.carried_on_at, request.at)
        is_marked = f"grep -qs '^{number} ' {shlex.quote(str(seat.marks))}"
        return errand.script(f"{is_marked} || {{ {seat.command(errand)}; }}")


def judge_pause(
    verdict: Verdict,
    errand: Errand,
    pause: Pause,
    ran: Sequence[calls.Call],
    timeline: calls.Timeline,
) -> None:
    """Count a turn that began anything between the bridge's holding it and Resume."""
    held_at = timeline.stop_sent_at.get(errand.number, math.inf)
    is_busy = any(held_at < timeline.called_at[call.number] < pause.resumed_at for call in ran)
    if is_busy or pause.carried_on_at < pause.resumed_at:
        verdict.breaches[WENT_ON].append(f"{errand.name} {errand.kind}, {pause}")
    elif pause.carried_on_at < math.inf:
        verdict.seen["turns held by Pause, and carried on"] += 1
