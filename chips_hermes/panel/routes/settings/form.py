"""Puts the config's fields as a form has them, and each of their mistakes at its field."""

import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from chips_hermes import config as config_file
from chips_hermes.config import Agent, Config

Value = str | bool | list[str]
_NOT_IN_THE_FORM = ("agents", "hookPort")  # Agents have their own form. The other does nothing.


class Mistake(BaseModel):
    agent: int | None = None  # The index of the agent that has the field.
    field: str
    is_unknown: bool = False  # The config has no such field.
    cause: str
    fix: str


def field_names(model: type[BaseModel]) -> list[str]:
    names = (field.alias or name for name, field in model.model_fields.items())
    return [name for name in names if name not in _NOT_IN_THE_FORM]


def mistakes(fields: dict[str, Any], path: Path) -> list[Mistake]:
    try:
        config_file.validate(fields, path)
    except ValidationError as error:
        return [_mistake(found) for found in error.errors()]
    return []


def sound_part(fields: dict[str, Any], path: Path) -> Config:
    """Give the config that the fields would be without those that are wrong."""
    listed = fields.get("agents")
    entries = listed[: config_file.MOST_AGENTS] if isinstance(listed, list) and listed else [{}]
    agents = tuple(_sound_agent(entry, path) for entry in entries)
    own = fields | {"agents": None}
    config = config_file.validate(_without(own, mistakes(own, path)), path)
    return config.model_copy(update={"agents": agents})


def values(sound: Config | Agent, written: dict[str, Any]) -> dict[str, Value]:
    """Give the fields that are set. One that is wrong is left out, since it may hold a key."""
    found: dict[str, Value] = {}
    for name, field in type(sound).model_fields.items():
        if name in sound.model_fields_set and field.alias in field_names(type(sound)):
            value = getattr(sound, name)
            found[field.alias] = (
                written[field.alias] if isinstance(value, Path) else as_value(value)
            )
    return found


def as_value(value: object) -> Value:
    if isinstance(value, frozenset):
        return sorted(value)
    return value if isinstance(value, bool) else str(value)


def _sound_agent(entry: object, path: Path) -> Agent:
    fields = entry if isinstance(entry, dict) else {}
    sound = _without(fields, mistakes({"agents": [fields]}, path))
    return config_file.validate({"agents": [sound]}, path).agents[0]


def _without(fields: dict[str, Any], found: list[Mistake]) -> dict[str, Any]:
    wrong = {mistake.field for mistake in found}
    if "" in wrong:  # A name that is not text hides every other mistake.
        return {}
    return {name: value for name, value in fields.items() if name not in wrong}


def _mistake(error: ErrorDetails) -> Mistake:
    cause, fix = config_file.explain(error)
    agent, place = None, error["loc"]
    if len(place) > 1 and place[0] == "agents":
        agent, place = int(place[1]), place[2:]
    field, is_unknown = str(place[0]) if place else "", error["type"] == "extra_forbidden"
    if field and not is_unknown:  # It stands beside its field, whose name in the file means little.
        cause = re.sub(r'^"[^"]*"', "The list of agents" if field == "agents" else "This", cause)
    return Mistake(
        agent=agent, field=field, is_unknown=is_unknown, cause=f"{cause}.", fix=f"{fix}."
    )
