"""What a user of the Node bridge has on disk. It is only ever read."""

import asyncio
import logging
import os
import re
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from chips_hermes.base.display import printable
from chips_hermes.base.jsonfile import read_object
from chips_hermes.base.paths import Paths
from chips_hermes.bridge.runtime.config import Inheritance
from chips_hermes.chips import local
from chips_hermes.chips.keys import Kept
from chips_hermes.config import Agent, Config, is_default, later_node_folder, locate
from chips_hermes.errors import BridgeError, ConfigError
from chips_hermes.hermes.profile import Profile
from chips_hermes.startup import node_key, node_notices, node_service, profiles

log = logging.getLogger(__name__)

_SESSIONS, _CURSOR = "sessions.json", "chips-state.json"
_LARGEST = 64 * 1024 * 1024  # Its state holds every event that it had not sent.


def state_folder(paths: Paths) -> Path | None:
    """Where the Node bridge of this config last wrote, if there was one."""
    places = [paths.config.parent]
    if is_default(paths.config):
        places.append(later_node_folder())
    elif paths.config.name != "config.json":
        return None  # A second config in that folder is a second bridge, not the heir.
    files = [place / name for place in places for name in (_SESSIONS, _CURSOR)]
    found = [file for file in files if os.access(file, os.F_OK)]
    return max(found, key=lambda file: file.stat().st_mtime).parent if found else None


def default_folders(paths: Paths) -> Path:
    """The Node bridge moved its agents' folders when it moved its config."""
    home_of_config = state_folder(paths) or locate(paths.config).parent
    if home_of_config.resolve() == later_node_folder().resolve():
        return Path.home() / "Chips" / "Agents" / "hermes"
    return Path.home() / "chips-hermes" / "agents"


def left_marker(paths: Paths) -> Path:
    """Written by `leave`, so that the Node bridge's key is not taken over again."""
    return paths.state / "left"


def key(paths: Paths, config: Config, at: str | None) -> Kept | None:
    has_state = state_folder(paths) is not None
    if left_marker(paths).exists() or not (has_state or is_default(paths.config)):
        return None
    service = node_service.find()
    likely = [url for url in (service and service.chips_url, local.server_url()) if url]
    # A keyring may raise a dialog, so only someone who has run the Node bridge is asked.
    return node_key.find(config.name, at=at, likely=likely, keyring=has_state or bool(service))


async def inheritance(paths: Paths, config: Config, *, same_key: bool) -> Inheritance:
    """Read what the Node bridge knew, and warn of what it left behind.

    Its cursor means nothing under another key. Without one, the stream starts from now.
    """
    folder, taking_over = state_folder(paths), not paths.database.exists()
    if taking_over:
        node_notices.warn_of_updater()
    if folder is None:
        return Inheritance(since=None)
    kept = _read(folder / _SESSIONS, paths)
    since = _read(folder / _CURSOR, paths).get("since") if same_key else None
    entries = _table(kept, "made")
    found = await asyncio.gather(*(_made_profile(config, entry) for entry in entries.values()))
    made = {agent: profile for agent, profile in zip(entries, found, strict=True) if profile}
    node_notices.warn_of_approvals(made.values())
    return Inheritance(
        since=_cursor(since),
        sessions=_texts(kept, "sessions"),
        folders=_texts(kept, "folders"),
        profiles=_texts(kept, "profiles"),
        made=made,
        models=_models(_table(kept, "models"), warn=taking_over),
    )


def made_profile_names(paths: Paths) -> list[str]:
    """Name the profiles that the Node bridge made for agents."""
    folder = state_folder(paths)
    entries = _table(_read(folder / _SESSIONS, paths), "made").values() if folder else ()
    names = (entry.get("profile") if isinstance(entry, dict) else entry for entry in entries)
    return [name for name in names if isinstance(name, str) and re.fullmatch(r"[\w-]+", name)]


def _read(path: Path, paths: Paths) -> dict[str, Any]:
    try:
        return read_object(path, largest=_LARGEST) or {}
    except ConfigError as error:
        if paths.database.exists():
            return {}  # Taken over already.
        raise ConfigError(
            f"The Node bridge's state cannot be taken over: {error.cause}",
            "Repair that file, or move it away to go on without what it holds.",
        ) from None


def _cursor(since: object) -> int | None:
    if whole := re.fullmatch(r"([0-9]{1,15})(\.0+)?", str(since).strip()):
        return int(whole[1])
    if since is not None:
        log.warning("The Node bridge's cursor is no number, so what it missed is not answered.")
    return None


def _models(picks: dict[str, Any], *, warn: bool) -> dict[str, str]:
    """Read each pick that is a model's name, or `{model, effort}` as Chips sends one."""
    models = {}
    for agent, pick in picks.items():
        fields = pick if isinstance(pick, dict) else {"model": pick}
        said = {name: value for name, value in fields.items() if value is not None}
        lost = "effort" if "effort" in said else ""
        name = said.get("model")
        # With a field more, such as a provider, the name alone might be another model's.
        if isinstance(name, str) and name.strip() and said.keys() <= {"model", "effort"}:
            models[agent] = name.strip()
        elif said.keys() - {"effort"}:
            lost = "model"
        if lost and warn:
            log.warning(
                "The %s picked for the agent %s is not taken over. "
                "Pick it again on the agent's page in Chips.",
                lost,
                printable(agent[:120]),
            )
    return models


def _table(fields: dict[str, Any], name: str) -> dict[str, Any]:
    table = fields.get(name)
    return table if isinstance(table, dict) else {}


def _texts(fields: dict[str, Any], name: str) -> dict[str, str]:
    return {key: text for key, text in _table(fields, name).items() if isinstance(text, str)}


async def _made_profile(config: Config, entry: object) -> Profile | None:
    fields = entry if isinstance(entry, dict) else {"profile": entry}
    try:
        agent = Agent.model_validate({n: fields.get(n) for n in ("profile", "url", "keyEnv")})
        choices = profiles.candidates(config, agent)
    except (ValidationError, BridgeError):
        log.warning("An agent that the Node bridge made has a profile that cannot be found.")
        return None
    return choices[0] if len(choices) == 1 else (await profiles.settle(choices))[0]
