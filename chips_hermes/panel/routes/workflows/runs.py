"""Starts runs, shows how they go, and answers, cancels and retries them."""

import json
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel

from chips_hermes.chips.text import in_brief
from chips_hermes.features.workflows import engine
from chips_hermes.features.workflows.state import Status, StepStatus
from chips_hermes.features.workflows.values import as_text
from chips_hermes.panel.context import ThePanel
from chips_hermes.panel.routes.workflows.asking import ask

router = APIRouter()
_EXCERPT = 160

FailureKind = Literal[
    "rate limited",
    "timed out",
    "auth failed",
    "unknown model",
    "connection problem",
    "invalid output",
    "over budget",
]


class WorkflowStart(BaseModel):
    workflow: str
    version: str  # Of the design that the person has seen.
    input: str = ""
    room: str | None = None


class WorkflowFailure(BaseModel):
    node_id: str
    msg: str
    kind: FailureKind | None = None


class WorkflowRunSummary(BaseModel):
    run_id: str
    name: str
    status: Status
    room: str
    started_at: str
    ended_at: str | None
    cost_usd: float
    tokens: int
    error: WorkflowFailure | None
    ending: str | None


class WorkflowDelivery(BaseModel):
    target: str
    ok: bool | None
    detail: str


class WorkflowStep(BaseModel):
    id: str
    status: StepStatus
    started_at: str | None
    ended_at: str | None
    cost_usd: float
    tokens: int
    files: list[str]
    attempts: int
    excerpt: str
    deliveries: list[WorkflowDelivery]


class WorkflowGate(BaseModel):
    node_id: str
    question: str
    context: str
    options: list[str]
    deadline: str | None


class WorkflowRun(WorkflowRunSummary):
    document: str  # The copy of the design that it runs.
    steps: list[WorkflowStep]
    pending: list[WorkflowGate]


class WorkflowOutput(BaseModel):
    text: str
    is_json: bool


class WorkflowAnswer(BaseModel):
    gate: str
    answer: str
    words: str = ""


class WorkflowRetry(BaseModel):
    node: str | None = None


@router.get("/runs")
async def list_runs(
    panel: ThePanel,
    workflow: str | None = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 50,
) -> list[WorkflowRunSummary]:
    found = await ask(panel, "runs", workflow=workflow, limit=limit)
    return [WorkflowRunSummary(**run) for run in found["runs"]]


@router.post("/runs")
async def start_run(given: WorkflowStart, panel: ThePanel) -> WorkflowRunSummary:
    return WorkflowRunSummary(**await ask(panel, "run", **given.model_dump()))


@router.get("/runs/{run}")
async def read_run(run: str, panel: ThePanel) -> WorkflowRun:
    record = await ask(panel, "status", run=run)
    steps = [_step(record, name) for name in record["steps"]]
    return WorkflowRun(**record | {"steps": steps, "document": json.dumps(record["design"])})


@router.get("/runs/{run}/output")
async def read_step_output(run: str, step: str, panel: ThePanel) -> WorkflowOutput:
    return _output(await ask(panel, "status", run=run), step)


@router.post("/runs/{run}/answer", status_code=204)
async def answer_gate(run: str, given: WorkflowAnswer, panel: ThePanel) -> None:
    await ask(panel, "approve", run=run, **given.model_dump())


@router.post("/runs/{run}/cancel", status_code=204)
async def cancel_run(run: str, panel: ThePanel) -> None:
    await ask(panel, "cancel", run=run)


@router.post("/runs/{run}/retry", status_code=204)
async def retry_run(run: str, given: WorkflowRetry, panel: ThePanel) -> None:
    await ask(panel, "retry", run=run, node=given.node)


def _step(record: dict[str, Any], name: str) -> WorkflowStep:
    return WorkflowStep(
        id=name,
        attempts=record["attempts"].get(name, 0),
        excerpt=in_brief(_output(record, name).text, _EXCERPT),
        deliveries=[sent for sent in record["deliveries"] if sent["node_id"] == name],
        **record["steps"][name],
    )


def _output(record: dict[str, Any], name: str) -> WorkflowOutput:
    value = record["outputs"].get(name)
    if value is not None and record["steps"][name]["type"] == "output":
        return WorkflowOutput(text=engine.text_of(value), is_json=False)
    return WorkflowOutput(text=as_text(value), is_json=isinstance(value, dict | list))
