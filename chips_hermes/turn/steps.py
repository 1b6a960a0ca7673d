"""Tool calls and sub-agents, as steps. No step is left `started`."""

import re

from chips_hermes.chips.outgoing import StepKind, StepLog
from chips_hermes.chips.text import clip, in_brief
from chips_hermes.hermes.events import (
    SubagentDone,
    SubagentStarted,
    ToolCompleted,
    ToolStarted,
)
from chips_hermes.hermes.plugin_events import CallEnded, CallStarted, Result
from chips_hermes.hermes_plugin import results
from chips_hermes.turn import costs, plan, thinking
from chips_hermes.turn.inputs import SessionRead
from chips_hermes.turn.request import CHAT
from chips_hermes.turn.state import Step
from chips_hermes.turn.transition import Transition

UNSEEN = "Its result was not seen."
SUBAGENT = "subagent"
_DELEGATE = "delegate_task"
_ALLOWED = "approval"
_TITLES_KEPT = 10
_SMART = "auto-approved by smart approval"
_UNREAD_KEPT = _TRAIL_KEPT = 100
# Their results are worth a reading of the session, as is that of a command that failed.
_WORTH_READING = ("write_file", "patch", *results.TODO_TOOLS)
_UNASKED = "Hermes's smart approval let this through unasked."
# By a tool's name, or the start of it.
_TOOLS: dict[str, tuple[StepKind, str]] = {
    "terminal": ("shell", "Run"),
    "process_start": ("shell", "Start"),
    "process_stop": ("shell", "Stop"),
    "process_list": ("shell", "List processes"),
    "process_logs": ("shell", "Read the log"),
    "process_wait_ready": ("shell", "Wait until ready"),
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
    "agent_": ("handoff", "Ask an agent"),
    "project_start": ("other", "Start the room's project"),
    "room_search": ("search", "Search this room"),
    "workflow_design_run": ("other", "Run a workflow"),
    "workflow_": ("other", "Workflow"),
    "todo": ("other", "Plan"),
    _DELEGATE: ("handoff", "Delegate"),
    SUBAGENT: ("handoff", "Sub-agent"),
    _ALLOWED: ("other", "Allow"),
}


def on_started(transition: Transition, event: ToolStarted) -> None:
    run = transition.run
    thinking.before_a_step(transition)
    run.delegated |= event.tool == _DELEGATE
    if not run.plugin_active:
        step = _open(transition, event.tool, event.preview, event.tool_call_id)
        step.place = run.calls.get(event.tool, 0)
        run.calls[event.tool] = step.place + 1


def on_call_started(transition: Transition, event: CallStarted) -> None:
    if transition.run.plugin_active:
        whose = {"by_subagent": event.subagent, "in_lane": event.in_lane}
        step = _open(transition, event.tool, event.preview, event.call, **whose)
        step.masked, step.command = event.masked, event.command


def on_call_ended(transition: Transition, event: CallEnded) -> Step | None:
    step = next((step for step in transition.run.steps if step.call == event.call), None)
    if step:
        _close_with(transition, step, event, event.seconds)
    return step


def on_completed(transition: Transition, event: ToolCompleted) -> Step:
    """Close a call's step. Calls pair by id where there is one, and else in order for each tool."""
    run = transition.run
    same = [step for step in run.steps if step.tool == event.tool]
    exact = [step for step in same if event.tool_call_id in (step.call, None)]
    step = next(iter(exact + [step for step in same if step.call is None]), None)
    step = step or _open(transition, event.tool, "", None)
    # The stream has at most the start of a result.
    found = Result.model_validate(results.read(event.tool, {}, event.preview, str))
    error = (found.error or event.preview or "It failed.") if event.error else ""
    told = {"error": error, "smart": _SMART in event.preview}
    _close_with(transition, step, found.model_copy(update=told), event.duration)
    failed_command = step.kind == "shell" and event.error and not step.denied
    is_unread = step.tool in results.TODO_TOOLS or not (found.summary or found.error)
    if is_unread and (failed_command or step.tool in _WORTH_READING):
        run.unread = [*run.unread, step][-_UNREAD_KEPT:]
    return step


def on_session_read(transition: Transition, read: SessionRead) -> None:
    """Add to the steps what the stream left out. Calls are matched only if all were seen."""
    run = transition.run
    for step in run.unread:
        same = [result for tool, result in read.calls if tool == step.tool]
        matched = run.watched and len(same) == run.calls.get(step.tool)
        if matched and step.place is not None and same[step.place].summary:
            _log_end(transition, step, "read", *_worded(step, same[step.place]))
    lists = [result.todos for _, result in read.calls if result.todos is not None]
    if lists and not run.plugin_active:
        plan.follow(transition, lists[-1])
    run.unread = []


def note_waiver(transition: Transition, step_id: str | None, asked: str, waiver: str) -> None:
    """Have a step say that it was allowed with no card. An ask that has no step gets one."""
    step = next((step for step in transition.run.steps if step.id == step_id), None)
    if step:
        step.waived = waiver
    else:
        close(transition, _open(transition, _ALLOWED, asked, None), summary=waiver)


