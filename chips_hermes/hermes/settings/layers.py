"""Lays a home's files over one another, in Hermes's order."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from chips_hermes.base.display import shown
from chips_hermes.errors import ConfigError
from chips_hermes.hermes.settings.files import CONFIG, ENV, read_env, read_yaml, setting

REFERENCE = re.compile(r"\$\{\s*(?:env:)?\s*([^}]+?)\s*\}")
_DEEPEST = 4  # Nothing deeper is read, and a YAML alias can make a tree endless.


@dataclass(frozen=True)
class Value:
    text: str
    source: str  # Where it was read, for errors: "~/.hermes/.env".


def folders(home: Path) -> list[Path]:
    """List where a home's settings are. An administrator's, which come last, win."""
    return [home, Path(os.environ.get("HERMES_MANAGED_DIR", "").strip() or "/etc/hermes")]


def sources(home: Path) -> list[Path]:
    return [folder / name for folder in folders(home) for name in (ENV, CONFIG)]


class Layers:
    """One home's files, each read once and only when needed. Reading raises ConfigError."""

    def __init__(self, home: Path, *, if_it_says: str = "") -> None:
        self.home, self._if_it_says = home, if_it_says

    @cached_property
    def env(self) -> dict[str, Value]:
        own, pinned = folders(self.home)
        found = _sourced(own)
        with suppress(ConfigError):  # Hermes goes on without an administrator's faulty file.
            found |= _sourced(pinned)
        return found

    @cached_property
    def written(self) -> dict[str, Any]:
        """Give config.yaml with each ${NAME} as it is written."""
        own, pinned = (folder / CONFIG for folder in folders(self.home))
        tree = read_yaml(own, if_it_says=self._if_it_says)
        with suppress(ConfigError):
            tree = _overlaid(tree, read_yaml(pinned, if_it_says=self._if_it_says), _DEEPEST)
        return tree

    def value(self, *names: str) -> object:
        """Give a value of config.yaml, with each ${NAME} filled in."""
        found = setting(self.written, *names)
        if isinstance(found, dict):
            return {name: self.filled(inner) for name, inner in found.items()}
        if isinstance(found, list):
            return [self.filled(item) for item in found]
        return self.filled(found)

    def filled(self, value: object) -> object:
        def fill(reference: re.Match[str]) -> str:
            known = self.env.get(reference[1])
            return known.text if known else os.environ.get(reference[1], reference[0])

        return REFERENCE.sub(fill, value) if isinstance(value, str) else value

    def variable(self, name: str) -> Value | None:
        """Give a variable from `.env`, or else from the top level of config.yaml."""
        if name in self.env:
            return self.env[name]
        found = self.value(name)
        is_plain = isinstance(found, str | int | float)
        return Value(str(found).strip(), shown(self.home / CONFIG)) if is_plain else None


def _sourced(folder: Path) -> dict[str, Value]:
    source = shown(folder / ENV)
    return {name: Value(text, source) for name, text in read_env(folder).items()}


def _overlaid(own: dict[str, Any], pinned: dict[str, Any], depth: int) -> dict[str, Any]:
    merged = own | pinned
    for name in own.keys() & pinned.keys():
        if depth and isinstance(own[name], dict) and isinstance(pinned[name], dict):
            merged[name] = _overlaid(own[name], pinned[name], depth - 1)
    return merged
