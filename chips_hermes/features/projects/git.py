"""Runs git on a repository that only the bridge writes to.

git is never given the `.git` in a clone, nor the user's or the machine's config. So it knows no
hook, filter, helper or address but those that are set here.
"""

import asyncio
import os
import re
import shutil
import signal
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from chips_hermes.chips import text
from chips_hermes.errors import BridgeError

OLDEST = (2, 31)  # The first that takes config from its environment, where the key goes.
MISSING = "git was not found on the bridge's machine."
_WITHIN = 120.0
_SETTINGS = {
    "core.hooksPath": os.devnull,
    "core.fsmonitor": "",
    "core.symlinks": "true",
    "core.protectHFS": "true",
    "gc.autoDetach": "false",
    "maintenance.auto": "false",
    "protocol.allow": "never",
    "user.name": "chips-hermes",
    "user.email": "bridge@chips.invalid",
}
# This outranks any .gitattributes, so a file is stored byte for byte and merged in one way.
_ATTRIBUTES = (
    "* -text -eol -filter -ident -working-tree-encoding !diff !merge !conflict-marker-size\n"
)
LEFT_OUT = ("node_modules", ".venv", "__pycache__", "dist", "build", ".DS_Store")


class ProjectError(BridgeError):
    """Work on a project failed. The files in its clone are as they were."""


@dataclass(frozen=True)
class Result:
    code: int
    output: bytes
    errors: str

    @property
    def word(self) -> str:
        return self.output.decode().strip()

    @property
    def fields(self) -> list[str]:
        """Split what `-z` gave."""
        return [os.fsdecode(field) for field in self.output.split(b"\0") if field]

    @property
    def complaint(self) -> str:
        if not self.errors.strip():
            return "it was killed." if self.code < 0 else f"it ended with code {self.code}."
        lines = (line for line in self.errors.splitlines() if not line.startswith("warning:"))
        return text.in_brief(" ".join(lines), 400).rstrip(".") + "."


def joined(fields: Iterable[str]) -> bytes:
    """Write the input of a command that was given `-z`."""
    return b"".join(os.fsencode(field) + b"\0" for field in fields)


def is_installed() -> bool:
    return shutil.which("git") is not None


async def why_unusable() -> str:
    """Say what is wrong with this machine's git, if anything."""
    try:
        said = (await _run(["--version"], Path("/"), {}, b"", _WITHIN)).output
    except ProjectError:
        said = b""
    if not (found := re.search(rb"(\d+)\.(\d+)", said)):
        return MISSING
    if (version := (int(found[1]), int(found[2]))) < OLDEST:
        return f"The git on the bridge's machine is {version[0]}.{version[1]}, which is too old."
    return ""


class Git:
    """Runs commands on one repository."""

    def __init__(self, repository: Path) -> None:
        self.repository = repository

    async def create(self) -> None:
        self.repository.mkdir(mode=0o700, parents=True, exist_ok=True)
        await self("init", "--quiet", "--bare", "--template=")
        info = self.repository / "info"
        info.mkdir(exist_ok=True)
        (info / "attributes").write_text(_ATTRIBUTES)
        (info / "exclude").write_text("".join(f"{name}\n" for name in LEFT_OUT))

    def clear_locks(self) -> None:
        """Remove what a git that was killed has left."""
        for pattern in ("*.lock", "refs/**/*.lock"):
            for lock in self.repository.glob(pattern):
                lock.unlink(missing_ok=True)

    async def __call__(
        self,
        *arguments: str,
        folder: Path | None = None,
        feed: bytes = b"",
        variables: Mapping[str, str] | None = None,
        settings: Iterable[tuple[str, str]] = (),
        codes: Collection[int] = (0,),
        within: float = _WITHIN,
    ) -> Result:
        """Run a command, with `folder` as its work tree. Raises for any but these exit `codes`."""
        pairs = [*_SETTINGS.items(), *settings]
        environment = {
            "HOME": str(self.repository),
            "GIT_DIR": str(self.repository),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_ATTR_NOSYSTEM": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_CONFIG_COUNT": str(len(pairs)),
            **({"GIT_WORK_TREE": str(folder)} if folder else {}),
            **(variables or {}),
        }
        for number, (key, value) in enumerate(pairs):
            environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        result = await _run(arguments, folder or self.repository, environment, feed, within)
        if result.code not in codes:
            raise ProjectError(f"git {arguments[0]} failed: {result.complaint}")
        return result


async def _run(
    arguments: Iterable[str], cwd: Path, environment: Mapping[str, str], feed: bytes, within: float
) -> Result:
    # A relative entry would find a program in the clone.
    path = os.pathsep.join(filter(os.path.isabs, os.get_exec_path()))
    pipe = asyncio.subprocess.PIPE
    try:
        process = await asyncio.create_subprocess_exec(
            "git",
            *arguments,
            cwd=cwd,
            env={"PATH": path, "LC_ALL": "C", **environment},
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
        )
    except OSError as error:
        raise ProjectError(f"git could not be started: {error.strerror}.") from None
    try:
        async with asyncio.timeout(within):
            output, errors = await process.communicate(feed)
    except TimeoutError:
        raise ProjectError(f"git had not finished after {within / 60:.0f} minutes.") from None
    finally:
        if process.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGTERM)  # On which git removes its locks.
            await process.wait()
    return Result(await process.wait(), output, errors.decode(errors="replace"))
