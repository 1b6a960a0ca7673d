"""Around each tool call: the guard before it, the step, and words for the model after it."""

import contextlib
import json
import logging
import time
import uuid
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from . import guard, host, results, runs, showing
from .link import Link
from .runs import Outside, Role, Run

log = logging.getLogger(__name__)

# Hermes may cut a long result, and marks these tools' results as not to be obeyed.
_ROOM_FOR_WORDS = 20_000
_UNTRUSTED = ("web_", "browser_", "mcp_")
_TAKE_A_PATH = ("read_file", "write_file", "patch", "search_files")
_STOPPED = guard.Refusal("its lane was stopped", "a person has stopped this task. End it now.")
_within: ContextVar[object] = ContextVar("chips_call", default=None)

Call = Callable[[Any], Any]


def around(tool_name: str, args: dict[str, Any], next_call: Call, **ids: Any) -> Any:
    """Make a call, or refuse it. Hermes lets it through if this raises before `next_call`."""
    names = {name: str(ids.get(name) or "") for name in ("turn_id", "task_id", "session_id")}
    place, call = runs.find(**names), (names["task_id"], ids.get("tool_call_id"), tool_name)
    # 0.19 passes a call that runs beside others through here twice, one inside the other.
    if ids.get("tool_call_id") and _within.get() == call:
        return next_call(args)
    if place is Outside.UNPLACED:
        return guard.UNPLACED.result
    within, calling = _within.set(call), runs.calling.set(place)
    try:
        if isinstance(place, Outside):
            return next_call(args)
        with host.in_run(place.key):
            return _call(place, tool_name, args, next_call, direct=bool(ids.get("tool_call_id")))
    finally:
        _within.reset(within)
        runs.calling.reset(calling)


def _call(run: Run, tool_name: str, args: dict[str, Any], next_call: Call, direct: bool) -> Any:
    step = {"call": uuid.uuid4().hex, "tool": tool_name, "agent": run.agent}
    is_step = run.role is not Role.UNBIDDEN
    try:
        shown = showing.step(tool_name, args) | {"subagent": run.role is Role.SUBAGENT}
        args = _placed(tool_name, args, run.link.brief["folder"])
        heard = run.link.tell({"type": "started"} | step | shown) if is_step else {}
        refusal = _STOPPED if heard.get("stopped") else guard.judge(run, step, args)
    except Exception:
        log.exception("The chips plugin failed, so a call of %s was not let through.", tool_name)
        refusal = guard.FAULT
    if not is_step:
        return refusal.result if refusal else next_call(args)
    if refusal:
        error = f"It was not run: {refusal.why}."
        run.link.tell({"type": "ended", "error": error, "ran": False} | step)
        return refusal.result

    began, result = time.monotonic(), json.dumps({"error": "The tool failed."})
    try:
        with host.attended() if tool_name == "execute_code" else contextlib.nullcontext():
            result = next_call(args)
    finally:
        ended = {"type": "ended", "seconds": time.monotonic() - began}
        outcome = results.read(tool_name, args, result, host.without_secrets)
        answer = run.link.tell(ended | step | outcome)
    # A call that code makes has no id, and its result does not go to the model.
    speaks = direct and run.role is Role.MAIN and not tool_name.startswith(_UNTRUSTED)
    if speaks and isinstance(result, str) and len(result) < _ROOM_FOR_WORDS:
        return result + _words(run.link, answer.get("words", {}))
    return result


def _placed(tool: str, arguments: dict[str, Any], folder: str | None) -> dict[str, Any]:
    """0.19 reads a relative path from wherever any session's last command ended."""
    path = arguments.get("path", "." if tool == "search_files" else None)
    if folder and tool in _TAKE_A_PATH and isinstance(path, str) and not path.startswith("~"):
        return arguments | {"path": str(Path(folder, path))}
    return arguments


def _words(link: Link, waiting: dict[str, str]) -> str:
    new = [text for name, text in waiting.items() if name not in link.taken]
    link.taken.update(waiting)
    if waiting:
        link.tell({"type": "took", "ids": list(waiting)})
    return host.as_a_steer("\n\n".join(new)) if new else ""
