"""The kinds of change that `setup` makes. Each is a pure edit of one file's text.

A kind has `path`, `name`, `why`, `needs_restart` (a running gateway does not notice it), and:

- `made(text)`: the text with the change in it.
- `undone(text, original)`: the text with only this change taken out again, given what the file
  held before `setup`; or None if a person has since changed that very thing.
- `shown(text)`: its lines of the diff. They hold nothing else of the file, and so no key.

A file that does not exist is the empty text. To add a kind, add it to `Change`.
"""

import re
from pathlib import Path
from typing import Annotated, ClassVar, Literal

from pydantic import BaseModel, Field

from chips_hermes.hermes.setup import env_text, yaml_text
from chips_hermes.hermes.setup.plugin import PluginEnabled, PluginFile


class EnvValue(BaseModel, frozen=True):
    kind: Literal["env"] = "env"
    needs_restart: ClassVar[bool] = True
    path: Path
    why: str
    name: str
    value: str = Field(repr=False)
    secret: bool = False

    def made(self, text: str) -> str:
        plain = re.fullmatch(r"[\w.-]+", self.value)
        quoted = self.value.replace("\\", "\\\\").replace("'", "\\'")
        return env_text.assign(text, self.name, self.value if plain else f"'{quoted}'")

    def undone(self, text: str, original: str) -> str | None:
        if env_text.read(text, self.name) != self.value:
            return None
        old = env_text.spelling(original, self.name)
        if old is None:
            return env_text.remove(text, self.name)
        return env_text.assign(text, self.name, old)

    def shown(self, text: str) -> list[str]:
        def line(sign: str, value: str) -> str:
            return f"{sign} {self.name}={'(not shown)' if self.secret and value else value}"

        old = env_text.read(text, self.name)
        return [*([] if old is None else [line("-", old)]), line("+", self.value)]


class YamlValue(BaseModel, frozen=True):
    kind: Literal["yaml"] = "yaml"
    needs_restart: ClassVar[bool] = False
    path: Path
    why: str
    keys: tuple[str, ...]
    value: str

    @property
    def name(self) -> str:
        return ".".join(self.keys)

    def made(self, text: str) -> str:
        return yaml_text.assign(text, self.keys, self.value)

    def undone(self, text: str, original: str) -> str | None:
        if yaml_text.read(text, self.keys) != self.value:
            return None
        old = yaml_text.spelling(original, self.keys)
        if old is None:
            return yaml_text.remove(text, self.keys)
        return yaml_text.assign(text, self.keys, old)

    def shown(self, text: str) -> list[str]:
        old = yaml_text.read(text, self.keys)
        was = [f"- {self.name}: {old}"] if isinstance(old, str) else []
        return [*was, f"+ {self.name}: {self.value}"]


class YamlSwitch(YamlValue, frozen=True):
    """Turns on something that a gateway reads only as it starts."""

    kind: Literal["yaml switch"] = "yaml switch"  # type: ignore[assignment]
    needs_restart: ClassVar[bool] = True
    value: str = "true"


Change = Annotated[
    EnvValue | YamlValue | YamlSwitch | PluginFile | PluginEnabled, Field(discriminator="kind")
]
