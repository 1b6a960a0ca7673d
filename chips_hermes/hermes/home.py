"""Finds Hermes on this machine: its home, its profiles and its command."""

import os
from collections.abc import Iterator
from pathlib import Path

from chips_hermes.base.display import shown
from chips_hermes.errors import HermesError
from chips_hermes.hermes.settings import read_env as read_env

DEFAULT_PROFILE = "default"
INSTALLER_URL = "https://hermes-agent.nousresearch.com/install.sh"
INSTALLER = f"curl -fsSL {INSTALLER_URL} | bash"
_USUAL_PLACES = (
    "~/.local/bin/hermes",
    "~/.local/share/uv/tools/hermes-agent/bin/hermes",
    "~/.local/share/pipx/venvs/hermes-agent/bin/hermes",
    "~/.local/pipx/venvs/hermes-agent/bin/hermes",
    "~/.nix-profile/bin/hermes",
    "/opt/homebrew/bin/hermes",
    "/usr/local/bin/hermes",
)


def find_home(configured: Path | None = None) -> Path:
    """The config's `hermesHome`, else HERMES_HOME, else ~/.hermes.

    It need not exist: the gateway may be on another machine.
    """
    return configured or _path_in("HERMES_HOME") or Path.home() / ".hermes"


def find_executable(home: Path | None = None) -> Path:
    """The `hermes` command. One that a person named is never passed over for another.

    Reading the config puts its `hermesBin` in HERMES_BIN.
    """
    if named := named_executable():
        if _runs(named):
            return named
        raise HermesError(
            f'{shown(named)}, from "hermesBin" in the config or HERMES_BIN, '
            "is not a program that you can run.",
            "Correct it, or remove it so that Hermes is looked for in the usual places.",
        )
    tried = places(home or find_home())
    for place in tried:
        if _runs(place):
            return place
    raise HermesError(
        f"The hermes command was not found. Tried: {', '.join(map(shown, tried))}.",
        'If you have it elsewhere, name it in HERMES_BIN or as "hermesBin" in the config. '
        f"If you do not have it, run its installer: {INSTALLER}",
    )


def named_executable() -> Path | None:
    return _path_in("HERMES_BIN")


def places(home: Path) -> list[Path]:
    """List where the `hermes` command is looked for, in order."""
    named = named_executable()
    return [named] if named else list(dict.fromkeys(_places(home)))


def root_of(home: Path) -> Path:
    """Give the default profile's home. `home` may be a named profile's."""
    return home.parent.parent if home.parent.name == "profiles" else home


def profile_home(home: Path, profile: str) -> Path:
    """Where a profile's files are. `home` may itself be a named profile's."""
    if profile == DEFAULT_PROFILE:
        return home
    return (home.parent if home.parent.name == "profiles" else home / "profiles") / profile


def _path_in(variable: str) -> Path | None:
    value = os.environ.get(variable, "").strip()
    # Path.expanduser raises for an unknown ~user; this leaves it to be reported as missing.
    return Path(os.path.expanduser(value)).absolute() if value else None  # noqa: PTH111


def _places(home: Path) -> Iterator[Path]:
    yield from (Path(folder).absolute() / "hermes" for folder in os.get_exec_path() if folder)
    yield from (home / "hermes-agent" / venv / "bin" / "hermes" for venv in ("venv", ".venv"))
    yield from (Path(place).expanduser() for place in _USUAL_PLACES)


def _runs(path: Path) -> bool:
    return os.access(path, os.X_OK) and path.is_file()
