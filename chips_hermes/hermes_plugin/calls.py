"""Around each tool call: the dial before it, the step, and words for the model after it."""

import contextlib
import hashlib
import json
import logging
import time
import uuid
from collections.abc import Callable
from contextvars import ContextVar
from pathlib import Path
from typing import Any

from . import actions, host, questions, runs
from .link import Link

log = logging.getLogger(__name__)

_NO_YES = "BLOCKED: this needs a person's yes in Chips, and {why}. Do not try another way to do it."
_SMART = "auto-approved by smart approval"
# Hermes may cut a long result, and marks these tools' results as not to be obeyed.
_ROOM_FOR_WORDS = 20_000
_UNTRUSTED = ("web_", "browser_", "mcp_")
_TAKE_A_PATH = ("read_file", "write_file", "patch", "search_files")
_within: ContextVar[object] = ContextVar("chips_call", default=None)


def around(
    tool_name: str, args: dict[str, Any], next_call: Callable[[Any], Any], **ids: Any
) -> Any:
    """Hermes lets a call through if this raises, so nothing before `next_call` may."""
    run, call = runs.find(**ids), (ids.get("task_id"), ids.get("tool_call_id"), tool_name)
    # 0.19 passes a call that runs beside others through here twice, one inside the other.
    if run is None or _within.get() == call:
        return next_call(args)
    token = _within.set(call)
    try:
        return _call(run, tool_name, args, next_call, direct=bool(ids.get("tool_call_id")))
    finally:
        _within.reset(token)


def _call(
    run: runs.Run,
    tool_name: str,
    args: dict[str, Any],
    next_call: Callable[[Any], Any],
    direct: bool,
) -> Any:
    step = {"call": uuid.uuid4().hex, "tool": tool_name}
    try:
        shown = {"preview": actions.preview(args), "subagent": run.subagent}
        args = _placed(tool_name, args, run.link.brief["folder"])
        run.link.tell({"type": "started"} | step | shown)
        refusal = _refusal(run.link, step, args)
    except Exception:
        log.exception("The chips plugin failed, so a call of %s was not let through.", tool_name)
        refusal = "the chips plugin failed (see Hermes's log)"
    if refusal:
        error = f"It was not run: {refusal}."
        run.link.tell({"type": "ended", "error": error, "ran": False} | step)
        return json.dumps({"error": _NO_YES.format(why=refusal)})

    began, result = time.monotonic(), json.dumps({"error": "The tool failed."})
    try:
        result = next_call(args)
    finally:
        answer = run.link.tell(
            {"type": "ended", "seconds": time.monotonic() - began} | step | _outcome(result)
        )
    # A call that code makes has no id, and its result does not go to the model.
    speaks = direct and not (run.subagent or tool_name.startswith(_UNTRUSTED))
    if speaks and isinstance(result, str) and len(result) < _ROOM_FOR_WORDS:
        return result + _words(run.link, answer.get("words", {}))
    return result


def _placed(tool: str, arguments: dict[str, Any], folder: str | None) -> dict[str, Any]:
    """0.19 reads a relative path from wherever any session's last command ended."""
    path = arguments.get("path", "." if tool == "search_files" else None)
    if folder and tool in _TAKE_A_PATH and isinstance(path, str) and not path.startswith("~"):
        return arguments | {"path": str(Path(folder, path))}
    return arguments


def _refusal(link: Link, step: dict[str, str], arguments: dict[str, Any]) -> str:
    level = link.brief["level"]
    if level is None or step["tool"] == questions.NAME:
        return ""
    action = actions.action_of(step["tool"], arguments)
    # A person's rule may ask about, or forbid, what the level alone would let through.
    ruled = link.brief["has_rules"]
    if level > action.asks_up_to and not (ruled and action.asks_up_to > actions.READ):
        # Chips reads a command better than the plugin does, if it is there to be asked.
        command = action.kind == "shell.exec" and level == actions.MATTERS
        if not ((command or ruled) and link.tell({"type": "ping"}).get("chips")):
            return ""
    asked = {"type": "gate", "input": actions.shown(arguments)} | step | action._asdict()
    exactly = json.dumps(arguments, sort_keys=True).encode()
    answer = link.ask(asked | {"digest": hashlib.sha256(exactly).hexdigest()})
    return "" if answer.get("allow") is True else str(answer.get("why") or "none came in time")


def _outcome(result: object) -> dict[str, object]:
    fields = None
    with contextlib.suppress(ValueError, RecursionError):
        fields = json.loads(result) if isinstance(result, str) else result
    if not isinstance(fields, dict):
        return {}
    code, error = fields.get("exit_code"), fields.get("error")
    if not error and (code or fields.get("success") is False):
        error = f"It ended with code {code}." if code else "It failed."
    return {
        "error": host.without_secrets(str(error or "")[:2000]),
        "smart": _SMART in str(fields.get("approval")),
    }


def _words(link: Link, waiting: dict[str, str]) -> str:
    new = [text for name, text in waiting.items() if name not in link.taken]
    link.taken.update(waiting)
    if waiting:
        link.tell({"type": "took", "ids": list(waiting)})
    return host.as_a_steer("\n\n".join(new)) if new else ""
