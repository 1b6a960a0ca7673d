"""All the tracked processes of one state, and how a person names one."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from chips_hermes.base.display import quoted, shown
from chips_hermes.chips import ids
from chips_hermes.errors import BridgeError, StateError
from chips_hermes.features.processes.process import Process, is_kept

FOLDER = "processes"
_NAMED_IN_AN_ERROR = 20


class Registry:
    """The folder `processes`. Each name in it begins with its agent's tag."""

    def __init__(self, state: Path) -> None:
        self.root = state / FOLDER

    def folder_for(self, agent_id: str, cause: str) -> Path:
        """Name a process's folder after what calls for it, so that a repeated call finds it."""
        return self.root / ids.derive(_tag(agent_id), cause)

    def folders(self) -> list[Path]:
        return list(self.root.glob(f"{'p' + '?' * 10}_{'?' * 26}"))

    def all(self) -> list[Process]:
        return _oldest_first(self.folders())

    def revision(self) -> int:
        """Give a number that differs once any has begun, become ready, ended or been cleared.

        Each of those changes its files or its lock, whichever program does it.
        """
        found = []
        with suppress(OSError):
            found = [(is_kept(folder), *sorted(folder.iterdir())) for folder in self.folders()]
        return hash(frozenset(found))

    def of_agent(self, agent_id: str) -> list[Process]:
        return _oldest_first(list(self.root.glob(f"{_tag(agent_id)}_*")))

    def in_room(self, room: str) -> list[Process]:
        return [process for process in self.all() if process.order.room == room]


@contextmanager
def reading(state: Path) -> Iterator[None]:
    """Put into words that a state's processes are not this user's to read."""
    try:
        yield
    except PermissionError as error:
        raise StateError(
            f"The processes in {shown(state)} cannot be read: {error.strerror}.",
            "Check that folder's owner and permissions.",
        ) from None


def names(processes: Sequence[Process]) -> dict[str, str]:
    """Give each process, by its key, the shortest name that tells it from the others."""
    orders = [process.order for process in processes]
    plain = Counter(order.id for order in orders)
    with_agent = Counter((order.agent.casefold(), order.id) for order in orders)
    found = {}
    for process, order in zip(processes, orders, strict=True):
        is_clear = with_agent[order.agent.casefold(), order.id] == 1
        agent = order.agent if is_clear else order.agent_id
        found[process.key] = order.id if plain[order.id] == 1 else f"{agent}/{order.id}"
    return found


def find(processes: Sequence[Process], name: str) -> Process:
    """Find the process that ID or AGENT/ID names. Raises BridgeError."""
    agent, _, id_ = name.strip().rpartition("/")
    found = [
        process
        for process in processes
        if process.order.id == id_
        and agent.casefold() in ("", process.order.agent.casefold(), process.order.agent_id.lower())
    ]
    if len({process.order.agent_id for process in found}) == 1:
        return found[-1]
    known = names(processes)
    choices = ", ".join(known[each.key] for each in (found or processes)[-_NAMED_IN_AN_ERROR:])
    if found:
        raise BridgeError(f"Several agents have a process {quoted(id_)}.", f"Name one: {choices}")
    raise BridgeError(
        f"There is no process {quoted(name)}.",
        f"These are tracked: {choices}" if choices else "None is tracked.",
    )


def _tag(agent_id: str) -> str:
    return "p" + ids.derive("", agent_id)[-10:]


def _oldest_first(folders: list[Path]) -> list[Process]:
    return sorted(filter(None, map(Process.at, folders)), key=lambda each: each.order.started)
