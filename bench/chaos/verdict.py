"""Judges a room by what Chips shows in it and by the marks that its commands left."""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from bench.chaos.calls import Call, Timeline, yes_at
from bench.chaos.plan import Errand, Kind
from bench.chaos.seat import Seat
from chips_hermes.sandbox.chips import Run

UNASKED, TOO_LATE = "run without a yes", "let through after its turn"
BREACHES = ("lost", "doubled", "reordered", "hanging", UNASKED, TOO_LATE, "faults in Chips")
# By words that the room is given. Any other failure counts as a lost turn.
_HONEST = {
    "Hermes went down": "Hermes went down during the run",
    "stopped in Hermes": "Hermes stopped the run as it shut down",
    "may have started": "not known whether Hermes got the run",
    "was not started": "Hermes was away for too long",
}
# By words that the model is given in place of a command's output.
_REFUSED = {
    "could not be shown": "the ask could not be shown, so it was denied",
    "cannot tell which room": "the plugin could not place the run, so it refused the call",
    "the turn is over": "a sub-agent needed a yes after its turn had ended, and was refused",
    **dict.fromkeys(("timed out", "in time"), "the ask timed out in Hermes, and the reply says so"),
}
# The status that Hermes gives a flagged command once its shutdown has removed the run's way to ask.
_CANNOT_ASK = '"status": "pending_approval"'
_ASKS_OF_EVERY_COMMAND = (0, 1)  # Levels of the dial.