def on_subagent_started(transition: Transition, event: SubagentStarted) -> None:
    transition.run.delegated = False
    if event.child_session_id and not (transition.run.plugin_active or event.in_lane):
        transition.turn.unbilled[event.subagent_id] = event.child_session_id
    _open(transition, SUBAGENT, event.goal, event.subagent_id)


def on_subagent_done(transition: Transition, event: SubagentDone) -> None:
    found = (s for s in transition.run.steps if s.tool == SUBAGENT and s.call == event.subagent_id)
    step = next(found, None) or _open(transition, SUBAGENT, event.goal, event.subagent_id)
    failed = event.status not in ("completed", "ok", "success")
    error = (event.summary or f"It ended as {event.status}.") if failed else ""
    close(transition, step, error, "" if failed else event.summary, event.duration_seconds)
    transition.turn.unbilled.pop(event.subagent_id, None)
    costs.on_subagent(transition, step.id, event, in_lane=event.in_lane)


def close(
    transition: Transition,
    step: Step,
    error: str = "",
    summary: str = "",
    seconds: float | None = None,
) -> None:
    transition.run.steps.remove(step)
    transition.run.thwarted |= bool(error and transition.run.halting_since)
    summary = " ".join(filter(None, [step.waived, summary]))
    _log_end(transition, step, "ended", error, summary, seconds)
    if transition.turn.origin != CHAT:
        said = line(step.title, error, summary)
        transition.turn.trail = [*transition.turn.trail, said][-_TRAIL_KEPT:]


def line(title: str, error: str, summary: str) -> str:
    """Sum an ended step up in one line, for an agent that had another do the work."""
    outcome = " ".join(filter(None, [f"failed: {error}" if error else "", summary]))
    return in_brief(f"{title} ({outcome})" if outcome else title, 300)


def close_all(transition: Transition, error: str, summary: str) -> None:
    for step in list(transition.run.steps):
        if step.tool == SUBAGENT and not error:
            close(transition, step, summary="It goes on in the background.")
        else:
            close(transition, step, step.denied or error, "" if error else summary)


def detail(transition: Transition, words: str) -> str:
    """Give words as one short line, with paths relative to the agent's folder."""
    folder = transition.terms.folder().rstrip("/") if "/" in words else ""
    if folder:
        inside = rf"(?<![\w./~-]){re.escape(folder)}(?:(/)(?=[^\s'\"])|/?(?![\w./-]))"
        words = re.sub(inside, lambda found: "" if found[1] else ".", words)
    return in_brief(words, 300)


def _close_with(transition: Transition, step: Step, result: Result, seconds: float | None) -> None:
    close(transition, step, *_worded(step, result), seconds)
    if result.todos is not None and not step.by_subagent and plan.follow(transition, result.todos):
        for other in transition.run.steps:  # A plan takes the place of the steps in progress.
            _log(transition, other, f"started:{transition.number()}", status="started")


def _worded(step: Step, result: Result) -> tuple[str, str]:
    """Give a step's error and its summary."""
    summary = " ".join(filter(None, [_UNASKED if result.smart else "", result.summary]))
    return step.denied or in_brief(result.error, 300), in_brief(summary, 400)


def _open(
    transition: Transition,
    tool: str,
    preview: str,
    call: str | None,
    by_subagent: bool = False,
    in_lane: bool = False,
) -> Step:
    known = (found for start, found in _TOOLS.items() if tool.startswith(start))
    kind, verb = next(known, None) or ("other", tool.replace("_", " ").strip() or "Tool")
    if by_subagent:
        verb += " (sub-agent)"
    title = clip(" · ".join(filter(None, [verb, detail(transition, preview)])), 300)
    step = Step(id=f"step-{transition.number()}", tool=tool, title=title, kind=kind, call=call)
    step.by_subagent, step.in_lane = by_subagent, in_lane
    transition.run.steps.append(step)
    transition.turn.begun = [*transition.turn.begun, clip(title, 200)][-_TITLES_KEPT:]
    if tool not in transition.turn.tools:
        transition.turn.tools.append(tool)
    _log(transition, step, "started", status="started")
    return step


def _log_end(
    transition: Transition,
    step: Step,
    tag: str,
    error: str,
    summary: str,
    seconds: float | None = None,
) -> None:
    _log(
        transition,
        step,
        tag,
        status="failed" if error else "done",
        error=error or None,
        summary=summary or None,
        duration_ms=None if seconds is None else int(min(seconds, 1e9) * 1000),
    )


def _log(transition: Transition, step: Step, tag: str, **more: object) -> None:
    shown = {"title": step.title, "tool": step.tool, "kind": step.kind}
    if not step.in_lane:
        transition.send(StepLog, f"{step.id}:{tag}", step_id=step.id, **shown, **more)
