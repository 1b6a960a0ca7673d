"""The chats that a profile's gateway has come to know, as `hermes send` names them."""

from collections.abc import Mapping
from pathlib import Path

from pydantic import ValidationError

from chips_hermes.base.textfile import read_text
from chips_hermes.base.wire import Tolerant
from chips_hermes.errors import ConfigError

_NO_CHANNELS = ("local", "api_server", "webhook")


class _Chat(Tolerant):
    id: str | int = ""
    name: str = ""


class _Directory(Tolerant):
    platforms: Mapping[str, tuple[_Chat, ...]] = {}


def known(home: Path) -> dict[str, str]:
    """Give each target with its chat's name. One that is not among them may work all the same."""
    try:
        directory = _Directory.model_validate_json(read_text(home / "channel_directory.json") or "")
    except (ConfigError, ValidationError):
        return {}
    found = {}
    for platform, chats in directory.platforms.items():
        if chats and platform not in _NO_CHANNELS:
            found[platform] = ""
            found |= {f"{platform}:{chat.id}": chat.name for chat in chats if chat.id}
    return found
