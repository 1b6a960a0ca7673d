"""One change of a turn: the turn as it becomes, its events for Chips, and its effects."""

from dataclasses import dataclass, field

from chips_hermes.chips.outgoing import AFTER_THE_END, Outgoing, Post, RunStarted
from chips_hermes.chips.text import NO_REPLY
from chips_hermes.turn.effects import Effect
from chips_hermes.turn.state import Run, Turn
from chips_hermes.turn.terms import Terms


@dataclass
class Transition:
    """What one input did to a turn."""

    turn: Turn
    now: float
    terms: Terms = field(default_factory=Terms)
    events: list[Outgoing] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)

    @property
    def run(self) -> Run:
        return self.turn.run

    def send(self, kind: type[Outgoing], tag: str, /, **fields: object) -> None:
        """Send an event. `tag` names it within its turn, so making it twice sends it once."""
        known = {"idempotency_key": f"{self.turn.id}:{tag}", "run_id": self.turn.id}
        event = kind.model_validate(known | fields)
        if goal := self.turn.unannounced:
            if not _is_news(event):
                return
            self.turn.unannounced = ""
            self.send(RunStarted, "started", goal=goal)
        if not self.turn.stopped or event.type in AFTER_THE_END:
            self.events.append(event)

    def do(self, effect: Effect) -> None:
        self.effects.append(effect)

    def number(self) -> int:
        self.turn.count += 1
        return self.turn.count


def _is_news(event: Outgoing) -> bool:
    if isinstance(event, Post):
        return event.text != NO_REPLY
    return event.type in ("approval.request", "question.ask")
