"""Finds Hermes on this machine, and reads its `.env` and `config.yaml`. Changes nothing."""

import io
import math
import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dotenv.main import resolve_variables
from dotenv.parser import parse_stream

from chips_hermes.base import redact
from chips_hermes.base.display import shown
from chips_hermes.base.textfile import read_text
from chips_hermes.errors import ConfigError, HermesError

DEFAULT_PROFILE = "default"
INSTALL = "Install it with: uv tool install hermes-agent --with aiohttp"
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")
_A_WORD = re.compile(r"[a-z-]{0,15}")  # As in "postgres". Striking it would mangle replies.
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
    if named := _path_in("HERMES_BIN"):
        if _runs(named):
            return named
        raise HermesError(
            f'{shown(named)}, from "hermesBin" in the config or HERMES_BIN, '
            "is not a program that you can run.",
            "Correct it, or remove it so that Hermes is looked for in the usual places.",
        )
    tried = list(dict.fromkeys(_places(home or find_home())))
    for place in tried:
        if _runs(place):
            return place
    raise HermesError(
        f"The hermes command was not found. Tried: {', '.join(map(shown, tried))}.",
        f'{INSTALL}. If it is elsewhere, name it in HERMES_BIN or as "hermesBin" in the config.',
    )


def profile_home(home: Path, profile: str) -> Path:
    """Where a profile's files are. `home` may itself be a named profile's."""
    if profile == DEFAULT_PROFILE:
        return home
    return (home.parent if home.parent.name == "profiles" else home / "profiles") / profile


def read_env(home: Path) -> dict[str, str]:
    """The variables in `home`/.env, as Hermes reads them. Empty if there is no such file."""
    path = home / ".env"
    # Hermes starts despite a stray byte, as in a comment, and so must the bridge.
    text = (read_text(path, errors="replace") or "").replace("\0", "")
    pairs = []
    for binding in parse_stream(io.StringIO(text)):
        statement = binding.original.string
        # Hermes skips a line that it cannot read. Only one that the bridge needs is an error.
        if binding.error and (ours := re.search(r"API_SERVER_[A-Z_]+", statement)):
            line = binding.original.line + statement.count("\n", 0, ours.start())
            raise ConfigError(
                f"{shown(path)}, line {line}: {ours[0]} cannot be read.",
                f"Write it as {ours[0]}=value, and close any quote on or above that line.",
            )
        if binding.key is not None:
            pairs.append((binding.key, binding.value))
    resolved = resolve_variables(pairs, override=True)
    values = {name: value.strip() for name, value in resolved.items() if value is not None}
    secrets = (value for name, value in values.items() if _SECRET_NAME.search(name))
    redact.remember(*(value for value in secrets if not _A_WORD.fullmatch(value)))
    return values


def read_settings(home: Path) -> dict[str, Any]:
    """`home`/config.yaml, as Hermes reads it. Empty if there is no such file."""
    path = home / "config.yaml"
    text = read_text(path)
    if not text:
        return {}

    from ruamel.yaml import YAML
    from ruamel.yaml.constructor import SafeConstructor
    from ruamel.yaml.error import YAMLError

    # Hermes uses PyYAML, where `off` is false and the last of two equal keys wins.
    class LastKeyWins(SafeConstructor):
        def check_mapping_key(self, *_: Any, **__: Any) -> bool:
            return True

    yaml = YAML(typ="safe", pure=True)
    yaml.version = (1, 1)
    yaml.Constructor = LastKeyWins
    try:
        settings = yaml.load(text)
    except (YAMLError, RecursionError, ValueError, TypeError) as error:
        # The parser's own message quotes the line, which may hold a key.
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}," if mark else ""
        raise ConfigError(
            f"{shown(path)}{where} is not valid YAML.", "Correct it, then run: hermes config check"
        ) from None
    return settings if isinstance(settings, dict) else {}


def setting(settings: object, *names: str) -> object:
    """A nested value of `read_settings`, or None where any level is missing."""
    for name in names:
        settings = settings.get(name) if isinstance(settings, dict) else None
    return settings


def approval_timeout(home: Path) -> float | None:
    """How many seconds Hermes waits for an approval. None when unset or unreadable."""
    try:
        return seconds_in(setting(read_settings(home), "approvals", "timeout"))
    except ConfigError:
        return None


def seconds_in(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return None
    try:
        seconds = float(value)
    except (ValueError, OverflowError):
        return None
    return seconds if math.isfinite(seconds) and seconds >= 0 else None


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
