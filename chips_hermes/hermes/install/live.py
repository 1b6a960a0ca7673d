"""Runs a long command, and hands on each line that it prints."""

import asyncio
import os
import re
import signal
import subprocess
import tempfile
from collections.abc import AsyncGenerator, Callable, Mapping, Sequence
from contextlib import aclosing, suppress
from pathlib import Path

from chips_hermes.base import redact
from chips_hermes.base.display import as_a_terminal_shows, printable
from chips_hermes.hermes import command

Say = Callable[[str], None]

GRACE = 10.0
_POLL = 0.05
_CHUNK = 65536
_KEPT_LINES = 200
_LOGIN = re.compile(r"(?<=://)[^/\s]+@")


def environment(home: Path) -> dict[str, str]:
    """Give what Hermes inherits, for a command that nobody can answer."""
    return command.environment(home) | {"PYTHONUNBUFFERED": "1", "GIT_TERMINAL_PROMPT": "0"}


async def run(
    argv: Sequence[str],
    env: Mapping[str, str],
    say: Say | None = None,
    *,
    until: str | None = None,
) -> command.Outcome:
    """Run it to its end, or to a line that starts with `until`. Cancelling ends all of it.

    It prints to a file. A pipe would be held open by a gateway that it leaves running, and
    would break it half way if this process were killed.
    """
    kept: list[str] = []
    with tempfile.TemporaryFile() as output:
        try:
            process = await asyncio.create_subprocess_exec(
                *argv,
                env=env,
                cwd=Path.home(),
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        except OSError as error:
            raise command.cannot_run(argv[0], error.strerror) from error
        try:
            async with aclosing(_lines(process, output.fileno())) as lines:
                async for line in lines:
                    kept = [*kept[-_KEPT_LINES:], line]
                    if say:
                        say(line)
                    if until and line.startswith(until):
                        return command.Outcome(0, "\n".join(kept))
            return command.Outcome(await process.wait(), "\n".join(kept))
        finally:
            await _end(process)


async def _lines(process: asyncio.subprocess.Process, output: int) -> AsyncGenerator[str]:
    offset, unfinished = 0, b""
    while True:
        has_ended = process.returncode is not None
        chunk = os.pread(output, _CHUNK, offset)
        offset += len(chunk)
        *lines, unfinished = (unfinished + chunk).replace(b"\r", b"\n").split(b"\n")
        is_last = has_ended and not chunk
        if is_last or len(unfinished) > _CHUNK:
            lines, unfinished = [*lines, unfinished], b""
        for line in filter(None, lines):
            text = _LOGIN.sub("", as_a_terminal_shows(line.decode(errors="replace")))
            yield printable(redact.strike(text))
        if is_last:
            return
        await asyncio.sleep(0 if chunk else _POLL)


async def _end(process: asyncio.subprocess.Process) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        if process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, number)
            with suppress(TimeoutError):
                await asyncio.wait_for(process.wait(), GRACE)
