"""Hermes's to-do list, as the run's plan."""

from collections.abc import Sequence

from chips_hermes.chips import ids
from chips_hermes.chips.outgoing import LONGEST_PLAN, Planned, RunPlan, StepLog
from chips_hermes.chips.text import in_brief
from chips_hermes.hermes.plugin_events import Todo
from chips_hermes.turn.transition import Transition

_DROPPED = "It was dropped from the plan."


def follow(transition: Transition, todos: Sequence[Todo]) -> bool:
    """Bring the plan up to date with the list. True if a new plan was sent.

    An item stays planned until it is over, since a step that is started must be ended.
    """
    known = transition.turn.plan
    items = {_id(todo): todo for todo in todos if todo.content.strip()}
    left = [
        step
        for step, todo in items.items()
        if not known.get(step) and (todo.status != "cancelled" or step in known)
    ][:LONGEST_PLAN]
    is_new = bool(left) and left != [step for step, ended in known.items() if not ended]
    if is_new:
        planned = [Planned(step_id=step, title=_title(items[step])) for step in left]
        transition.send(RunPlan, f"plan:{transition.number()}", plan=planned)
        over = [step for step, ended in known.items() if ended]
        known = transition.turn.plan = dict.fromkeys(over, True) | dict.fromkeys(left, False)
    for step in left:
        if items[step].status in ("completed", "cancelled"):
            known[step] = True
            _end(transition, step, items[step])
    return is_new


def _end(transition: Transition, step: str, todo: Todo) -> None:
    transition.send(
        StepLog,
        f"{step}:ended",
        step_id=step,
        status="done",
        title=_title(todo),
        tool="todo",
        kind="other",
        summary=_DROPPED if todo.status == "cancelled" else None,
    )


def _id(todo: Todo) -> str:
    """Name an item by its words too, since a model numbers each new list from 1."""
    return ids.derive("plan", todo.id, todo.content)


def _title(todo: Todo) -> str:
    return in_brief(todo.content, 300) or "To do"
