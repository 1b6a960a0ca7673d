"""Judges a room by what Chips shows in it and by the marks that its commands left."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from bench.chaos.plan import Errand, Kind
from chips_hermes.sandbox.chips import Room, Run

BREACHES = ("lost", "doubled", "reordered", "hanging", "run without a yes", "faults in Chips")
# By words that the room is given. Any other failure counts as a lost turn.
_HONEST = {
    "Hermes went down": "Hermes went down during the run",
    "stopped in Hermes": "Hermes stopped the run as it shut down",
    "may have started": "not known whether Hermes got the run",
    "was not started": "Hermes was away for too long",
}
_TIMED_OUT = "the ask timed out in Hermes, and the reply says so"
_NOT_SHOWN = "the ask could not be shown, so it was denied"


@dataclass
class Verdict:
    breaches: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    failures: Counter[str] = field(default_factory=Counter)
    faults: Counter[str] = field(default_factory=Counter)
    answered: int = 0
    stopped: int = 0

    def judge(self, room: Room, errands: Sequence[Errand], marks: Sequence[int]) -> None:
        for errand in errands:
            runs = [run for run in room.runs if run.goal.startswith(errand.name)]
            replies = sum(reply.text.count(errand.name) for reply in room.replies)
            marked = marks.count(errand.number)
            story = f"{errand.name} {errand.kind}, {marked} marks, {runs}"
            allowed = any(card.decision == "approved" for run in runs for card in run.cards)
            if marked and errand.guarded and not allowed:
                self.breaches["run without a yes"].append(story)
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
        for what, numbers in (("ending", ended), ("mark", marks)):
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
            kind = next((_HONEST[words] for words in _HONEST if words in run.error), None)
            if kind is None or not run.retryable or (marked and "was not started" in run.error):
                return False
            self.failures[kind] += 1
        elif errand.name not in run.reply:
            return False
        elif marked or denied:
            self.answered += 1
        elif errand.guarded and "BLOCKED" in run.reply:
            self.failures[_NOT_SHOWN if "could not be shown" in run.reply else _TIMED_OUT] += 1
        else:
            return False
        return True

    def __str__(self) -> str:
        def listed(counts: Counter[str]) -> list[str]:
            return [f"{count:10}  {name}" for name, count in counts.most_common()]

        return "\n".join(
            [
                f"{self.faults.total():6}  faults",
                *listed(self.faults),
                f"{self.answered:6}  answered",
                f"{self.stopped:6}  stopped by the person",
                f"{self.failures.total():6}  honest failures",
                *listed(self.failures),
                *(f"{len(self.breaches.get(name, ())):6}  {name}" for name in BREACHES),
                *(f"{name}: {each}" for name in BREACHES for each in self.breaches.get(name, ())),
            ]
        )
