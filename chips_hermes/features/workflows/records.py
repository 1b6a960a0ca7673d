"""A run's record, as every door gives it."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from chips_hermes.features.workflows import engine, wording
from chips_hermes.features.workflows.design import Design
from chips_hermes.features.workflows.state import Run, Step


def summary(run: Run, room: str) -> dict[str, Any]:
    return {
        "run_id": run.id,
        "name": run.name,
        "status": run.status,
        "room": room,
        "started_at": _time(run.started_at),
        "ended_at": _time(run.ended_at),
        "cost_usd": run.usd,
        "tokens": run.tokens,
        "error": run.error.model_dump(exclude_none=True) if run.error else None,
        "ending": run.ending or None,
    }


def progress(run: Run, room: str, design: Design, steps: Mapping[str, Step]) -> dict[str, Any]:
    """Give what changes as a run goes on, without the outputs and the design."""
    pending = [
        {
            "node_id": name,
            "question": gate.question,
            "context": wording.at_issue(steps, steps[name], gate),
            "options": engine.answers_of(node, steps[name]),
            "deadline": _time(gate.deadline),
            "escalated": gate.escalated,
        }
        for name, node in design.nodes.items()
        if (gate := steps[name].gate)
    ]
    each = {name: _of_a_step(node.type, steps[name]) for name, node in design.nodes.items()}
    return summary(run, room) | {"pending": pending, "steps": each}


def whole(run: Run, room: str, design: Design, steps: Mapping[str, Step]) -> dict[str, Any]:
    own = {name: steps[name] for name in design.nodes}
    outputs = {name: step.output for name, step in own.items() if step.status == "done"}
    return progress(run, room, design, steps) | {
        "outputs": outputs,
        "skipped": [name for name, step in own.items() if step.status == "skipped"],
        "answers": {
            name: answer
            for name, answer in outputs.items()
            if design.nodes[name].type == "approval"
        },
        "deliveries": [
            {"node_id": name} | delivery.model_dump(include={"target", "ok", "detail"})
            for name, step in own.items()
            for delivery in step.deliveries
        ],
        "attempts": {name: step.attempts for name, step in own.items() if step.attempts},
        "design": design.document,
    }


def _of_a_step(kind: str, step: Step) -> dict[str, Any]:
    return {
        "type": kind,
        "status": step.status,
        "started_at": _time(step.started_at),
        "ended_at": _time(step.ended_at),
        "cost_usd": step.usd,
        "tokens": step.tokens,
        "files": [file.source for file in step.files],
        "answered_by": step.answered_by or None,
    }


def _time(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")
