"""A child process that ends, with all that it started, when this process does.

Beside each child sits a shell that reads a pipe from this process. However this process ends,
even by SIGKILL, the pipe closes, and the shell runs this module to end the child's family.
"""

import contextlib
import os
import signal
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import psutil

from chips_hermes.sandbox.waiting import PATIENCE, until


class Child:
    """Its output, both streams, is added to the file `log`."""

    def __init__(self, command: Sequence[str], env: Mapping[str, str], cwd: Path, log: Path):
        with log.open("ab") as output:
            self._log, self._log_start = log, output.tell()
            self._process = subprocess.Popen(
                command,
                env=env,
                cwd=cwd,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=subprocess.STDOUT,
                start_new_session=True,
            )
        self.pid = self._process.pid
        self._root = psutil.Process(self.pid)
        self._family = {self._root}
        sweep = [sys.executable, "-P", "-m", __name__, str(self.pid), str(self._root.create_time())]
        self._watcher = subprocess.Popen(
            ["/bin/sh", "-c", 'read _; exec "$@"', "sh", *sweep],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()

    @property
    def output(self) -> str:
        return self._log.read_bytes()[self._log_start :].decode(errors="replace")

    def send(self, number: int) -> None:
        self._family.update(_descendants(self._root))  # Once it ends, they cannot be traced.
        self._process.send_signal(number)

    async def wait(self, timeout: float = PATIENCE) -> int:
        await until(lambda: self.exit_code is not None, f"process {self.pid} to end", timeout)
        return self._process.returncode

    def close(self) -> None:
        self._family.update(_descendants(self._root))
        _kill([self._root, *self._family])  # It first, or it could act on the death of a child.
        self._process.wait()
        self._watcher.kill()
        self._watcher.communicate()


def _descendants(process: psutil.Process) -> list[psutil.Process]:
    try:
        return process.children(recursive=True)
    except psutil.Error:
        return []


def _kill(family: Iterable[psutil.Process]) -> None:
    for process in family:
        with contextlib.suppress(psutil.Error, OSError):
            # A leader takes its group along: that holds what was started since the last look.
            if process.is_running() and os.getpgid(process.pid) == process.pid:
                os.killpg(process.pid, signal.SIGKILL)
            process.kill()


if __name__ == "__main__":
    orphan = psutil.Process(int(sys.argv[1]))
    if abs(orphan.create_time() - float(sys.argv[2])) < 2:  # Else its id went to a stranger.
        _kill([orphan, *_descendants(orphan)])
