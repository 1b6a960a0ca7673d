"""The model's tools, and what each turn tells it of them. An agent reaches only its own."""

import itertools
import os
import re
from functools import partial
from pathlib import Path
from typing import Any

import httpx

from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.plugin_host.tools import Answer, Arguments, ToolCall, Tools
from chips_hermes.errors import BridgeError
from chips_hermes.features.processes import actions, arguments, logs, ports, readiness, wording
from chips_hermes.features.processes.endings import ORIGIN
from chips_hermes.features.processes.process import Order, Process
from chips_hermes.features.processes.registry import Registry, find
from chips_hermes.features.processes.starter import PortInUse, Starter
from chips_hermes.hermes import plugin
from chips_hermes.turn.request import Request

_IN_THE_PLUGIN = "process_tools.py"
_LISTED = ("id", "status", "pid", "port", "age", "exit_code", "command", "cwd")
_MOST_OUTPUT = 16_000


class ProcessTools:
    """Answers each call that the plugin passes on. Hermes's guard and the dial come before that."""

    def __init__(
        self, registry: Registry, starter: Starter, directory: Directory, workplaces: Workplaces
    ) -> None:
        self._registry, self._starter = registry, starter
        self._directory, self._workplaces = directory, workplaces

    def add_to(self, tools: Tools) -> None:
        tools.add("process_start", arguments.Start, self._start)
        tools.add("process_stop", arguments.Named, self._stop)
        tools.add("process_list", Arguments, self._list)
        tools.add("process_logs", arguments.Logs, self._logs)
        tools.add("process_wait_ready", arguments.Wait, self._wait)
        tools.add("process_ping", Arguments, self._ping)

    def instructions(self, conversation: str) -> str:
        installed = plugin.installed(self._workplaces.connection_in(conversation).profile)
        is_offered = any((folder / _IN_THE_PLUGIN).is_file() for folder in installed)
        works = is_offered and not self._starter.obstacle(conversation)
        return wording.INSTRUCTIONS if works else ""

    async def briefing(self, conversation: str, _: Request) -> list[str]:
        if not (self._registry.root.exists() and (own := self._own(conversation))):
            return []
        await actions.listing(own)
        return [wording.running(own)]

    async def _start(self, call: ToolCall, given: arguments.Start) -> Answer:
        environment = call.prepared.get("environment")
        if not isinstance(environment, dict):
            raise BridgeError("The plugin did not check this command.", "Run: chips-hermes setup")
        self._starter.require_usable(call.conversation)
        order = self._order(call, given)
        try:
            process = await self._starter.start(call.id, order, environment, given.timeout)
        except PortInUse as busy:
            refusal = {"error": "port-in-use", "holder": busy.holder, "message": str(busy)}
            return {"ok": False, "id": order.id, "reclaimed": [], **refusal}
        return _outcome(process) | {"reclaimed": process.order.reclaimed}

    async def _stop(self, call: ToolCall, given: arguments.Named) -> Answer:
        return {"ok": True} | await actions.stop(find(self._own(call.conversation), given.id))

    async def _list(self, call: ToolCall, _: Arguments) -> Answer:
        self._starter.require_usable(call.conversation)
        found = await actions.listing(self._own(call.conversation))
        return {"ok": True, "processes": [{name: row[name] for name in _LISTED} for row in found]}

    async def _logs(self, call: ToolCall, given: arguments.Logs) -> Answer:
        process = find(self._own(call.conversation), given.id)
        output = logs.tail(process, given.lines, _MOST_OUTPUT)
        return {"ok": True, "id": process.order.id, "status": process.status, "output": output}

    async def _wait(self, call: ToolCall, given: arguments.Wait) -> Answer:
        self._starter.require_usable(call.conversation)
        if given.id:
            process = find(self._own(call.conversation), given.id)
            await readiness.wait(process, given.timeout)
            if process.order.serves or not (given.port and process.is_alive):
                return _outcome(process)
        if given.port is None:
            raise BridgeError("There is nothing to wait for.", "Give an id or a port.")
        if await readiness.until(partial(ports.accepts, given.port), given.timeout):
            return {"ok": True, "port": given.port}
        return {"ok": False, "port": given.port, "error": "port-timeout"}

    async def _ping(self, call: ToolCall, _: Arguments) -> Answer:
        self._starter.require_usable(call.conversation)
        return {"ok": True, "message": "The bridge is there."}

    def _own(self, conversation: str) -> list[Process]:
        agent = self._directory.agent_of(self._directory.conversations[conversation])
        return self._registry.of_agent(agent.id or agent.key)

    def _order(self, call: ToolCall, given: arguments.Start) -> Order:
        conversations = self._directory.conversations
        workplace = self._workplaces.context(call.conversation)
        agent = self._directory.agent_of(conversations[call.conversation])
        # A lane's or a step's conversation ends long before a server does.
        speaks_in = conversations[conversations.room_of(call.conversation)]
        home = workplace.connection.profile.home
        port = given.port or (httpx.URL(given.ready_url).port if given.ready_url else None)
        return Order(
            id=given.id or self._free_id(call.conversation, given.command, port),
            command=given.command,
            cwd=os.path.normpath(workplace.folder / os.path.expanduser(given.cwd)),  # noqa: PTH111
            port=port,
            ready_url=given.ready_url or None,
            ready_log=given.ready_log or None,
            agent_id=agent.id or agent.key,
            agent=agent.name,
            conversation=speaks_in.id,
            room=speaks_in.space,
            asker=call.turn.asker,
            gives_a_turn=call.turn.origin != ORIGIN,  # So that results cannot go on for ever.
            hermes_home=str(home) if home else None,
        )

    def _free_id(self, conversation: str, command: str, port: int | None) -> str:
        """Name a process after its program. It may take the id of the one whose port it takes."""
        program = next((word for word in command.split() if "=" not in word), "")
        plain = re.match(r"[A-Za-z0-9][A-Za-z0-9._-]{0,19}", Path(program).name)
        name = plain[0] if plain else "process"
        taken = {
            each.order.id
            for each in self._own(conversation)
            if not (port and each.order.port == port)
        }
        numbered = (f"{name}-{number}" for number in itertools.count(2))
        return next(id_ for id_ in itertools.chain([name], numbered) if id_ not in taken)


def _outcome(process: Process) -> dict[str, Any]:
    """Say what came of waiting for a process."""
    found = wording.fields(process)
    status, message = found["status"], f"It {wording.state(process)}."
    answer = {"ok": True} | {name: found[name] for name in ("id", "pid", "status", "port")}
    if status == "running":
        then = (
            "you get a turn with its result" if process.order.gives_a_turn else "the room is told"
        )
        return answer | {"message": f"{message} If it finishes, {then}, so do not wait for that."}
    answer["output"] = logs.tail(process, 30, _MOST_OUTPUT)
    if status == "starting":
        late = "It is not ready yet, and was left running."
        return answer | {"ok": False, "error": "port-timeout", "message": late}
    answer |= {"exit_code": found["exit_code"], "message": message}
    is_done = found["exit_code"] == 0 and not process.order.serves
    return answer if is_done else answer | {"ok": False, "error": "exited"}
