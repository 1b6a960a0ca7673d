"""Passes a call of a feature's tool to the bridge, and gives the model its answer."""

import json
import uuid
from typing import Any

from . import runs
from .runs import Role, Run
from .tool import Fields, Refused, Tool

_NO_ANSWER = (
    "The bridge to Chips did not answer in time, so it is not known whether this was done. Check "
    "before you call it again."
)


def call(tool: Tool, arguments: Fields, **_: Any) -> str:
    try:
        answer = _ask(tool, arguments)
    except Refused as refusal:
        answer = {"ok": False, "error": str(refusal)}
    return json.dumps(answer, ensure_ascii=False)


def _ask(tool: Tool, arguments: Fields) -> Fields:
    run = runs.calling.get()
    if not isinstance(run, Run) or run.role is Role.UNBIDDEN:
        raise Refused("This tool works only in a Chips room whose bridge is on this machine.")
    if tool.name not in run.link.brief.get("tools", ()):
        raise Refused("This room's bridge has this tool switched off.")
    message = {
        "type": "tool",
        "call": uuid.uuid4().hex,
        "tool": tool.name,
        "arguments": arguments,
        "prepared": tool.prepare(arguments) if tool.prepare else {},
    }
    if not (answer := run.link.ask(message, tool.wait)):
        raise Refused(_NO_ANSWER)
    return answer
