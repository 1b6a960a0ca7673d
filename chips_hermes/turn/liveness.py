"""Says again what a quiet turn is doing. After ten quiet minutes, Chips counts it as idle."""

from chips_hermes.chips.outgoing import RunStatus
from chips_hermes.turn.state import Turn
from chips_hermes.turn.transition import Transition

EVERY = 180.0


def due(turn: Turn) -> float | None:
    return turn.status[2] + EVERY if turn.status else None


def proceed(transition: Transition) -> None:
    turn, now = transition.turn, transition.now
    for event in transition.events:
        if isinstance(event, RunStatus):
            turn.status = (event.phase, event.verb_phrase, now)
    if turn.status and not 0 <= now - turn.status[2] < EVERY:
        phase, words, _ = turn.status
        turn.status = (phase, words, now)
        transition.send(RunStatus, f"status:{transition.number()}", phase=phase, verb_phrase=words)
