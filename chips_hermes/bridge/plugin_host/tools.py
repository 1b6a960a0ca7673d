"""The table of tools that features give the model, through the plugin."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from chips_hermes.base.redact import strike
from chips_hermes.bridge.runtime.failures import OWN_FAULT, FailurePolicy
from chips_hermes.errors import BridgeError
from chips_hermes.turn.state import Turn

Answer = Mapping[str, object]


class Arguments(BaseModel):
    """A tool's arguments, as a model gives them. A null stands for one that is left out."""

    model_config = ConfigDict(frozen=True, defer_build=True, allow_inf_nan=False)


class Relayed(BaseModel):
    """A call, as the plugin sends it."""

    model_config = ConfigDict(frozen=True, defer_build=True)
    call: str
    tool: str
    arguments: dict[str, Any]
    prepared: dict[str, Any] = Field(default_factory=dict)


@dataclass(frozen=True)
class ToolCall:
    """Who calls a tool. After a restart of the bridge the same call comes again, with its `id`."""

    id: str
    conversation: str
    turn: Turn
    prepared: Mapping[str, Any]  # From the tool's `prepare` in the plugin.


A = TypeVar("A", bound=Arguments)
_Handler = Callable[[ToolCall, Any], Awaitable[Answer]]


class Tools:
    """Checks a call's arguments and runs its handler. The plugin has each tool's description."""

    def __init__(self, failures: FailurePolicy) -> None:
        self._failures = failures
        self._tools: dict[str, tuple[type[Arguments], _Handler]] = {}

    def add(
        self, name: str, kind: type[A], handle: Callable[[ToolCall, A], Awaitable[Answer]]
    ) -> None:
        """Name a tool's handler. It raises BridgeError to refuse, and is cancelled with its run."""
        self._tools[name] = (kind, handle)

    def names(self) -> list[str]:
        return sorted(self._tools)

    async def run(self, conversation: str, turn: Turn, relayed: Relayed) -> Answer:
        call = ToolCall(relayed.call, conversation, turn, relayed.prepared)
        with self._failures.attempt(f"A call of {relayed.tool}") as attempt:
            try:
                return await self._run(call, relayed)
            except BridgeError as refusal:  # The model's to mend, so not for the log.
                return refused(str(refusal))
        return refused(str(attempt.error or OWN_FAULT))

    async def _run(self, call: ToolCall, relayed: Relayed) -> Answer:
        if relayed.tool not in self._tools:
            return refused("This room's bridge has this tool switched off.")
        kind, handle = self._tools[relayed.tool]
        given = {name: value for name, value in relayed.arguments.items() if value is not None}
        try:
            arguments = kind.model_validate(given)
        except ValidationError as error:
            first = error.errors()[0]
            field = ".".join(map(str, first["loc"])) or "arguments"
            return refused(f"{field}: {first['msg'].removeprefix('Value error, ')}")
        return await handle(call, arguments)


def refused(why: str) -> Answer:
    return {"ok": False, "error": strike(why)}
