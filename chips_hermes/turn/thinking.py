"""The thinking bubble. Its text is the one thing that may be dropped: only the newest is sent."""

from chips_hermes.chips.outgoing import RunStatus
from chips_hermes.chips.text import clean, one_line
from chips_hermes.hermes.events import Words
from chips_hermes.hermes.markers import without_markers
from chips_hermes.turn.state import Turn
from chips_hermes.turn.transition import Transition

THINKING = "Thinking…"
_TWO_IN = 1.1  # Seconds. A little over one, since two that are sent apart may arrive together.


def show(transition: Transition, text: str, phase: str = "thinking") -> None:
    # Keys are struck before the cut, which could leave half of one.
    text = one_line(without_markers(clean(text)[:2000]))
    if text:
        transition.run.thought = (phase, text) if text != transition.turn.last_thought else None


def on_words(transition: Transition, words: Words) -> None:
    if words.interim:
        show(transition, words.text)
    else:
        transition.run.unproven = clean(words.text)[:2000]


def on_writing(transition: Transition, _: object) -> None:
    show(transition, "Writing…")


def before_a_step(transition: Transition) -> None:
    show(transition, transition.run.unproven)
    transition.run.unproven = ""


def due(turn: Turn) -> float | None:
    return turn.thought_at[0] + _TWO_IN if turn.run.thought else None


def proceed(transition: Transition) -> None:
    turn = transition.turn
    # A clock that was set back must not silence the bubble.
    if turn.run.thought and not 0 <= transition.now - turn.thought_at[0] < _TWO_IN:
        phase, turn.last_thought = turn.run.thought
        transition.send(
            RunStatus, f"status:{transition.number()}", phase=phase, verb_phrase=turn.last_thought
        )
        turn.run.thought, turn.thought_at = None, (turn.thought_at[1], transition.now)
