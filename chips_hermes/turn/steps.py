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
from chips_hermes.turn.state import Step
from chips_hermes.turn.transition import Transition

UNSEEN = "Its result was not seen."
SUBAGENT = "subagent"
_DELEGATE = "delegate_task"
_TITLES_KEPT = 10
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


def on_started(transition: Transition, event: ToolStarted) -> None:
    thinking.before_a_step(transition)
    transition.run.delegated |= event.tool == _DELEGATE
    if not transition.run.plugin_active:
        _open(transition, event.tool, event.preview, event.tool_call_id)


def on_call_started(transition: Transition, event: CallStarted) -> None:
    if transition.run.plugin_active:
        by = "Sub-agent · " if event.subagent else ""
        step = _open(transition, event.tool, event.preview, event.call, by)
        step.masked, step.command = event.masked, event.command


def on_call_ended(transition: Transition, event: CallEnded) -> Step | None:
    step = next((step for step in transition.run.steps if step.call == event.call), None)
    if step:
        error = step.denied or in_brief(event.error, 300)
        close(transition, step, error, _UNASKED if event.smart else "", event.seconds)
    return step


def on_completed(transition: Transition, event: ToolCompleted) -> Step:
    """Calls pair by id where there is one, and else first in, first out for each tool."""
    same = [step for step in transition.run.steps if step.tool == event.tool]
    exact = [step for step in same if event.tool_call_id in (step.call, None)]
    step = next(iter(exact + [step for step in same if step.call is None]), None)
    step = step or _open(transition, event.tool, "", None)
    said = in_brief(event.preview, 300)
    close(
        transition,
        step,
        error=(step.denied or said or "It failed.") if event.error else step.denied,
        summary=_UNASKED if _SMART in event.preview else "",
        seconds=event.duration,
    )
    return step


def on_subagent_started(transition: Transition, event: SubagentStarted) -> None:
    transition.run.delegated = False
    if event.child_session_id and not transition.run.plugin_active:
        transition.turn.unbilled[event.subagent_id] = event.child_session_id
    _open(transition, SUBAGENT, event.goal, event.subagent_id)


def on_subagent_done(transition: Transition, event: SubagentDone) -> None:
    found = (s for s in transition.run.steps if s.tool == SUBAGENT and s.call == event.subagent_id)
    step = next(found, None) or _open(transition, SUBAGENT, event.goal, event.subagent_id)
    failed = event.status not in ("completed", "ok", "success")
    error = (event.summary or f"It ended as {event.status}.") if failed else ""
    close(transition, step, error, "" if failed else event.summary, event.duration_seconds)
    transition.turn.unbilled.pop(event.subagent_id, None)
    costs.on_subagent(transition, step.id, event)


def close(
    transition: Transition,
    step: Step,
    error: str = "",
    summary: str = "",
    seconds: float | None = None,
) -> None:
    transition.run.steps.remove(step)
    _log(
        transition,
        step,
        "failed" if error else "done",
        error=error or None,
        summary=summary or None,
        duration_ms=None if seconds is None else int(min(seconds, 1e9) * 1000),
    )


def close_all(transition: Transition, error: str, summary: str) -> None:
    for step in list(transition.run.steps):
        if step.tool == SUBAGENT and not error:
            close(transition, step, summary="It goes on in the background.")
        else:
            close(transition, step, step.denied or error, "" if error else summary)


def _open(transition: Transition, tool: str, preview: str, call: str | None, by: str = "") -> Step:
    known = (found for start, found in _TOOLS.items() if tool.startswith(start))
    kind, verb = next(known, None) or ("other", tool.replace("_", " ").strip() or "Tool")
    detail = in_brief(preview, 300)
    title = clip(by + (f"{verb}: {detail}" if detail else verb), 300)
    step = Step(id=f"step-{transition.number()}", tool=tool, title=title, kind=kind, call=call)
    transition.run.steps.append(step)
    transition.turn.begun = [*transition.turn.begun, clip(title, 200)][-_TITLES_KEPT:]
    if tool not in transition.turn.tools:
        transition.turn.tools.append(tool)
    _log(transition, step, "started")
    return step


def _log(transition: Transition, step: Step, status: str, **more: object) -> None:
    tag = f"{step.id}:{'started' if status == 'started' else 'ended'}"
    shown = {"title": step.title, "tool": step.tool, "kind": step.kind}
    transition.send(StepLog, tag, step_id=step.id, status=status, **shown, **more)
