"""What a seed stands for: the messages, and the faults between them."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TypeVar

from bench.chaos.calls import marking

T = TypeVar("T")


class Kind(StrEnum):
    PLAIN = "plain"
    SLOW = "slow"
    ALLOWED = "allowed"  # Behind a card, which gets a yes.
    DENIED = "denied"
    STOPPED = "stopped"


class Fault(StrEnum):
    KILL = "bridge killed"
    CUT_CHIPS = "Chips socket cut"
    HALF_OPEN = "Chips socket half-open"
    CHIPS_AWAY = "Chips away"
    LOSE_ACKS = "acks lost"
    CUT_HERMES = "Hermes connections cut"
    STALL_HERMES = "Hermes streams stalled"
    KILL_HERMES = "Hermes killed"
    STOP_HERMES = "Hermes restarted"
    FREEZE_TO_FAILURE = "Hermes frozen until its turns failed"
    FREEZE_PAST_HOOKS = "Hermes frozen for over 30 s"
    FREEZE_BRIEFLY = "Hermes frozen briefly"


FREEZES = (Fault.FREEZE_TO_FAILURE, Fault.FREEZE_PAST_HOOKS, Fault.FREEZE_BRIEFLY)
_KINDS = {Kind.PLAIN: 55, Kind.SLOW: 15, Kind.ALLOWED: 20, Kind.DENIED: 7, Kind.STOPPED: 3}
_CUTS = {
    Fault.CUT_CHIPS: 30,
    Fault.HALF_OPEN: 4,
    Fault.CHIPS_AWAY: 10,
    Fault.LOSE_ACKS: 16,
    Fault.CUT_HERMES: 30,
    Fault.STALL_HERMES: 10,
}


@dataclass(frozen=True)
class Errand:
    """A message. Its command adds its number to its room's file of marks."""

    number: int
    kind: Kind
    pause: float  # How long the person takes over a card or a Stop.
    work: str = "chat"

    @property
    def name(self) -> str:
        return f"Errand {self.number}."

    @property
    def guarded(self) -> bool:
        return self.kind in (Kind.ALLOWED, Kind.DENIED)

    def pick(self, options: Sequence[T]) -> T:
        """Choose for this errand, the same each time."""
        return random.Random(f"{self.pause} {len(options)}").choice(options)

    def command(self, marks: str) -> str:
        before = "rm -rf ./scratch; " if self.guarded else ""
        after = "; sleep 1" if self.kind in (Kind.SLOW, Kind.STOPPED) else ""
        return f"{before}{marking(self.number, marks)}{after}"

    def script(self, command: str, *, first: str = "", name: str = "") -> str:
        """Give words that make the model call `first`, run a command, and tell its result."""
        name = name or self.name
        return f"{name} {first}[[run {command}]] [[say {name} ]] [[result]]"


@dataclass(frozen=True)
class Blow:
    fault: Fault
    pause: float
    early: bool  # It does not wait for the bridge to have started.


def plan(
    seed: int,
    turns: int,
    kills: int,
    cuts: int,
    restarts: int,
    freezes: int = 0,
    works: Sequence[str] = ("chat",),
) -> list[Errand | Blow]:
    dice = random.Random(seed)
    kinds = dice.choices(list(_KINDS), list(_KINDS.values()), k=turns)
    faults = [
        *[Fault.KILL] * kills,
        *dice.choices(list(_CUTS), list(_CUTS.values()), k=cuts),
        *[(Fault.KILL_HERMES, Fault.STOP_HERMES)[each % 2] for each in range(restarts)],
        *[FREEZES[each % len(FREEZES)] for each in range(freezes)],
    ]
    steps: list[Errand | Blow] = [
        Errand(number, kind, dice.random(), works[number % len(works)])
        for number, kind in enumerate(kinds)
    ]
    for fault in faults:
        steps.insert(dice.randint(1, len(steps)), Blow(fault, dice.random(), dice.random() < 0.1))
    return steps
