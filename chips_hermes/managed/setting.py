"""What every setting is: a copy for Chips, a way to change it, and what it keeps."""

from abc import ABC, abstractmethod
from collections.abc import Container, Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, ClassVar, Protocol

from chips_hermes.chips.text import in_brief
from chips_hermes.errors import BridgeError
from chips_hermes.managed.host import Host, Line

Json = dict[str, Any]
NEEDS_PLUGIN = "This needs the plugin. On Hermes's machine, run: chips-hermes setup"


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

    def __init__(self, host: Host, sender: Sender) -> None:
        self.host = host
        self._sender = sender
        self.kept: Json = host.store.facts.get(f"setting:{self.accepts}") or {}

    @abstractmethod
    def copy(self, owner: str) -> Json | None:
        """None while there is nothing true to say."""

    @abstractmethod
    async def change(self, owner: str, frame: Json) -> None:
        """Raises BridgeError to refuse, in words for the person."""

    @abstractmethod
    async def look(self) -> None:
        """Notice what has changed outside Chips. Called every few seconds, so it must be cheap."""

    def refusal(self, error: BridgeError) -> Json:
        return {"message": in_brief(str(error), 300)}

    def changed(self, owners: Iterable[str]) -> None:
        """Their copies may differ from those last sent."""
        self._sender.mark(self, owners)

    async def send_now(self, owner: str) -> None:
        """Returns once Chips has the copy. One try."""
        await self._sender.put(self, owner, {})

    def on_line(self, line: Line) -> list[str]:
        return [each.id for each in self.host.members.values() if each.line is line]

    def is_busy(self, room: str) -> bool:
        return self.host.store.queue.first(room) is not None

    def keep(self, key: str, value: object) -> None:
        """Across restarts. None forgets it. What is kept under an agent's id goes with it."""
        if self.kept.get(key) != value:
            self.kept[key] = value
            if value is None:
                del self.kept[key]
            self.host.store.facts.set(f"setting:{self.accepts}", self.kept or None)

    def forget_agents(self, *, but: Container[str]) -> None:
        for key in [key for key in self.kept if key.startswith("agt_") and key not in but]:
            self.keep(key, None)


def editable(why_not: str) -> Json:
    if why_not:
        return {"editable": False, "why_read_only": in_brief(why_not, 120)}
    return {"editable": True}


def timestamp(at: float) -> str:
    written = datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")
    return written.replace("+00:00", "Z")


def stamp(path: Path) -> tuple[int, ...]:
    """Differs once the file has changed."""
    try:
        found = path.stat()
    except (OSError, ValueError):
        return ()
    return found.st_ino, found.st_ctime_ns, found.st_size
