"""Runs the command line's own commands for the page, one at a time, and keeps what they print."""

import asyncio
import os
import subprocess
import tempfile
import threading
from collections.abc import Mapping, Sequence

from filelock import lock_descriptor
from pydantic import BaseModel

from chips_hermes.base import lock
from chips_hermes.base.display import as_a_terminal_shows
from chips_hermes.base.own_command import OWN_COMMAND
from chips_hermes.base.paths import Paths
from chips_hermes.panel import trial
from chips_hermes.panel.errors import Refusal

OUTPUT_SHOWN = 200_000


class Job(BaseModel):
    """A command that runs, or has run. It is known by its kind, such as "gateway.restart"."""

    kind: str
    number: int  # Tells a run from the one before it.
    running: bool
    exit_code: int | None
    output: str


class _Child:
    """A job's process. It has its own session, output file and lock, so it outlives the panel."""

    def __init__(
        self, kind: str, number: int, command: list[str], env: Mapping[str, str], held: int
    ) -> None:
        self._kind, self._number = kind, number
        self._output = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the job's record)
        self.process = subprocess.Popen(
            command,
            env=env,
            stdin=subprocess.DEVNULL,
            stdout=self._output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            pass_fds=[held],
        )
        self.ended = threading.Event()

    def job(self) -> Job:
        has_ended = self.ended.is_set()  # Read first, so that an ended job's output is whole.
        start = max(0, os.fstat(self._output.fileno()).st_size - OUTPUT_SHOWN)
        tail = os.pread(self._output.fileno(), OUTPUT_SHOWN, start).decode(errors="replace")
        if start:
            tail = tail.partition("\n")[2]  # Half a line may hold half a key.
        return Job(
            kind=self._kind,
            number=self._number,
            running=not has_ended,
            exit_code=self.process.returncode if has_ended else None,
            output=as_a_terminal_shows(tail),
        )


class Jobs:
    """The latest job of each kind."""

    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._latest: dict[str, _Child] = {}
        # Reading the config adds variables, which a later `keep` or config may have outdated.
        self._environment = dict(os.environ)
        self.changes = 0

    def start(
        self, kind: str, arguments: Sequence[str], env: Mapping[str, str] | None = None
    ) -> Job:
        """Begin `chips-hermes ARGUMENTS`. Refuses while a job of any panel of this config runs."""
        if arguments[0] != "doctor":  # It changes nothing.
            trial.refuse(self._paths)
        command, environment = self._command(arguments), {**self._environment, **(env or {})}
        with os.fdopen(self._take_lock()) as held:
            child = _Child(kind, self.changes, command, environment, held.fileno())
        self._latest[kind] = child
        self.changes += 1
        threading.Thread(target=self._await_end, args=(child,), daemon=True).start()
        return child.job()

    def latest(self, kind: str) -> Job | None:
        return self._latest[kind].job() if kind in self._latest else None

    def running(self) -> str | None:
        """Name the kind of the job that runs, if one does."""
        going = (kind for kind, child in tuple(self._latest.items()) if not child.ended.is_set())
        return next(going, None)

    async def read(self, arguments: Sequence[str]) -> subprocess.CompletedProcess[str]:
        """Run a command that changes nothing, such as `doctor --json`, beside any job."""
        return await asyncio.to_thread(
            subprocess.run,
            self._command(arguments),
            env=self._environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )

    def _command(self, arguments: Sequence[str]) -> list[str]:
        return [*OWN_COMMAND, "--config", str(self._paths.config), *arguments]

    def _take_lock(self) -> int:
        """Give a descriptor that holds the jobs' lock for as long as any process has it open."""
        path = self._paths.state / "panel-job.lock"
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            held = os.open(path, os.O_RDONLY | os.O_CREAT, 0o600)
        except OSError as error:
            raise lock.unwritable(path, error) from None
        if not lock_descriptor(held, blocking=False):
            os.close(held)
            raise Refusal(
                "busy", "Something else is being done.", "Try again once it has ended.", 409
            )
        return held

    def _await_end(self, child: _Child) -> None:
        child.process.wait()
        child.ended.set()
        self.changes += 1
