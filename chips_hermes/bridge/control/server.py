"""The table of commands, and the socket on which the user's other processes call them."""

import logging
from collections.abc import Awaitable, Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError

from chips_hermes.base import redact
from chips_hermes.base.display import quoted
from chips_hermes.bridge.control.client import path_in
from chips_hermes.bridge.runtime.failures import OWN_FAULT
from chips_hermes.bridge.runtime.line_server import LineServer
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.errors import BridgeError

log = logging.getLogger(__name__)
Result = Mapping[str, object]

_CHECK_EVERY = 60.0
_UPGRADE = "If chips-hermes was upgraded, put the new release in service: chips-hermes keep"


class Command(BaseModel):
    """The arguments of a command or a query."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)
    name: ClassVar[str]


C = TypeVar("C", bound=Command)


class ControlServer:
    """Runs each command in one place, whichever door it came through."""

    def __init__(self, runtime: Runtime, state: Path) -> None:
        self._runtime = runtime
        self._commands: dict[
            str, tuple[type[Command], Callable[[Any, str], Awaitable[Result]]]
        ] = {}
        self.changes = 0
        self.socket = LineServer(path_in(state), runtime.background, self._answer)

    def add(self, kind: type[C], handle: Callable[[C, str], Awaitable[Result]]) -> None:
        """Name a command's handler, which is told who asks, and raises BridgeError to refuse."""
        self._commands[kind.name] = (kind, handle)

    def changed(self) -> None:
        """Have an open panel ask again, after a change that the state does not hold."""
        self.changes += 1

    async def start(self) -> None:
        """Listen. Rooms work without the socket, so failing to make it only costs a warning."""
        try:
            await self.socket.listen()
        except OSError as error:
            folder = self.socket.path.parent
            log.warning("No control socket in %s: %s. Remove that folder.", folder, error.strerror)
        else:
            self._runtime.background.keep_running("Keeping the control socket", self._keep)

    async def run(self, name: str, arguments: object, asker: str) -> Result:
        if name not in self._commands:
            raise BridgeError(f"The running bridge has no command {quoted(name)}.", _UPGRADE)
        kind, handle = self._commands[name]
        try:
            command = kind.model_validate(arguments)
        except ValidationError as error:
            field = ".".join(map(str, error.errors()[0]["loc"])) or "arguments"
            raise BridgeError(
                f"The command {name} cannot take {quoted(field)}.", _UPGRADE
            ) from None
        return await handle(command, asker)

    async def _keep(self) -> None:
        while True:
            await self._runtime.clock.sleep(_CHECK_EVERY)
            await self.socket.listen()

    async def _answer(self, request: dict[str, Any] | None) -> Result:
        with self._runtime.failures.attempt("A command on the control socket") as attempt:
            if request is None:
                raise BridgeError(
                    "The request cannot be read.", "Send one JSON object on one line."
                )
            name, asker = str(request.get("command")), str(request.get("asker", "cli"))
            return {"result": await self.run(name, request.get("arguments", {}), asker)}
        error = attempt.error or OWN_FAULT
        return {"error": {"cause": redact.strike(error.cause), "fix": redact.strike(error.fix)}}
