"""The next runs API's line of runs for each session, and its controls of a run."""

import asyncio
import itertools

from chips_hermes.sandbox.hermes22.agent import Agent
from chips_hermes.sandbox.hermes22.next_run import NextRun
from chips_hermes.sandbox.hermes22.replies import Json, Refusal
from chips_hermes.sandbox.hermes22.run import ENDINGS
from chips_hermes.sandbox.hermes22.state import State

_generations = itertools.count(1)


def admit(state: State, run: NextRun) -> None:
    state.lines.setdefault((run.profile, run.session_id), []).append(run)
    _move_up(state, run)


def recover(state: State) -> None:
    """Go on, as a gateway starts, with the runs that had not begun."""
    for run in [run for line in state.lines.values() for run in line if run.state == "queued"]:
        run.postponed = False
        state.live.add(run)
        _move_up(state, run)


def respond(run: NextRun, kind: str, body: Json) -> Json:
    field = "choice" if kind == "approval" else "answer"
    if body.keys() != {"request_id", "execution_generation", field}:
        raise _refusal("invalid_params")
    if run.ended or not _is_its_generation(run, body):
        raise _refusal("stale_generation")
    name, given = body["request_id"], body[field]
    prompt = next((each for each in run.open_prompts() if each["prompt_id"] == name), None)
    if prompt is None or prompt["kind"] != kind:
        raise _refusal("approval_not_pending")
    if not isinstance(given, str) or (kind == "approval" and given not in prompt["choices"]):
        raise _refusal("invalid_params")
    waiter = run.asks.pop(name)
    status = "already_resolved" if waiter.done() else "resolved"
    if not waiter.done():
        waiter.set_result(given)
    run.open_prompts()
    return {"run_id": run.id, "status": status, "prompt_id": name}


def stop(state: State, run: NextRun) -> Json:
    if run.state == "unknown":
        raise _refusal("unknown_execution")
    if run.task is None and not run.ended:
        run.end("cancelled", completed=False, partial=False, interrupted=True)
        state.live.discard(run)
        _move_up(state, run)
    if run.ended:
        return run.shown()
    if run.task and run.state == "running":
        run.task.cancel()
    run.set("stopping")
    return {"run_id": run.id, "status": "stopping", "admission_id": run.admission_id}


def resolve(state: State, run: NextRun, body: Json) -> Json:
    if body.keys() != {"admission_id", "execution_generation"}:
        raise _refusal("invalid_params")
    if body["admission_id"] != run.admission_id:
        raise _refusal("not_found")
    if not (_is_its_generation(run, body) and (run.state == "unknown" or run.resolved)):
        raise _refusal("stale_generation")
    run.resolved = True
    run.set("cancelled")
    _move_up(state, run)
    return {"run_id": run.id, "status": "terminal", "outcome": "interrupted"} | body


def _move_up(state: State, changed: NextRun) -> None:
    """Begin the first run of the session's line. One that is `unknown` holds up the rest."""
    line = state.lines[changed.profile, changed.session_id]
    line[:] = [run for run in line if run.state not in ENDINGS]
    if line and (head := line[0]).generation is None and head in state.live and not head.postponed:
        head.generation = next(_generations)
        head.task = asyncio.create_task(Agent(state, head).play())
        head.task.add_done_callback(lambda _: _move_up(state, head))


def _is_its_generation(run: NextRun, body: Json) -> bool:
    given = body["execution_generation"]
    return type(given) is int and given == run.generation


def _refusal(reason: str) -> Refusal:
    return Refusal(400 if reason == "invalid_params" else 409, reason, reason)
