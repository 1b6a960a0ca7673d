"""One tracked process, as the files in its folder tell it. Any program of the user's can read them.

record.json   what was asked for, and by whom. The bridge writes it before anything runs.
lock          held from before the record is written until the keeper has ended
pids.json, ending.json, said, log*   the keeper's
ready, told   empty: it has been seen ready; its ending has been passed on
"""

import fcntl
import shutil
import time
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeVar

from pydantic import Field

from chips_hermes.base import lock
from chips_hermes.base.paths import write_private
from chips_hermes.base.record import Record
from chips_hermes.features.processes import keeper

if TYPE_CHECKING:
    import psutil

Status = Literal["starting", "running", "crashed", "stopped"]
R = TypeVar("R", bound=Record)

RECORD, LOCK, READY, TOLD = "record.json", "lock", "ready", "told"
_SAME_START = 2.0  # Linux gives a start time only to the second.


class Order(Record):
    """What a process is, and whose. A restart keeps all of it but `started` and `reclaimed`."""

    id: str
    command: str
    cwd: str
    port: int | None = None
    ready_url: str | None = None
    ready_log: str | None = None
    agent_id: str
    agent: str  # Its name.
    conversation: str  # Where it speaks.
    room: str
    asker: str = ""
    gives_a_turn: bool = True
    hermes_home: str | None = None  # Whose keys are struck from its log.
    variables: dict[str, str] = Field(default_factory=dict)  # Only those that are never secret.
    started: float = 0
    reclaimed: tuple[str, ...] = ()

    @property
    def serves(self) -> bool:
        """Say whether it has a sign of being ready."""
        return bool(self.port or self.ready_url or self.ready_log)


class Pids(Record):
    keeper: int
    pid: int
    at: float


class Ending(Record):
    code: int | None = None
    why: str  # "itself", "asked", "outside" (a shutdown, say), or "lost" with its keeper.
    at: float


@dataclass(frozen=True)
class Process:
    """Reads its folder afresh at each question, so it holds nothing that could go stale."""

    folder: Path
    order: Order

    @classmethod
    def at(cls, folder: Path) -> "Process | None":
        order = _read(Order, folder / RECORD)
        return cls(folder, order) if order else None

    @property
    def key(self) -> str:
        return self.folder.name

    @property
    def full_name(self) -> str:
        return f"{self.order.agent_id}/{self.order.id}"

    @property
    def pids(self) -> Pids | None:
        return _read(Pids, self.folder / keeper.PIDS)

    @property
    def ending(self) -> Ending | None:
        return _read(Ending, self.folder / keeper.ENDING)

    @property
    def is_kept(self) -> bool:
        return is_kept(self.folder)

    @property
    def is_alive(self) -> bool:
        return self.is_kept or (self.ending is None and self.leader() is not None)

    @property
    def status(self) -> Status:
        if self.is_alive:
            return "starting" if self.order.serves and not self.has(READY) else "running"
        ending = self.ending
        failed = ending and ending.why in ("itself", "lost") and ending.code != 0
        return "crashed" if failed else "stopped"

    def leader(self) -> "psutil.Process | None":
        """Find the command's first process, by its pid and the time at which it started."""
        import psutil

        if pids := self.pids:
            with suppress(psutil.Error):
                found = psutil.Process(pids.pid)
                is_same = abs(found.create_time() - pids.at) < _SAME_START
                return found if is_same and found.status() != psutil.STATUS_ZOMBIE else None
        return None

    def keeper(self) -> "psutil.Process | None":
        """Find its keeper. The lock is tested last, which proves that the pid was not reused."""
        import psutil

        if pids := self.pids:
            with suppress(psutil.Error):
                found = psutil.Process(pids.keeper)
                return found if self.is_kept else None
        return None

    def has(self, mark: str) -> bool:
        return (self.folder / mark).exists()

    def mark(self, mark: str) -> None:
        with suppress(FileNotFoundError):  # It has been cleared meanwhile.
            (self.folder / mark).touch(0o600)

    def save(self) -> None:
        write_private(self.folder / RECORD, self.order.model_dump_json(exclude_defaults=True))

    def end_as(self, why: str) -> None:
        """Store an ending that no keeper was there to store."""
        if self.ending is None and self.has(RECORD):
            ending = Ending(why=why, at=time.time())
            write_private(self.folder / keeper.ENDING, ending.model_dump_json())

    def remove(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)


def is_kept(folder: Path) -> bool:
    try:
        with lock.opened(folder / LOCK) as held:
            fcntl.flock(held, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    except (FileNotFoundError, NotADirectoryError):
        pass
    return False


def _read(kind: type[R], path: Path) -> R | None:
    try:
        return kind.model_validate_json(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
