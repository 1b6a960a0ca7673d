"""The thinking bubble. Its text is the one thing that may be dropped: only the newest is sent."""

from chips_hermes.chips.outgoing import RunStatus
from chips_hermes.chips.text import clean, is_pass, one_line
from chips_hermes.hermes.events import Words
from chips_hermes.turn.move import Move
from chips_hermes.turn.state import Turn

THINKING = "Thinking…"
_FIRST_AFTER = 0.1
_TWO_IN = 1.1  # Seconds. A little over one, since two that are sent apart may arrive together.


def show(move: Move, text: str, phase: str = "thinking") -> None:
    # Keys are struck before the cut, which could leave half of one.
    text = one_line(clean(text)[:2000])
    if text and not is_pass(text):
        move.turn.thought = (phase, text) if text != move.turn.last_thought else None


def begin(move: Move) -> None:
    """The first status waits a moment, so that asking Hermes for the run comes before it."""
    move.turn.thought_at = (move.now - _TWO_IN + _FIRST_AFTER, 0)


def on_words(move: Move, words: Words) -> None:
    if words.interim:
        show(move, words.text)
    else:
        move.turn.unproven = clean(words.text)[:2000]


def on_writing(move: Move, _: object) -> None:
    show(move, "Writing…")


def before_a_step(move: Move) -> None:
    show(move, move.turn.unproven)
    move.turn.unproven = ""


def due(turn: Turn) -> float | None:
    return turn.thought_at[0] + _TWO_IN if turn.thought else None


def proceed(move: Move) -> None:
    turn = move.turn
    # A clock that was set back must not silence the bubble.
    if turn.thought and not 0 <= move.now - turn.thought_at[0] < _TWO_IN:
        phase, turn.last_thought = turn.thought
        move.send(RunStatus, f"status:{move.number()}", phase=phase, verb_phrase=turn.last_thought)
        turn.thought, turn.thought_at = None, (turn.thought_at[1], move.now)
