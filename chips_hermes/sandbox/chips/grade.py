"""What Chips's conformance kit would say of a harness."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .workspace import Workspace

REQUIRED_ROWS = ("Messages", "Runs", "Steps", "Approvals", "Cost", "Finished")
_ROWS = {
    "Messages": {"message.post"},
    "Runs": {"run.started"},
    "Steps": {"step.log"},
    "Approvals": {"approval.request"},
    "Cost": {"usage"},
    "Finished": {"run.completed", "run.failed"},
    "Questions": {"question.ask"},
    "Context": {"context.usage"},
    "Lanes": {"task"},
}


def rows(workspace: Workspace) -> dict[str, bool]:
    """Each row, and whether Chips has taken an event that lights it."""
    graded = {
        id_
        for id_, member in workspace.members.items()
        if member.harness and not member.harness.bystander
    }
    taken = {event["type"] for event in workspace.log if event["actor"]["id"] in graded}
    return {row: bool(types & taken) for row, types in _ROWS.items()}


def loose_ends(workspace: Workspace) -> Iterator[str]:
    """What is unfinished now. Nothing can be said on a stopped run, so its steps do not count."""
    for run in workspace.runs.values():
        if run.agent.harness.bystander:
            continue
        if run.ended_at is None:
            yield f"A run was left open: {run.goal!r:.80}."
        elif run.state != "cancelled":
            for step in run.steps:
                if step.status == "started":
                    yield f"A run ended with a step still started: {step.title or step.id!r:.80}."
        for card in run.cards:
            may_report = run.agent in run.room.members
            if card.decision in ("approved", "edited") and not card.outcome and may_report:
                yield f"A yes was never followed by approval.executed: {card!r}."
