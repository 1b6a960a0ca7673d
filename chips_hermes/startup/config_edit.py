"""Changes fields and agents in the config's file, and leaves the rest as it was written."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from filelock import lock_descriptor

from chips_hermes import config as config_file
from chips_hermes.base import jsonedit, lock
from chips_hermes.base.display import shown
from chips_hermes.base.jsonfile import parse_object
from chips_hermes.base.paths import write_whole
from chips_hermes.base.textfile import LARGEST, decode, read_text
from chips_hermes.errors import ConfigError

_AGENTS = "agents"
_BY_HAND = "Change it in an editor."


class ChangedElsewhere(ConfigError):
    def __init__(self, file: Path) -> None:
        super().__init__(
            f"{shown(file)} was changed meanwhile, so nothing was saved.",
            "Look at it as it is now, and try again.",
        )


@contextmanager
def editing(config_path: Path, *, may_make: bool = False) -> Iterator[Path]:
    """Give the config's real file, which no other command changes until the block ends."""
    file = Path(os.path.realpath(config_file.locate(config_path)))
    try:
        if may_make or config_file.is_default(config_path):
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


@dataclass(frozen=True)
class Draft:
    """The config's text, and the fields that it must mean. Each change gives a new draft."""

    file: Path
    revision: str  # Of the bytes that were read.
    encoding: str
    text: str
    fields: dict[str, Any]

    @classmethod
    def of(cls, file: Path) -> "Draft":
        """Read a file, which need not be there. Raises ConfigError if it holds no JSON object."""
        if read_text(file) is None:
            return cls(file, _revision(b""), "utf-8", "", {})
        content = file.read_bytes()
        fields = parse_object(decode(content, file), shown(file))
        encoding = json.detect_encoding(content)
        return cls(file, _revision(content), encoding, content.decode(encoding), fields)

    @property
    def agents(self) -> list[Any]:
        agents = self.fields.get(_AGENTS)
        return agents if isinstance(agents, list) else []

    @property
    def is_read_only(self) -> bool:
        return not self._mode & 0o200

    @property
    def _mode(self) -> int:
        return self.file.stat().st_mode & 0o777 if self.file.exists() else 0o600

    def with_fields(self, changes: Mapping[str, object]) -> "Draft":
        """Set top-level fields. None takes one out."""
        return replace(self, text=self._put([], changes), fields=_changed(self.fields, changes))

    def with_agent(self, entry: Mapping[str, object]) -> "Draft":
        return self._with_main()._appended(entry)

    def with_agent_fields(self, index: int, changes: Mapping[str, object]) -> "Draft":
        draft = self._with_main()
        agents = list(draft.agents)
        if not (0 <= index < len(agents) and isinstance(agents[index], dict)):
            raise self._no_such_agent()
        agents[index] = _changed(agents[index], changes)
        return draft._listing(agents, draft._put([_AGENTS, index], changes))

    def without_agent(self, index: int) -> "Draft":
        if not 0 <= index < len(self.agents):
            raise self._no_such_agent()
        agents = [entry for at, entry in enumerate(self.agents) if at != index]
        return self._listing(agents, jsonedit.remove(self.text, _AGENTS, index))

    def save(self) -> None:
        """Write the text. Call it while `editing`."""
        self.check()
        write_whole(self.file, self.text.encode(self.encoding), self._mode)

    def check(self) -> None:
        """Raise ConfigError unless the text means the fields, and may replace the file."""
        file = self.file
        if self.is_read_only:
            raise ConfigError(f"{shown(file)} is read-only.", f"Make it writable. Or: {_BY_HAND}")
        if parse_object(self.text.replace("\r", "\n").lstrip("\ufeff"), shown(file)) != self.fields:
            raise ConfigError(f"{shown(file)} is laid out so that it cannot be edited.", _BY_HAND)
        if len(self.text.encode(self.encoding)) > LARGEST:
            raise ConfigError(f"{shown(file)} would pass its limit of 1 MiB.", "Shorten the text.")
        if _revision(file.read_bytes() if file.exists() else b"") != self.revision:
            raise ChangedElsewhere(file)  # An editor takes no lock.

    def _no_such_agent(self) -> ConfigError:
        return ConfigError(f"{shown(self.file)} has no such agent.", 'Check its "agents".')

    def _with_main(self) -> "Draft":
        """With no agents listed there is one, Main, which must stay first."""
        if self.agents:
            return self
        if str(self.fields.get(_AGENTS) or "").strip():  # A new list would replace what it holds.
            raise ConfigError(f'{shown(self.file)}: "agents" is not a list.', _BY_HAND)
        return self._appended({"name": config_file.Agent().called})

    def _appended(self, entry: Mapping[str, object]) -> "Draft":
        return self._listing([*self.agents, entry], jsonedit.append(self.text, _AGENTS, [entry]))

    def _listing(self, agents: list[Any], text: str) -> "Draft":
        return replace(self, text=text, fields=self.fields | {_AGENTS: agents})

    def _put(self, place: jsonedit.Place, changes: Mapping[str, object]) -> str:
        text = self.text
        for field, value in changes.items():
            text = jsonedit.put(text, place, field, value)
        return text


def _changed(fields: dict[str, Any], changes: Mapping[str, object]) -> dict[str, Any]:
    removed = {field for field, value in changes.items() if value is None}
    return {field: value for field, value in {**fields, **changes}.items() if field not in removed}


def _revision(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
