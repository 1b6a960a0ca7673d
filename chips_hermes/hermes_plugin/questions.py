"""The `chips_ask` tool."""

import json
import uuid
from typing import Any

from . import runs


def ask(arguments: dict[str, Any], **_: Any) -> str:
    run = runs.calling.get()
    if not isinstance(run, runs.Run):
        return json.dumps({"error": "This is not a Chips room. Ask in your reply instead."})
    asked = {name: arguments.get(name) for name in ("question", "options")}
    answer = run.link.ask({"type": "question", "call": uuid.uuid4().hex} | asked)
    return json.dumps(answer or {"timed_out": True}, ensure_ascii=False)
