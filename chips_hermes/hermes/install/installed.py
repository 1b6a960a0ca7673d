"""Asks Hermes how it was installed, which decides what can be done with it."""

import asyncio
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from chips_hermes.errors import HermesError
from chips_hermes.hermes import command
from chips_hermes.hermes.home import INSTALLER, find_executable, root_of
from chips_hermes.hermes.install import live

Method = Literal["git", "package", "docker", "nix", "homebrew", "apt"]

DEADLINE = 60.0
_METHOD = "Install method:"
_METHODS: dict[str, Method] = {
    "git": "git",
    "docker": "docker",
    "nix": "nix",
    "nixos": "nix",
    "home-manager": "nix",
    "homebrew": "homebrew",
    "apt": "apt",
}
# Why `hermes update` is not for it, what to do instead, and the command for that.
_OTHER_WAYS: dict[Method, tuple[str, str, str]] = {
    "package": (
        "was installed as a Python package (by pip, pipx or uv), and those get no more updates",
        "Uninstall that package, which keeps your settings and memory. Then run",
        "chips-hermes hermes install",
    ),
    "homebrew": (
        "was installed by Homebrew, which Hermes does not support",
        "Your settings and memory stay if you run",
        "brew uninstall hermes-agent && chips-hermes hermes install",
    ),
    "docker": (
        "runs from a Docker image",
        "Make its container anew, after",
        "docker pull nousresearch/hermes-agent:latest",
    ),
    "nix": (
        "is managed by Nix",
        "Update it where you declared it. For a flake, rebuild after",
        "nix flake update",
    ),
    "apt": ("is one of Termux's packages", "Run", "pkg upgrade hermes-agent"),
}


@dataclass(frozen=True)
class Installed:
    executable: Path
    version: str
    method: Method
    folder: Path | None  # Of its code.

    @property
    def update_command(self) -> str | None:
        """Give the command that updates it, where `hermes update` does not."""
        return None if self.method == "git" else _OTHER_WAYS[self.method][2]

    def require_git(self) -> Path:
        """Give its checkout, or raise with the way to update an install of another kind."""
        if self.method != "git":
            reason, advice, way = _OTHER_WAYS[self.method]
            raise HermesError(
                f"Hermes {self.version} cannot be updated from here: it {reason}.",
                f"{advice}: {way}",
            )
        if self.folder is None:
            raise HermesError("Hermes does not say where its code is.", "Run: hermes update")
        return self.folder

    @property
    def lacks_pages(self) -> bool:
        """Say whether it has neither its dashboard's pages nor their source.

        The launcher of an install of another kind may name pages that are elsewhere.
        """
        if self.method not in ("git", "package") or os.environ.get("HERMES_WEB_DIST"):
            return False
        if self.folder is None or not (self.folder / "hermes_cli").is_dir():
            return False
        pages = ("hermes_cli/web_dist/index.html", "web/package.json")
        return not any((self.folder / each).exists() for each in pages)


async def describe(home: Path) -> Installed:
    """Run `hermes --version`. Raises if there is no Hermes, or it does not run."""
    executable = find_executable(root_of(home))
    argv = [str(executable), "--version"]
    try:
        async with asyncio.timeout(DEADLINE):
            # After that line, Hermes goes on to look for an update over the network.
            outcome = await live.run(argv, live.environment(home), until=_METHOD)
    except TimeoutError:
        raise command.cannot_run(argv[0], f"no answer within {DEADLINE:.0f} s") from None
    version = _after("Hermes Agent v", outcome.output).partition(" ")[0]
    if outcome.code != 0 or not version:
        raise HermesError(
            f"{executable} --version gave no version. It said: "
            f"{command.last_words(outcome.output)}",
            f"Name a working `hermes` in HERMES_BIN, or repair this one: {INSTALLER}",
        )
    folder = _after("Install directory:", outcome.output)
    method = _METHODS.get(_after(_METHOD, outcome.output), "package")
    return Installed(executable, version, method, Path(folder) if folder else None)


def _after(label: str, output: str) -> str:
    found = re.search(f"^{re.escape(label)}(.*)", output, re.MULTILINE)
    return found[1].strip() if found else ""
