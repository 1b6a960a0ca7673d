"""Parses a home's `.env` and `config.yaml`, each by itself."""

import io
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from dotenv.main import resolve_variables
from dotenv.parser import parse_stream

from chips_hermes.base import redact
from chips_hermes.base.display import shown
from chips_hermes.base.textfile import read_text
from chips_hermes.errors import ConfigError
from chips_hermes.hermes.settings.secrets import is_secret

ENV, CONFIG = ".env", "config.yaml"
_CREDENTIALS = ("_KEY", "_TOKEN", "_SECRET")

Stamp = tuple[int, int, int] | None


def stamp(path: Path) -> Stamp:
    """Give a value that differs once the file has changed, or None if it is not there."""
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_ino, found.st_ctime_ns, found.st_size


def read_env(home: Path) -> dict[str, str]:
    """Read the variables in `home`/.env, and have its secrets struck from now on."""
    path = home / ENV
    # Hermes starts despite a stray byte, as in a comment, and so must the bridge.
    text = (read_text(path, errors="replace") or "").replace("\0", "")
    bindings = list(parse_stream(io.StringIO(text)))
    pairs = [(binding.key, binding.value) for binding in bindings if binding.key is not None]
    values = {}
    for name, written in resolve_variables(pairs, override=True).items():
        if written is not None:
            values[name] = value = _as_loaded(name, written)
            if is_secret(name, value):
                redact.remember(value, written.strip())
    for binding in bindings:
        statement = binding.original.string
        # Hermes skips a line that it cannot read. Only one that the bridge needs is an error.
        if binding.error and (ours := re.search(r"API_SERVER_[A-Z_]+", statement)):
            line = binding.original.line + statement.count("\n", 0, ours.start())
            raise ConfigError(
                f"{shown(path)}, line {line}: {ours[0]} cannot be read.",
                f"Write it as {ours[0]}=value, and close any quote on or above that line.",
            )
    return values


def _as_loaded(name: str, written: str) -> str:
    """Hermes drops from a credential all that is not ASCII, such as curly quotes."""
    if name.endswith(_CREDENTIALS):
        written = "".join(filter(str.isascii, written))
    return written.strip()


def read_yaml(path: Path, *, if_it_says: str = "") -> dict[str, Any]:
    """Parse a config.yaml. The result is shared, so do not change it.

    The parser is slow and stays in memory, so a file is taken for empty unless it has
    `if_it_says` outside its comments.
    """
    text = read_text(path) or ""
    lines = (line for line in text.lower().splitlines() if not line.lstrip().startswith("#"))
    return _parse(text, path) if any(if_it_says in line for line in lines) else {}


@lru_cache(maxsize=2)
def _parse(text: str, path: Path) -> dict[str, Any]:
    from ruamel.yaml import YAML
    from ruamel.yaml.constructor import SafeConstructor
    from ruamel.yaml.error import YAMLError

    # As in 0.19's PyYAML, `off` is false and the last of two equal keys wins.
    class LastKeyWins(SafeConstructor):
        def check_mapping_key(self, *_: Any, **__: Any) -> bool:
            return True

    yaml = YAML(typ="safe", pure=True)
    yaml.version = (1, 1)
    yaml.Constructor = LastKeyWins
    try:
        tree = yaml.load(text)
    except (YAMLError, RecursionError, ValueError, TypeError) as error:
        # The parser's own message quotes the line, which may hold a key.
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}," if mark else ""
        raise ConfigError(
            f"{shown(path)}{where} is not valid YAML.", "Correct it, then run: hermes config check"
        ) from None
    return tree if isinstance(tree, dict) else {}


def setting(tree: object, *names: str) -> object:
    """Give a nested value, or None where any level is missing."""
    for name in names:
        tree = tree.get(name) if isinstance(tree, dict) else None
    return tree
