"""Makes a profile with another's settings and skills, but not its memory or its messaging.

`hermes profile create` copies memory, and on 0.19 the bots' tokens too, into a folder that the
gateway serves at once. So the profile is put together out of sight, and appears by one rename.
"""

import asyncio
import io
import re
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from dotenv.parser import parse_stream

from chips_hermes.base import redact
from chips_hermes.base.paths import write_private
from chips_hermes.base.textfile import read_text
from chips_hermes.errors import HermesError
from chips_hermes.hermes import made_profiles, plugin
from chips_hermes.hermes.command import Command
from chips_hermes.hermes.settings import KEY
from chips_hermes.hermes.setup import files, yaml_text
from chips_hermes.hermes.setup.changes import EnvValue
from chips_hermes.hermes.setup.journal import edited
from chips_hermes.hermes.setup.plugin import lacking

_FOLDERS = ("memories", "sessions", "skills", "logs", "cron", "home", "workspace")
# Each is the name of a section in config.yaml and, in capitals, the start of its variables.
_MESSAGING = """
    a2a api_server bluebubbles buzz dingtalk discord email feishu gateway_allow gateway_allowed
    gateway_multiplex gateway_relay google_chat hass homeassistant irc line matrix mattermost
    msgraph_webhook ntfy photon qq qqbot raft relay signal simplex slack sms teams telegram twilio
    webhook wecom wecom_callback weixin whatsapp whatsapp_cloud yuanbao
"""
# By these a platform that a plugin or a later Hermes adds gives itself away.
_OF_A_PLATFORM = re.compile(r"(.+)_(BOT_TOKEN|ALLOWED_USERS|ALLOW_ALL_USERS|HOME_CHANNEL)")
_OF_THE_GATEWAY = ("platforms", "multiplex_profiles", "profile_routes")
_OUTSIDE_MEMORY = ("memory", "provider")  # Its account would be the source's.
_DELETE_WITHIN = 60.0
_FIX = "Correct that."


def make(source: Path, home: Path, *, with_plugin: bool) -> None:
    """Make the profile, unless it has been made. Blocks, and raises BridgeError."""
    draft = made_profiles.draft_of(home)
    with files.explained(home, _FIX):
        if (home / made_profiles.MARK).exists():
            return
        shutil.rmtree(draft, ignore_errors=True)
        try:
            home.parent.mkdir(mode=0o700, exist_ok=True)
            draft.mkdir(mode=0o700)
            _fill(draft, source, with_plugin=with_plugin)
            draft.rename(home)
        except shutil.Error:
            raise files.Unfit(f"could not be given the skills and plugins in {source}") from None
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def give_key(home: Path) -> None:
    """Write a fresh key for this profile alone. Raises HermesError."""
    path, key = home / ".env", secrets.token_hex(32)
    redact.remember(key)
    change = EnvValue(path=path, name=KEY, value=key, why="")
    files.replace(path, edited(path, files.read_bytes(path), [change]), private=True)


async def delete(home: Path) -> None:
    """Delete a profile, with Hermes's own command if that works: it has the gateway let go."""
    if home.is_dir() and not home.is_symlink():
        with suppress(HermesError, TimeoutError):
            async with asyncio.timeout(_DELETE_WITHIN):
                await Command(home.parent.parent).run("profile", "delete", home.name, "--yes")
    with files.explained(home, _FIX):
        for folder in (home, made_profiles.draft_of(home)):
            if folder.is_symlink():
                folder.unlink()
            elif folder.is_dir():
                await asyncio.to_thread(shutil.rmtree, folder)


def _fill(draft: Path, source: Path, *, with_plugin: bool) -> None:
    env = read_text(source / ".env", errors="replace") or ""
    # Comments are left out, since a token that is not in use is often kept in one.
    lines = [(it.key, it.original.string) for it in parse_stream(io.StringIO(env)) if it.key]
    with files.explained(source / "config.yaml", _FIX):
        config = files.read_text(source / "config.yaml")
        platforms = _platforms([name for name, _ in lines], config)
        config = _without_messaging(config, platforms)
    kept = (line.strip() + "\n" for name, line in lines if not _is_of(name, platforms))
    write_private(draft / ".env", "".join(kept))
    files.replace(draft / "config.yaml", files.encode(config, None))

    if (source / "SOUL.md").is_file():
        shutil.copyfile(source / "SOUL.md", draft / "SOUL.md")
    for name in ("skills", "plugins"):
        _copy_folder(source / name, draft / name)
    for name in _FOLDERS:
        (draft / name).mkdir(exist_ok=True)
    for change in list(lacking(draft)) if with_plugin else ():
        files.replace(change.path, edited(change.path, files.read_bytes(change.path), [change]))
    write_private(draft / made_profiles.MARK, "chips-hermes made this profile for an agent.\n")


def _copy_folder(source: Path, target: Path) -> None:
    """Copy what links lead to, so that neither profile can change the other's through one."""

    def left_out(folder: str, names: list[str]) -> list[str]:
        ours = [plugin.NAME] if Path(folder) == source and source.name == "plugins" else []
        dangling = [name for name in names if not Path(folder, name).exists()]
        return ["__pycache__", *ours, *dangling]

    if source.is_dir():
        shutil.copytree(source, target, ignore=left_out, copy_function=shutil.copy)


def _platforms(variables: Iterable[str], config: str) -> set[str]:
    found = {match[1].lower() for match in map(_OF_A_PLATFORM.fullmatch, variables) if match}
    for section in (("platforms",), ("gateway", "platforms")):
        if isinstance(named := yaml_text.read(config, section), dict):
            found |= {str(name).lower().replace("-", "_") for name in named}
    return {*_MESSAGING.split(), *found} - {"gateway"}


def _is_of(name: str, platforms: set[str]) -> bool:
    return any(f"{name.lower()}_".startswith(f"{platform}_") for platform in platforms)


def _without_messaging(config: str, platforms: set[str]) -> str:
    for keys in list(_unwanted(config, platforms)):
        config = yaml_text.remove(config, keys)
    if left := next(_unwanted(config, platforms), None):
        raise files.Unfit(f"is written so that {'.'.join(left)} cannot be left out of a copy")
    return config


def _unwanted(config: str, platforms: set[str]) -> Iterator[yaml_text.Keys]:
    if yaml_text.read(config, _OUTSIDE_MEMORY):
        yield _OUTSIDE_MEMORY
    for section in ((), ("gateway",)):
        settings = yaml_text.read(config, section)
        for name in map(str, settings) if isinstance(settings, dict) else ():
            is_variable = name.isupper() and _is_of(name, platforms)
            if is_variable or name in platforms or name in _OF_THE_GATEWAY:
                yield (*section, name)
