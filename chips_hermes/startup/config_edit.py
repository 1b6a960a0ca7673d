"""Adds an agent to the config's file, or takes one out, and changes nothing else in it."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import lock_descriptor

from chips_hermes import config as config_file
from chips_hermes.base import jsonedit, lock
from chips_hermes.base.display import shown
from chips_hermes.base.jsonfile import parse_object, read_object
from chips_hermes.base.paths import write_whole
from chips_hermes.errors import ConfigError

_AGENTS = "agents"
_BY_HAND = 'Change its "agents" yourself.'


@contextmanager
def editing(config_path: Path) -> Iterator[Path]:
    """Give the config's real file, which no other command changes until the block ends."""
    file = Path(os.path.realpath(config_file.locate(config_path)))
    try:
        if config_file.is_default(config_path):
            file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        elif not file.exists():
            config_file.load(config_path)  # It says that there is none.
        with lock.opened(file.parent) as descriptor:
            lock_descriptor(descriptor)
            yield file
    except OSError as error:
        raise ConfigError(
            f"{shown(file)} cannot be changed: {error.strerror}.",
            "Check its owner and permissions, and that the disk has room.",
        ) from None


def add_agent(file: Path, entry: Mapping[str, str]) -> None:
    before = _agents_in(file)
    # With no agents listed there is one, Main, which must stay first.
    added: list[object] = [*([] if before else [{"name": config_file.Agent().called}]), entry]
    _rewrite(file, lambda text: jsonedit.append(text, _AGENTS, added), [*before, *added])


def remove_agent(file: Path, index: int) -> None:
    after = [entry for at, entry in enumerate(_agents_in(file)) if at != index]
    _rewrite(file, lambda text: jsonedit.remove(text, _AGENTS, index), after)


def _agents_in(file: Path) -> list[Any]:
    agents = (read_object(file) or {}).get(_AGENTS)
    return agents if isinstance(agents, list) else []


def _rewrite(file: Path, edit: Callable[[str], str], agents: list[Any]) -> None:
    """Save the edit, once it is seen to mean the old config with these agents."""
    wanted = (read_object(file) or {}) | {_AGENTS: agents}
    content, mode = (file.read_bytes(), file.stat().st_mode) if file.exists() else (b"", 0o600)
    if not mode & 0o200:
        raise ConfigError(f"{shown(file)} is read-only.", f"Make it writable. Or: {_BY_HAND}")
    encoding = json.detect_encoding(content)
    text = edit(content.decode(encoding))
    if parse_object(text.replace("\r", "\n").lstrip("\ufeff"), shown(file)) != wanted:
        raise ConfigError(f"{shown(file)} is laid out so that it cannot be edited.", _BY_HAND)
    write_whole(file, text.encode(encoding), mode & 0o777)
