"""What every setting is: a copy for Chips, a way to change it, and what it keeps."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, Protocol

from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips.text import in_brief
from chips_hermes.errors import BridgeError
from chips_hermes.features.settings.members import Members
from chips_hermes.store.table import Table

Json = dict[str, Any]
ORIGIN = "settings"  # Of the turns that a setting calls for.
NEEDS_PLUGIN = "This needs the plugin. On Hermes's machine, run: chips-hermes setup"
TRY_AGAIN = "Try again soon. If it lasts, run on the bridge's machine: chips-hermes doctor"


class Sender(Protocol):
    def mark(self, setting: "Setting", owners: Iterable[str]) -> None: ...

    async def put(self, setting: "Setting", owner: str, answer: Json) -> None: ...


class Setting(ABC):
    """An `owner` is the id of the agent, or of the harness, whose copy it is."""

    accepts: ClassVar[str]  # The word for it in the socket's hello.
    frames: ClassVar[tuple[str, ...]]
    route: ClassVar[str]
    id_field: ClassVar[str] = "change_id"
    of_agents: ClassVar[bool] = True
    of_harness: ClassVar[bool] = False

    def __init__(self, runtime: Runtime, members: Members, sender: Sender) -> None:
        self.db, self.clock, self.members = runtime.db, runtime.clock, members
        self._sender = sender
        self.by_agent: Table[Any] | None = None  # What it keeps of an agent, and forgets with it.

    @abstractmethod
    def copy(self, owner: str) -> Json | None:
        """Describe the setting as Chips shows it. None while there is nothing true to say."""

    @abstractmethod
    async def change(self, owner: str, frame: Json) -> None:
        """Apply a change from Chips. Raises BridgeError to refuse, in words for the person."""

    async def look(self) -> None:  # noqa: B027
        """Notice what has changed outside Chips. Called every few seconds, so it must be cheap."""

    def refusal(self, error: BridgeError) -> Json:
        return {"message": in_brief(str(error), 300)}

    def changed(self, owners: Iterable[str]) -> None:
        """Note that their copies may differ from those last sent."""
        self._sender.mark(self, owners)

    async def send_now(self, owner: str) -> None:
        """Make one try at sending a copy, and return once Chips has it."""
        await self._sender.put(self, owner, {})

    def forget_agents(self, *, but: Container[str]) -> None:
        if self.by_agent is not None:
            for agent in self.by_agent.keys():  # noqa: SIM118
                if agent not in but:
                    self.by_agent.remove(agent)


def editable(why_not: str) -> Json:
    if why_not:
        return {"editable": False, "why_read_only": in_brief(why_not, 120)}
    return {"editable": True}


def timestamp(at: float) -> str:
    written = datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")
    return written.replace("+00:00", "Z")


def stamp(path: Path) -> tuple[int, ...]:
    """Give a value that differs once the file has changed."""
    try:
        found = path.stat()
    except (OSError, ValueError):
        return ()
    return found.st_ino, found.st_ctime_ns, found.st_size
