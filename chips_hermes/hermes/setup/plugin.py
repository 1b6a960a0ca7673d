"""The changes that install the plugin in a profile's home, and enable it."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import ClassVar, Literal

from pydantic import BaseModel, Field

from chips_hermes.hermes import plugin
from chips_hermes.hermes.setup import files, yaml_text

_ENABLED = ("plugins", "enabled")
_WHY = "questions, the dial, steering, and commands in the agent's folder"


class PluginFile(BaseModel, frozen=True):
    kind: Literal["plugin file"] = "plugin file"
    needs_restart: ClassVar[bool] = True
    path: Path
    why: str = "part of the chips plugin"
    name: str = "the chips plugin"
    text: str = Field(repr=False)

    def made(self, text: str) -> str:
        return self.text

    def undone(self, text: str, original: str) -> str | None:
        return original if text == self.text else None

    def shown(self, text: str) -> list[str]:
        return [f"+ {len(self.text.splitlines())} lines{', in place of the old' * bool(text)}"]


class PluginEnabled(BaseModel, frozen=True):
    """`hermes plugins enable` would drop the file's comments."""

    kind: Literal["plugin enabled"] = "plugin enabled"
    needs_restart: ClassVar[bool] = True
    path: Path
    why: str = _WHY
    name: str = ".".join(_ENABLED)

    def made(self, text: str) -> str:
        if yaml_text.read(text, _ENABLED) is None:
            return yaml_text.assign(text, _ENABLED, json.dumps([plugin.NAME]))
        return yaml_text.add_item(text, _ENABLED, plugin.NAME)

    def undone(self, text: str, original: str) -> str | None:
        if not is_enabled(text):
            return None
        if yaml_text.read(text, _ENABLED) != [plugin.NAME]:
            return yaml_text.remove_item(text, _ENABLED, plugin.NAME)
        if yaml_text.spelling(original, _ENABLED) is None:
            return yaml_text.remove(text, _ENABLED)
        return yaml_text.remove_item(text, _ENABLED, plugin.NAME)

    def shown(self, text: str) -> list[str]:
        return [f"+ {self.name}: {plugin.NAME}"]


def is_enabled(config: str) -> bool:
    enabled = yaml_text.read(config, _ENABLED)
    return isinstance(enabled, list) and plugin.NAME in enabled


def lacking(home: Path) -> Iterator[PluginFile | PluginEnabled]:
    for name, text in plugin.shipped().items():
        path = plugin.folder(home) / name
        if files.read_text(path) != text:
            yield PluginFile(path=path, text=text)
    config = home / "config.yaml"
    with files.explained(config):
        if not is_enabled(files.read_text(config)):
            yield PluginEnabled(path=config)


def clear_away(folder: Path) -> None:
    """What the plugin and Python made beside it, once its own files are gone."""
    if not (folder / plugin.MANIFEST).exists():
        for made in ("turns", "__pycache__"):
            shutil.rmtree(folder / made, ignore_errors=True)
        if folder.is_dir() and not any(folder.iterdir()):
            folder.rmdir()
