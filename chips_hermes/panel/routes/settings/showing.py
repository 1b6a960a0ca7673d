"""Gives the config as it is now, however broken, and says whether the bridge goes by it."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from fastapi import APIRouter
from pydantic import BaseModel

from chips_hermes.base import lock
from chips_hermes.base.display import printable, shown
from chips_hermes.base.paths import Paths
from chips_hermes.config import Config, locate
from chips_hermes.errors import BridgeError, ConfigError
from chips_hermes.hermes import made_profiles
from chips_hermes.hermes.home import DEFAULT_PROFILE, find_home, profile_home
from chips_hermes.panel.context import ThePanel
from chips_hermes.panel.routes.settings import form
from chips_hermes.panel.routes.settings.form import Mistake, Value
from chips_hermes.startup import agents, node
from chips_hermes.startup.config_edit import Draft

router = APIRouter()


class ListedAgent(BaseModel):
    index: int | None  # In the config. None for one that only Chips has.
    values: dict[str, Value]
    name: str
    name_in_chips: str
    profile: str
    folder: str
    kind: str
    state: str
    reason: str
    id: str | None


class Settings(BaseModel):
    file: str
    exists: bool
    read_only: bool = False
    unreadable: str = ""  # Why the file gives no fields at all, and the fix.
    revision: str = ""  # An edit names the one that it was made on.
    values: dict[str, Value] = {}
    defaults: dict[str, Value] = {}
    mistakes: list[Mistake] = []
    agents: list[ListedAgent] = []
    profiles: list[str] = []  # Hermes's, on this machine.


class Uptake(BaseModel):
    """Whether the bridge goes by the config."""

    state: Literal["applied", "pending", "refused", "no_bridge"]
    refusal: str = ""
    waiting: list[str] = []  # The fields whose change waits for the bridge's next start.


@router.get("")
def settings(panel: ThePanel) -> Settings:
    path = locate(panel.paths.config)
    file, exists = printable(shown(path)), os.path.lexists(path)
    try:
        draft = Draft.of(path)
    except ConfigError as error:
        return Settings(file=file, exists=exists, unreadable=str(error))
    config = form.sound_part(draft.fields, path)
    return Settings(
        file=file,
        exists=exists,
        read_only=draft.is_read_only,
        revision=draft.revision,
        values=form.values(config, draft.fields),
        defaults=_defaults(panel.paths),
        mistakes=form.mistakes(draft.fields, path),
        agents=_agents(panel.paths, config, draft.agents),
        profiles=_profiles(find_home(config.hermes_home)),
    )


@router.get("/uptake")
async def uptake(panel: ThePanel) -> Uptake:
    try:
        said = await panel.ask("config")
    except BridgeError:
        return Uptake(state="pending" if lock.holder(panel.paths) else "no_bridge")
    if said["behind"]:
        return Uptake(state="pending", waiting=said["waiting"])
    state: Literal["refused", "applied"] = "refused" if said["refusal"] else "applied"
    return Uptake(state=state, refusal=said["refusal"], waiting=said["waiting"])


def _defaults(paths: Paths) -> dict[str, Value]:
    found = {
        name: form.as_value(value)
        for field, value in Config()
        if value is not None
        and (name := Config.model_fields[field].alias) in form.field_names(Config)
    }
    return found | {
        "folders": shown(node.default_folders(paths)),
        "hermesHome": shown(find_home()),
        "ownProfiles": bool(node.made_profile_names(paths)),
    }


def _agents(paths: Paths, config: Config, written: list[Any]) -> list[ListedAgent]:
    listed = []
    for index, agent in enumerate(agents.everyone(paths, config)):
        own: dict[str, Any] = {"index": None, "values": {}}
        if index < len(config.agents):
            entry = written[index] if written else {}
            own = {"index": index, "values": form.values(config.agents[index], entry)}
        folder = agent["folder"] and shown(Path(agent["folder"]))
        listed.append(ListedAgent.model_validate(agent | own | {"folder": folder}))
    return listed


def _profiles(home: Path) -> list[str]:
    """Name the profiles that a person made. Those that the bridge made are their agents' own."""
    names: set[str] = set()
    with suppress(OSError):  # The form must open, since it is where a wrong home is put right.
        homes = set(profile_home(home, "any").parent.glob("[a-z0-9]*/"))
        names = {printable(own.name) for own in homes.difference(made_profiles.in_home(home))}
    return [DEFAULT_PROFILE, *sorted(names - {DEFAULT_PROFILE})]
