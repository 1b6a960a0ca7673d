"""Tool calls and sub-agents, as steps. No step is left `started`."""

from chips_hermes.chips.outgoing import StepKind, StepLog
from chips_hermes.chips.text import clip, in_brief
from chips_hermes.hermes.events import (
    SubagentDone,
    SubagentStarted,
    ToolCompleted,
    ToolStarted,
)
from chips_hermes.hermes.plugin_events import CallEnded, CallStarted
from chips_hermes.turn import costs, thinking
from chips_hermes.turn.move import Move
from chips_hermes.turn.state import Step

UNSEEN = "Its result was not seen."
SUBAGENT = "subagent"
_DELEGATE = "delegate_task"
_SMART = "auto-approved by smart approval"
_UNASKED = "Hermes's smart approval let this through unasked."
# By a tool's name, or the start of it.
_TOOLS: dict[str, tuple[StepKind, str]] = {
    "terminal": ("shell", "Run"),
    "process": ("shell", "Process"),
    "execute_code": ("shell", "Run code"),
    "read_file": ("file", "Read"),
    "write_file": ("edit", "Write"),
    "patch": ("edit", "Edit"),
    "search_files": ("search", "Search files"),
    "session_search": ("memory", "Search past sessions"),
    "web_search": ("search", "Search the web"),
    "web_extract": ("web", "Read the page"),
    "browser_": ("web", "Browse"),
    "vision_": ("image", "Look at a picture"),
    "image_": ("image", "Make a picture"),
    "memory": ("memory", "Memory"),
    "skill": ("memory", "Skill"),
    "send_message": ("mail", "Send a message"),
    "cronjob": ("other", "Schedule"),
    "chips_ask": ("other", "Ask"),
    "todo": ("other", "Plan"),
    _DELEGATE: ("handoff", "Delegate"),
    SUBAGENT: ("handoff", "Sub-agent"),
}


def on_started(move: Move, event: ToolStarted) -> None:
    thinking.before_a_step(move)
    move.turn.delegated |= event.tool == _DELEGATE
    if not move.turn.plugged:
        _open(move, event.tool, event.preview, event.tool_call_id)


def on_call_started(move: Move, event: CallStarted) -> None:
    if move.turn.plugged:
        _open(move, event.tool, event.preview, event.call, "Sub-agent · " * event.subagent)


def on_call_ended(move: Move, event: CallEnded) -> Step | None:
    step = next((step for step in move.turn.steps if step.call == event.call), None)
    if step:
        error = step.denied or in_brief(event.error, 300)
        close(move, step, error, _UNASKED * event.smart, event.seconds)
    return step


def on_completed(move: Move, event: ToolCompleted) -> Step:
    """Calls pair by id where there is one, and else first in, first out for each tool."""
    same = [step for step in move.turn.steps if step.tool == event.tool]
    exact = [step for step in same if event.tool_call_id in (step.call, None)]
    step = next(iter(exact + [step for step in same if step.call is None]), None)
    step = step or _open(move, event.tool, "", None)
    said = in_brief(event.preview, 300)
    close(
        move,
        step,
        error=(step.denied or said or "It failed.") if event.error else step.denied,
        summary=_UNASKED * (_SMART in event.preview),
        seconds=event.duration,
    )
    return step


def on_subagent_started(move: Move, event: SubagentStarted) -> None:
    move.turn.delegated = False
    if event.child_session_id and not move.turn.plugged:
        move.turn.unbilled[event.subagent_id] = event.child_session_id
    _open(move, SUBAGENT, event.goal, event.subagent_id)


def on_subagent_done(move: Move, event: SubagentDone) -> None:
    found = (s for s in move.turn.steps if s.tool == SUBAGENT and s.call == event.subagent_id)
    step = next(found, None) or _open(move, SUBAGENT, event.goal, event.subagent_id)
    failed = event.status not in ("completed", "ok", "success")
    error = (event.summary or f"It ended as {event.status}.") if failed else ""
    close(move, step, error, "" if failed else event.summary, event.duration_seconds)
    move.turn.unbilled.pop(event.subagent_id, None)
    costs.on_subagent(move, step.id, event)


def close(
    move: Move, step: Step, error: str = "", summary: str = "", seconds: float | None = None
) -> None:
    move.turn.steps.remove(step)
    _log(
        move,
        step,
        "failed" if error else "done",
        error=error or None,
        summary=summary or None,
        duration_ms=None if seconds is None else int(min(seconds, 1e9) * 1000),
    )


def close_all(move: Move, error: str, summary: str) -> None:
    for step in list(move.turn.steps):
        if step.tool == SUBAGENT and not error:
            close(move, step, summary="It goes on in the background.")
        else:
            close(move, step, step.denied or error, "" if error else summary)


def _open(move: Move, tool: str, preview: str, call: str | None, by: str = "") -> Step:
    known = (found for start, found in _TOOLS.items() if tool.startswith(start))
    kind, verb = next(known, None) or ("other", tool.replace("_", " ").strip() or "Tool")
    detail = in_brief(preview, 300)
    title = clip(by + (f"{verb}: {detail}" if detail else verb), 300)
    step = Step(id=f"step-{move.number()}", tool=tool, title=title, kind=kind, call=call)
    move.turn.steps.append(step)
    if tool not in move.turn.tools:
        move.turn.tools.append(tool)
    _log(move, step, "started")
    return step


def _log(move: Move, step: Step, status: str, **more: object) -> None:
    tag = f"{step.id}:{'started' if status == 'started' else 'ended'}"
    shown = {"title": step.title, "tool": step.tool, "kind": step.kind}
    move.send(StepLog, tag, step_id=step.id, status=status, **shown, **more)
