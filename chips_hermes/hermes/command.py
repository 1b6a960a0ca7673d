"""Runs the `hermes` command on one home, with nothing of the bridge's in its environment."""

import asyncio
import os
import subprocess
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path

from chips_hermes.base import redact
from chips_hermes.errors import HermesError
from chips_hermes.hermes.home import find_executable, root_of

_NOT_INHERITED = {
    # With one of these, a gateway believes that a supervisor will bring it back.
    "INVOCATION_ID",
    "JOURNAL_STREAM",
    "NOTIFY_SOCKET",
    "XPC_SERVICE_NAME",
    # Hermes has a Python environment of its own.
    "PYTHONHOME",
    "PYTHONPATH",
    "VIRTUAL_ENV",
}
_LINK_SECRET = "chips_j_"
_TOOL_DEADLINE = 10
_inherited: ContextVar[Callable[[], Mapping[str, str]]] = ContextVar(
    "inherited", default=lambda: os.environ
)


@contextmanager
def inheriting(source: Callable[[], Mapping[str, str]]) -> Iterator[None]:
    """Have Hermes inherit what `source` gives, in place of this process's environment."""
    token = _inherited.set(source)
    try:
        yield
    finally:
        _inherited.reset(token)


def environment(home: Path) -> dict[str, str]:
    """An agent can read all of this, so it holds no Chips key or link under any name."""
    token = os.environ.get("CHIPS_HARNESS_TOKEN") or _LINK_SECRET
    return {
        name: value
        for name, value in _inherited.get()().items()
        if not (name.startswith("CHIPS_") or name in _NOT_INHERITED)
        and not (_LINK_SECRET in value or token in value)
    } | {"HERMES_HOME": str(home)}


def chosen_profile(root: Path) -> str:
    """What `hermes profile use` chose. Hermes obeys it even when HERMES_HOME names the root."""
    try:
        return (root / "active_profile").read_text(errors="replace").strip() or "default"
    except OSError:
        return "default"


def last_words(output: str) -> str:
    """The end of what Hermes printed, on one line, for an error."""
    lines = [line.strip() for line in redact.strike(output).splitlines() if line.strip()]
    return " ".join(lines[-4:])[-500:] or "(nothing)"


def cannot_run(program: str, why: str | None) -> HermesError:
    return HermesError(
        f"Could not run {program}: {why}.",
        "Repair Hermes's install, or name a working `hermes` in HERMES_BIN.",
    )


@dataclass(frozen=True)
class Outcome:
    code: int
    output: str


def ask_tool(argv: Sequence[str], env: Mapping[str, str] | None = None) -> Outcome:
    """Run a supervisor's tool, and block. One that is missing or hangs has failed."""
    try:
        done = subprocess.run(
            argv,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_TOOL_DEADLINE,
        )
    except (OSError, subprocess.TimeoutExpired):
        return Outcome(1, "")
    return Outcome(done.returncode, done.stdout)


@dataclass(frozen=True)
class Command:
    home: Path

    def argv(self, *words: str) -> list[str]:
        """Raises, listing every place tried, if there is no `hermes`."""
        root = root_of(self.home)
        # Hermes takes no gateway with `--profile` for the default one, so say it only if needed.
        if root != self.home:
            words = ("--profile", self.home.name, *words)
        elif chosen_profile(root) != "default":
            words = ("--profile", "default", *words)
        return [str(find_executable(root)), *words]

    async def run(self, *words: str, stdin: str | None = None) -> Outcome:
        """The caller sets the deadline. Cancelling ends the command."""
        argv = self.argv(*words)
        try:
            process = await asyncio.create_subprocess_exec(
                *argv,
                env=environment(self.home),
                stdin=asyncio.subprocess.DEVNULL if stdin is None else asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.STDOUT,
            )
        except OSError as error:
            raise cannot_run(argv[0], error.strerror) from error
        try:
            output, _ = await process.communicate(None if stdin is None else stdin.encode())
            return Outcome(await process.wait(), output.decode(errors="replace"))
        finally:
            if process.returncode is None:
                process.kill()
