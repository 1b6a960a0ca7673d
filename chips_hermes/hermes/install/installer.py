"""Installs Hermes by its own installer: the published one, or the one in a named source."""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx
from filelock import lock_descriptor

from chips_hermes.base import lock
from chips_hermes.base.display import shown
from chips_hermes.base.net import http_client, is_loopback
from chips_hermes.errors import ConfigError, HermesError
from chips_hermes.hermes import command
from chips_hermes.hermes.home import INSTALLER_URL, find_executable, named_executable
from chips_hermes.hermes.install import live
from chips_hermes.hermes.install.installed import Installed, describe
from chips_hermes.hermes.install.source import Source

VARIABLE = "CHIPS_HERMES_INSTALLER"
SCRIPT = "scripts/install.sh"
LARGEST = 2 * 1024 * 1024
_REDIRECTS = 5
_TOOLS = ("bash", "git", "curl", "tar")
_OR_A_SOURCE = "or name a git URL or a checkout: chips-hermes hermes install SOURCE"


def address() -> str:
    """Give the installer's URL, which a person may replace with a mirror's."""
    url = os.environ.get(VARIABLE, "").strip() or INSTALLER_URL
    if not _is_safe(url):
        raise ConfigError(
            f"{VARIABLE} is not an https:// URL without a password.", "Correct it, or unset it."
        )
    return url


def missing_tools() -> list[str]:
    return [tool for tool in _TOOLS if not shutil.which(tool)]


@contextmanager
def exclusively() -> Iterator[None]:
    """Be this user's one install or update. It locks their home folder, and writes nothing."""
    with lock.opened(Path.home()) as folder:
        if not lock_descriptor(folder, blocking=False):
            raise HermesError("Hermes is being installed or updated already.", "Wait for that.")
        yield


@dataclass(frozen=True)
class Installer:
    home: Path  # The default profile's.

    @property
    def folder(self) -> Path:
        return self.home / "hermes-agent"

    @property
    def launcher(self) -> Path:
        return Path.home() / ".local" / "bin" / "hermes"

    def in_the_way(self) -> list[Path]:
        """List what the installer would write over."""
        return [path for path in (self.folder, self.launcher) if os.path.lexists(path)]

    def refuse_if_unfit(self) -> None:
        """Raise if there is a Hermes, or part of one, or if the installer could not work."""
        try:
            found = find_executable(self.home)
        except HermesError:
            if named_executable():
                raise  # A new one would not be used.
        else:
            raise HermesError(
                f"Hermes is installed already, as {shown(found)}, so nothing was changed.",
                "To update it, run: chips-hermes hermes update",
            )
        if taken := self.in_the_way():
            raise HermesError(
                f"Part of a Hermes is there already, and was left alone: "
                f"{', '.join(map(shown, taken))}.",
                'Move it aside and try again, or name its command as "hermesBin" in the config.',
            )
        if missing := missing_tools():
            raise HermesError(
                f"Hermes's installer needs {', '.join(missing)}, which this machine lacks.",
                "Install that with your system's package manager, then try again.",
            )

    async def install(self, source: Source | None, say: live.Say) -> Installed:
        """Install it. If that fails, its code and command are removed, so that it can be redone."""
        with exclusively():
            self.refuse_if_unfit()
            try:
                await self._install(source, say)
                return await describe(self.home)
            except BaseException:
                if self.in_the_way():
                    say("Removing the unfinished install. Hermes's settings and memory stay.")
                    shutil.rmtree(self.folder, ignore_errors=True)
                    self.launcher.unlink(missing_ok=True)
                raise

    async def _install(self, source: Source | None, say: live.Say) -> None:
        env, options = live.environment(self.home), ["--dir", str(self.folder)]
        if source:
            env |= source.variables | {"HERMES_REPO_URL": source.address}
            options += ["--branch", await self._clone(source, env, say)]
            script = (self.folder / SCRIPT).read_bytes()
        else:
            say(f"Fetching {address()}")
            script = await _download(address())
        # A copy, since the installer may change its checkout while bash is still reading it.
        with tempfile.NamedTemporaryFile(suffix="-install.sh") as file:
            file.write(script)
            file.flush()
            outcome = await live.run(["bash", file.name, "--non-interactive", *options], env, say)
        if outcome.code != 0:
            raise HermesError(
                f"Hermes's installer failed, with exit status {outcome.code}.",
                "Correct what its last lines complain of, then try again.",
            )

    async def _clone(self, source: Source, env: dict[str, str], say: live.Say) -> str:
        """Clone where the installer would, which then keeps that origin. Return the branch."""
        clone = ["git", "clone", "--origin=origin", "--", source.address, str(self.folder)]
        if (await live.run(clone, env, say)).code != 0:
            raise HermesError(
                f"git could not clone {source.address}.",
                "Check the address, and that git can read it without asking for anything.",
            )
        if not (self.folder / SCRIPT).is_file():
            raise HermesError(
                f"{source.address} is not Hermes's source: it has no {SCRIPT}.",
                "Name a clone or a fork of hermes-agent.",
            )
        branch = await live.run(["git", "-C", str(self.folder), "branch", "--show-current"], env)
        if branch.code != 0 or not branch.output:
            raise HermesError(
                f"{source.address} is on no branch.", "Check out a branch there, then try again."
            )
        return branch.output


def _is_safe(url: str) -> bool:
    try:
        parsed = httpx.URL(url)
        is_private = parsed.scheme == "https" or (parsed.scheme == "http" and is_loopback(url))
    except (httpx.InvalidURL, ValueError):
        return False
    return is_private and bool(parsed.host) and not parsed.userinfo


async def _download(url: str) -> bytes:
    """Fetch the whole script before any of it runs."""
    try:
        for _ in range(_REDIRECTS):
            async with http_client(url) as http, http.stream("GET", url) as response:
                if response.next_request is None:
                    return await _script_in(response)
                url = str(response.next_request.url)
            if not _is_safe(url):
                break
        why = "it redirects too often, or away from https://"
    except (httpx.HTTPError, ValueError) as error:
        why = command.last_words(str(error) or type(error).__name__)
    raise HermesError(
        f"Could not fetch Hermes's installer: {why.rstrip('.')}.",
        f"Check this machine's connection and try again, {_OR_A_SOURCE}",
    )


async def _script_in(response: httpx.Response) -> bytes:
    if response.status_code != httpx.codes.OK:
        raise ValueError(f"the server answered {response.status_code}")
    script = b""
    async for chunk in response.aiter_bytes():
        script += chunk
        if len(script) > LARGEST:
            raise ValueError(f"it is larger than the limit of {LARGEST // 1024**2} MiB")
    if not script.startswith(b"#!"):
        raise ValueError("what came is not a script, but perhaps a network's sign-in page")
    return script
