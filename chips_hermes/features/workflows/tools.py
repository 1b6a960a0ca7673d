"""The model's tools, which give the same commands. Their answers teach the file's form."""

import json
from typing import Any

from chips_hermes.bridge.control.server import ControlServer
from chips_hermes.bridge.plugin_host.tools import Answer, ToolCall
from chips_hermes.chips.text import clip
from chips_hermes.errors import BridgeError
from chips_hermes.features.workflows import library
from chips_hermes.features.workflows.commands import MODEL, ToolArguments
from chips_hermes.features.workflows.values import as_text

_LONGEST_OUTPUT, _ALL_OUTPUTS = 8000, 40_000
_FORM = """\
A design is {name (a-z0-9_.-), title?, description?, budget_usd?, budget_tokens?, nodes}. A node is
{id, type, after: [parent ids]}, and by its type:
trigger (exactly one): trigger_mode manual|schedule; schedule (5 cron fields), timezone.
agent: prompt; profile, model, schema (JSON Schema of its answer), inputs [node or node.path], \
timeout (s), retries (0-3). It is a whole agent in a fresh session, given its parents' outputs.
condition: expression, as `out.NODE.path > 3` (== != > >= < <= contains startswith, is empty, \
is not empty). If false, what follows is skipped.
approval: question; context, options, timeout_minutes, redo {option: earlier agent}.
output: posts what comes before it in this room, or with send_to "platform[:chat]" to a channel.
Any step: when {parent: false or an answer}; join "any" to run if any parent ran.
{{ out.NODE }} in a prompt is that node's output, and the trigger's is the run's input. Steps \
that are ready run side by side."""
_STARTED = (
    "It goes on by itself, and shows its cards and outputs in this room. Do not wait for it or "
    "poll it: end your turn. Only a person can answer a gate."
)


class ToolDoor:
    """Answers the five tools."""

    def __init__(self, control: ControlServer) -> None:
        self._control = control

    async def handle(
        self, tool: str, call: ToolCall, given: ToolArguments, is_side: bool
    ) -> Answer:
        async def run(verb: str, **arguments: object) -> dict[str, Any]:
            arguments |= {"conversation": call.conversation, "cause": call.id}
            asker = MODEL + call.turn.asker
            return {"ok": True, **await self._control.run(f"workflow.{verb}", arguments, asker)}

        match tool.rpartition("_")[2]:
            case "save" | "validate" as verb:
                design = given.design if isinstance(given.design, str) else json.dumps(given.design)
                result = await run(verb, text=design, workflow=given.name, rename=True)
                return _with_advice(result) if result["valid"] else result | {"ok": False} | _form()
            case "load" if given.name:
                return await run("show", workflow=given.name) | {"form": _FORM}
            case "load":
                return {"ok": True, "workflows": (await run("list"))["workflows"]} | _form()
            case "run" if is_side:
                raise BridgeError("A workflow's step or a lane cannot start a workflow.")
            case "run" if given.retry:
                result = await run("retry", run=given.retry)
                return _in_brief(result) | {"note": _STARTED}
            case "run":
                result = await run("run", workflow=given.name, input=as_text(given.input))
                return _in_brief(result) | {"note": _STARTED}
        if given.run_id:
            return _in_brief(await run("status", run=given.run_id))
        return await run("runs", limit=10)


def _form() -> dict[str, Any]:
    return {"form": _FORM, "example": library.templates()["research-and-post"]}


def _with_advice(result: dict[str, Any]) -> dict[str, Any]:
    schedule = result.get("schedule")
    if schedule and (schedule["outdated"] or not schedule["on"]):
        command = f"!workflow schedule {result['name']} on"
        return result | {"note": f"Saving schedules nothing. Tell the person to send: {command}"}
    return result


def _in_brief(record: dict[str, Any]) -> dict[str, Any]:
    """Leave out of a run's record what would only fill the model's context."""
    longest = min(_LONGEST_OUTPUT, _ALL_OUTPUTS // max(len(record["outputs"]), 1))
    outputs = {
        name: output if len(as_text(output)) <= longest else clip(as_text(output), longest)
        for name, output in record["outputs"].items()
    }
    pending = [gate | {"context": clip(gate["context"], longest)} for gate in record["pending"]]
    steps = {name: step["status"] for name, step in record["steps"].items()}
    rest = {name: value for name, value in record.items() if name != "design"}
    return rest | {"outputs": outputs, "pending": pending, "steps": steps}
