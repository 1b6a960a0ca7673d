"""What the model is told when its run was stopped for a Pause, and the turn goes on."""

from chips_hermes.hermes.events import Ended
from chips_hermes.turn.prompt import quoted
from chips_hermes.turn.state import Run, Turn

_RESUMED = (
    "A person paused your work on the last request, and has now resumed it. Whatever its record "
    "says, that request still stands: go on from where you stopped, and end with your whole "
    "answer. Do not repeat a step that ended. One that the pause cut short or refused may have "
    "run in part, so check before you run it again."
)


def cut_short(run: Run, ended: Ended) -> bool:
    """Say whether a Pause kept a run from its answer. One that was refused a call only gave up."""
    stopped = ended.status == "cancelled" or (ended.status == "completed" and run.thwarted)
    return run.paused and stopped and not run.halted_for


def carry_on(turn: Turn) -> str:
    if not turn.begun:
        return _RESUMED
    return f"{_RESUMED} Your newest steps were:\n" + quoted("\n".join(turn.begun))


def is_carry_on(words: str) -> bool:
    return words.startswith(_RESUMED)
