"""What came of a tool call, in a few words. With no plugin, the bridge reads it so too."""

import contextlib
import json
from collections.abc import Callable
from itertools import pairwise
from typing import Any

TODO_TOOLS = ("todo", "todo_list")
_SMART = "auto-approved by smart approval"
_LOOKED_AT = 4000
_MOST_TODOS = 200

Fields = dict[str, Any]


def read(tool: str, arguments: object, result: object, redact: Callable[[str], str]) -> Fields:
    """Give a call's `error`, its `summary`, and for the to-do tool the list. Never raises."""
    fields = fields_of(result)
    code, error = fields.get("exit_code"), fields.get("error")
    if not error and (code or fields.get("success") is False):
        error = f"It ended with code {code}." if code else "It failed."
    found: Fields = {
        "error": redact(str(error or "")[:_LOOKED_AT]),
        "smart": _SMART in str(fields.get("approval")),
    }
    with contextlib.suppress(KeyError, TypeError, AttributeError):  # Another release's shape.
        if error:
            found["summary"] = _last_line(redact(fields["output"][-_LOOKED_AT:]))
        elif tool in TODO_TOOLS:
            found["todos"] = [_todo(item, redact) for item in fields["todos"][:_MOST_TODOS]]
            done = sum(item["status"] == "completed" for item in fields["todos"])
            found["summary"] = f"{done} of {len(fields['todos'])} done"
        else:
            found["summary"] = _summary(tool, fields_of(arguments), fields)
    return found


def _summary(tool: str, arguments: Fields, fields: Fields) -> str:
    if tool in ("terminal", "execute_code"):
        if fields.get("pid"):
            return "It goes on in the background."
        lines = len(fields["output"].splitlines())
        return f"{_count(lines, 'line')} of output" if lines else "No output"
    if tool == "write_file":
        if "content" in arguments:
            return f"Wrote {_count(len(arguments['content'].splitlines()), 'line')}"
        return f"Wrote {_count(fields['bytes_written'], 'byte')}"
    if tool == "patch":
        return _size_of(fields["diff"])
    if tool == "read_file":
        return _count(fields["total_lines"], "line")
    if tool == "search_files":
        return f"{fields['total_count']} found"
    if tool == "web_search":
        return _count(len(fields["data"]["web"]), "result")
    return ""


def _size_of(diff: str) -> str:
    lines = diff.splitlines()
    headers = sum(
        line.startswith("--- ") and following.startswith("+++ ")
        for line, following in pairwise(lines)
    )
    added, removed = (sum(line.startswith(sign) for line in lines) - headers for sign in "+-")
    return f"+{added} -{removed} lines"


def _todo(item: Fields, redact: Callable[[str], str]) -> Fields:
    content = redact(str(item["content"])[:_LOOKED_AT])
    return {"id": str(item["id"]), "content": content, "status": item["status"]}


def fields_of(given: object) -> Fields:
    """Read a JSON object, after which Hermes may have put words of its own."""
    if isinstance(given, str):
        with contextlib.suppress(ValueError, RecursionError):
            given, _ = json.JSONDecoder().raw_decode(given.lstrip())
    return given if isinstance(given, dict) else {}


def _last_line(output: str) -> str:
    return next((line.strip() for line in reversed(output.splitlines()) if line.strip()), "")


def _count(number: int, thing: str) -> str:
    return f"1 {thing}" if number == 1 else f"{number} {thing}s"
