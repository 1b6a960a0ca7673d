"""One move of a turn: the turn as it becomes, its events for Chips, and its effects."""

from dataclasses import dataclass, field

from chips_hermes.chips.outgoing import AFTER_THE_END, Outgoing
from chips_hermes.turn.effects import Effect
from chips_hermes.turn.state import Turn


@dataclass
class Move:
    turn: Turn
    now: float
    events: list[Outgoing] = field(default_factory=list)
    effects: list[Effect] = field(default_factory=list)

    def send(self, kind: type[Outgoing], tag: str, /, **fields: object) -> None:
        """`tag` names the event within its turn, so that making it twice sends it once."""
        known = {"idempotency_key": f"{self.turn.id}:{tag}", "run_id": self.turn.id}
        event = kind.model_validate(known | fields)
        if not self.turn.stopped or event.type in AFTER_THE_END:
            self.events.append(event)

    def do(self, effect: Effect) -> None:
        self.effects.append(effect)

    def number(self) -> int:
        self.turn.count += 1
        return self.turn.count
