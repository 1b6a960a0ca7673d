"""A person's doors to the processes: `!ps` in a room, and the control socket."""

import uuid
from typing import Annotated, Any

from pydantic import Field

from chips_hermes.bridge.control.server import Command, ControlServer, Result
from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.inbound.commands import Call, RoomCommand, RoomCommands
from chips_hermes.chips import text
from chips_hermes.errors import BridgeError
from chips_hermes.features.processes import actions, logs, wording
from chips_hermes.features.processes.process import Process
from chips_hermes.features.processes.registry import Registry, find
from chips_hermes.features.processes.starter import Starter

_VERBS = ("logs", "stop", "restart", "clear")


class ListProcesses(Command):
    name = "ps"


class OnProcess(Command):
    id: str  # ID, or AGENT/ID.


class ReadLog(OnProcess):
    name = "ps.logs"
    lines: Annotated[int, Field(ge=1, le=logs.MOST_LINES)] = 100


class Stop(OnProcess):
    name = "ps.stop"


class Restart(OnProcess):
    name = "ps.restart"


class Clear(OnProcess):
    name = "ps.clear"


class ProcessCommands:
    """The control socket reaches every process, and a room only its own."""

    def __init__(self, registry: Registry, starter: Starter, conversations: Conversations) -> None:
        self._registry, self._starter, self._conversations = registry, starter, conversations

    def add_to(self, control: ControlServer, commands: RoomCommands) -> None:
        control.add(ListProcesses, self._list)
        for kind in (ReadLog, Stop, Restart, Clear):
            control.add(kind, self._on_process)
        takes = f"[{'|'.join(_VERBS)} ID]"
        commands.add(RoomCommand("ps", self._in_room, "List or manage my processes.", takes))

    async def _list(self, *_: object) -> Result:
        return {"processes": await actions.listing(self._registry.all())}

    async def _on_process(self, command: OnProcess, _: str) -> Result:
        process = find(self._registry.all(), command.id)
        if isinstance(command, ReadLog):
            return {"id": process.order.id, "output": logs.tail(process, command.lines)}
        if isinstance(command, Stop):
            return await actions.stop(process)
        if isinstance(command, Clear):
            return actions.clear(process)
        process = await self._starter.restart(uuid.uuid4().hex, process)
        said = {"message": wording.restarted(process), "output": logs.tail(process, 20)}
        return wording.fields(process) | said

    async def _in_room(self, call: Call) -> str:
        here = self._registry.in_room(self._conversations[call.conversation].space)
        verb, name, *_ = [*call.words.split(maxsplit=1), "", ""]
        if (verb := verb.lower()) in ("", "list"):
            rows = await actions.listing(here)
            return "\n".join(map(_line, rows)) or "No process is tracked in this room."
        if verb not in _VERBS or not name:
            raise BridgeError(
                "I cannot read that.",
                "Send `!ps`, or `!ps logs ID`, `!ps stop ID`, `!ps restart ID` or `!ps clear ID`.",
            )
        try:
            return await self._act(call, verb, find(here, name.strip("` ")))
        except BridgeError as error:
            return str(error).replace("@", "＠")  # It may name an agent or a program.

    async def _act(self, call: Call, verb: str, process: Process) -> str:
        if verb == "logs":
            output = logs.tail(process, 40, 8000)
            return text.block(output) if output else "It has printed nothing."
        if verb == "restart":
            call.require_approver(process.order.asker)
            process = await self._starter.restart(call.id, process)
            return wording.restarted(process) if process.is_alive else wording.for_the_room(process)
        done = await actions.stop(process) if verb == "stop" else actions.clear(process)
        return str(done["message"]).replace("@", "＠")


def _line(row: dict[str, Any]) -> str:
    facts = [row["status"]]
    if row["exit_code"] is not None:
        facts.append(f"exit code {row['exit_code']}")
    if row["port"]:
        facts.append(f"port {row['port']}")
    facts.append(f"started {wording.age(row['age'])} ago")
    return f"- {text.file_name(row['name'])}: {', '.join(facts)}. {text.file_name(row['command'])}"