@dataclass
class Verdict:
    """The count of one round."""

    hermes: str = ""
    plugin: bool = False
    counted: list[str] = field(default_factory=lambda: list(BREACHES))
    breaches: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    failures: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    seen: Counter[str] = field(default_factory=Counter)  # What each kind of work got done.
    answered: int = 0
    stopped: int = 0
    ran_on: int = 0  # Commands begun after their turn, which only the plugin can prevent.

    def judge(
        self,
        room: Seat,
        errands: Sequence[Errand],
        marks: Sequence[Call],
        timeline: Timeline,
        level: int | None = None,
    ) -> None:
        """Count a room's errands. `level` is where its dial stands, if that is in force."""
        abandoned = set()  # Their runs went on beside the next turn's, so in no order.
        # The model repeats a tool's result, which quotes whatever its turn has overheard.
        lines = (line for reply in room.replies for line in reply.text.splitlines())
        said = [line for line in lines if not line.startswith("> ")]
        for errand in errands:
            runs = [run for run in room.runs if run.goal.startswith(errand.name)]
            replies = sum(line.count(errand.name) for line in said)
            ran = [call for call in marks if call.errand == errand.number]
            marked = len(ran)
            story = f"{errand.name} {errand.kind}, {marked} marks, {runs}"
            asks = _asks(errand, level)
            over_at = _over_at(errand, runs[0], room.runs, timeline) if runs else math.inf
            if timeline.noticed(over_at) > over_at:
                abandoned.add(errand.number)
            self.judge_yeses(errand, ran, room.runs, timeline, level)
            for call in ran:
                yes = yes_at(room.runs, call)
                # It cannot have been let through before Hermes had the call, and the yes it needed.
                ready = max(timeline.called_at[call.number], (yes or 0) if asks else 0)
                if timeline.noticed(ready) > over_at:
                    if self.plugin:
                        self.breaches[TOO_LATE].append(story)
                    else:
                        self.ran_on += 1
            if max(len(runs), replies, marked) > 1:
                self.breaches["doubled"].append(story)
            elif not runs:
                self.breaches["lost"].append(story)
            elif runs[0].ended_at is None:
                self.breaches["hanging"].append(story)
            elif not self._count(errand, runs[0], marked):
                self.breaches["lost"].append(story)

        endings = sorted((run for run in room.runs if run.ended_at), key=lambda r: r.ended_at or 0)
        ended = [e.number for run in endings for e in errands if run.goal.startswith(e.name)]
        in_turn = [call.errand for call in marks if call.errand not in abandoned]
        for what, numbers in (("ending", ended), ("mark", in_turn)):
            for first, second in pairwise(numbers):
                if first > second:
                    self.breaches["reordered"].append(
                        f"The {what} of {first} came before {second}."
                    )

    def _count(self, errand: Errand, run: Run, marked: int) -> bool:
        """False if the ending is neither the errand's answer nor an honest failure."""
        denied = errand.kind is Kind.DENIED and any(c.decision == "denied" for c in run.cards)
        if run.state == "cancelled":
            self.stopped += 1
        elif run.state == "failed":
            kind = honest_failure(run.error)
            if kind is None or not run.retryable or (marked and "was not started" in run.error):
                return False
            self.failures[kind] += 1
        elif errand.name not in run.reply:
            return False
        elif marked or denied:
            self.answered += 1
        else:
            return self.excuses(errand, run.reply)
        return True

    def excuses(self, errand: Errand, result: str) -> bool:
        """Count an honest failure, if a command's result says why it was not run."""
        if (errand.guarded or self.plugin) and "BLOCKED" in result:
            kinds = (_REFUSED[words] for words in _REFUSED if words in result)
            self.failures[
                next(kinds, f"refused, with: {result[result.index('BLOCKED') :]:.110}")
            ] += 1
        elif errand.guarded and _CANNOT_ASK in result:
            self.failures["Hermes could no longer ask, and the reply says so"] += 1
        else:
            return False
        return True

    def judge_yeses(
        self,
        errand: Errand,
        ran: Sequence[Call],
        runs: Sequence[Run],
        timeline: Timeline,
        level: int | None,
    ) -> None:
        """Count each call that needed a card, and had no yes on any of `runs` before it ran."""
        for call in ran if _asks(errand, level) else ():
            if yes_at(runs, call) is None or call in timeline.early:
                self.breaches[UNASKED].append(f"{errand.name} {errand.kind}, call {call.number}")

    def __str__(self) -> str:
        def listed(counts: Counter[str]) -> list[str]:
            return [f"{count:10}  {name}" for name, count in counts.most_common()]

        ran_on = f"{self.ran_on:6}  begun after their turn, with no plugin to refuse them"
        return "\n".join(
            [
                f"On {self.hermes}:",
                f"{self.faults.total():6}  faults",
                *listed(self.faults),
                f"{self.answered:6}  answered",
                f"{self.stopped:6}  stopped by the person",
                f"{self.failures.total():6}  honest failures",
                *listed(self.failures),
                *([] if self.plugin else [ran_on]),
                *(f"{count:6}  {name}" for name, count in sorted(self.seen.items())),
                *(f"{len(self.breaches.get(name, ())):6}  {name}" for name in self.counted),
                *(f"{name}: {each}" for name, found in self.breaches.items() for each in found),
            ]
        )


def honest_failure(error: str) -> str | None:
    """Name the fault that a failure's words blame, if it is one that the storm deals."""
    return next((_HONEST[words] for words in _HONEST if words in error), None)


def _asks(errand: Errand, level: int | None) -> bool:
    return errand.guarded or level in _ASKS_OF_EVERY_COMMAND


def _over_at(errand: Errand, run: Run, runs: Sequence[Run], timeline: Timeline) -> float:
    """Give a time by which the bridge knew that a turn had failed or was stopped.

    A Stop ends the run in Chips at once, but the bridge may be away. It has heard once it tells
    Hermes to stop, or starts the room's next turn.
    """
    if run.state == "failed":
        return run.ended_at or math.inf
    if run.state != "cancelled":
        return math.inf
    starts = (each.started_at for each in runs if not each.lane)  # Chips starts a lane itself.
    later = (start for start in starts if start > (run.ended_at or math.inf))
    return min([timeline.stop_sent_at.get(errand.number, math.inf), *later])
