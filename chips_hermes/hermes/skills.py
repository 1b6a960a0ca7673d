"""A profile's skills, each under the name by which Hermes's own chats run it as a command."""

import asyncio
import os
import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from chips_hermes.base.textfile import read_text
from chips_hermes.base.wire import Tolerant
from chips_hermes.errors import ConfigError
from chips_hermes.hermes.client import Client
from chips_hermes.hermes.settings import setting

FILE = "SKILL.md"
_FRONT_MATTER = re.compile(r"\A---[ \t]*\n(.*?)\n---[ \t]*(?:\n|\Z)", re.DOTALL)
_FIELD = re.compile(r"^(\w+):[ \t]*(.*)$", re.MULTILINE)
_NEVER_SKILLS = re.compile(
    r"\.(git|github|hub|archive|curator_backups|locks|venv|[tn]ox|\w+_cache)"
    r"|venv|node_modules|site-packages|__pycache__"
)
_PARTS_OF_A_SKILL = ("assets", "references", "scripts", "templates")
_MOST_FOLDERS = 20_000
_PLATFORM = "macos" if sys.platform == "darwin" else sys.platform


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    path: Path | None = None  # Of its SKILL.md, if that is on this machine.

    @property
    def command(self) -> str:
        plain = re.sub(r"[^\w-]", "", re.sub(r"[ _]", "-", self.name.lower()))
        return re.sub(r"-+", "-", plain).strip("-")


class _Listed(Tolerant):
    name: str = ""
    description: str = ""


class _Listing(Tolerant):
    data: tuple[_Listed, ...] = ()


async def installed(client: Client, section: object) -> dict[str, Skill]:
    """List them by command. `section` is config.yaml's `skills`. Raises HermesError.

    The files come first: the gateway's list lacks their text, and on 0.22.2 it answers 500.
    """
    if home := client.profile.home:
        found = await asyncio.to_thread(lambda: list(_on_disk(home, section)))
    else:
        listed = _Listing.model_validate(await client.call("GET", "/v1/skills")).data
        found = [Skill(each.name, each.description) for each in listed]
    return {skill.command: skill for skill in reversed(found) if skill.command}


def text_of(skill: Skill, session: str) -> str | None:
    """Read a skill's instructions, with the two variables that Hermes fills in."""
    with suppress(ConfigError):
        if skill.path and (text := read_text(skill.path, errors="replace")):
            text = text.replace("${HERMES_SKILL_DIR}", str(skill.path.parent))
            return text.replace("${HERMES_SESSION_ID}", session).strip()
    return None


def _on_disk(home: Path, section: object) -> Iterator[Skill]:
    disabled = {
        *_strings(setting(section, "disabled")),
        *_strings(setting(section, "platform_disabled", "api_server")),
    }
    others = map(os.path.expandvars, _strings(setting(section, "external_dirs")))
    for folder in ("skills", *map(os.path.expanduser, others)):
        for path in sorted(_files(home / folder)):
            with suppress(ConfigError):
                skill = _described(path, read_text(path, errors="replace") or "")
                if skill and skill.name not in disabled:
                    yield skill


def _files(top: Path) -> Iterator[Path]:
    seen: set[str] = set()
    for folder, below, files in os.walk(top, followlinks=True):
        real = os.path.realpath(folder)
        if real in seen or len(seen) >= _MOST_FOLDERS:
            below.clear()
            continue
        seen.add(real)
        own = _PARTS_OF_A_SKILL if FILE in files else ()
        below[:] = [name for name in below if not (name in own or _NEVER_SKILLS.fullmatch(name))]
        if FILE in files:
            yield Path(folder, FILE)


def _described(path: Path, text: str) -> Skill | None:
    """Give None for a skill of another operating system."""
    front = _FRONT_MATTER.match(text)
    fields = _fields(front[1]) if front else {}
    platforms = [each.lower() for each in _strings(fields.get("platforms"))]
    if platforms and not {_PLATFORM, sys.platform} & set(platforms):
        return None
    lines = (line.strip() for line in text[front.end() if front else 0 :].splitlines())
    opening = next((line for line in lines if line and not line.startswith("#")), "")
    name, description = fields.get("name") or path.parent.name, fields.get("description") or opening
    return Skill(str(name), str(description), path)


@lru_cache(maxsize=1000)
def _fields(front_matter: str) -> dict[str, object]:
    from ruamel.yaml import YAML
    from ruamel.yaml.error import YAMLError

    try:
        fields = YAML(typ="base", pure=True).load(front_matter)
    except (YAMLError, RecursionError):
        # Hermes too takes such a skill, as one with a colon in its description, line by line.
        fields = dict(_FIELD.findall(front_matter))
        fields["platforms"] = re.findall(r"\w+", fields.get("platforms", ""))
    if not isinstance(fields, dict):
        return {}
    texts = {name: value for name, value in fields.items() if isinstance(value, str)}
    return texts | {"platforms": _strings(fields.get("platforms"))}


def _strings(value: object) -> list[str]:
    values = value if isinstance(value, list) else [value]
    return [each.strip() for each in values if isinstance(each, str) and each.strip()]
