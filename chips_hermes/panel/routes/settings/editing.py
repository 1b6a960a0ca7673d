"""Checks and saves the fields of the config or of one agent, and removes an agent."""

import re
from typing import Literal

from fastapi import APIRouter
from pydantic import BaseModel

from chips_hermes.base.display import quoted
from chips_hermes.base.paths import Paths
from chips_hermes.config import MOST_AGENTS, Agent, Config, locate
from chips_hermes.errors import BridgeError, ConfigError
from chips_hermes.panel import trial
from chips_hermes.panel.context import ThePanel
from chips_hermes.panel.routes.settings import form, saving
from chips_hermes.panel.routes.settings.form import Mistake, Value
from chips_hermes.panel.routes.settings.saving import Outcome
from chips_hermes.startup import agents
from chips_hermes.startup.config_edit import Draft

router = APIRouter()

_HOW_HERMES_IS_REACHED = {"profile", "url", "keyEnv"}


class ConfigEdit(BaseModel):
    revision: str
    agent: int | Literal["new"] | None = None  # Whose fields they are, if not the config's own.
    fields: dict[str, Value | None]  # Only those that change. None, or a blank, takes one out.


class Removal(BaseModel):
    revision: str
    agent: int


@router.post("/check")
def check_settings(edit: ConfigEdit, panel: ThePanel) -> Outcome:
    """Find an edit's mistakes. Nothing is saved, and Hermes is not asked."""
    before = Draft.of(locate(panel.paths.config))
    return Outcome(mistakes=_Edited(before, edit, panel.paths).mistakes())


@router.post("/save")
async def save_settings(edit: ConfigEdit, panel: ThePanel) -> Outcome:
    def save(before: Draft) -> Outcome:
        edited = _Edited(before, edit, panel.paths)
        found = edited.mistakes()
        outcome = Outcome(mistakes=found) if found else edited.ask_hermes()
        if not outcome.mistakes:
            edited.draft.save()
        return outcome

    return await saving.change(panel, edit.revision, save)


@router.post("/remove-agent")
async def remove_agent(removal: Removal, panel: ThePanel) -> Outcome:
    def remove(draft: Draft) -> Outcome:
        agents.refuse_to_remove_main(form.sound_part(draft.fields, draft.file), removal.agent)
        draft.without_agent(removal.agent).save()
        return Outcome()

    return await saving.change(panel, removal.revision, remove)


class _Edited:
    """The config as an edit would leave it."""

    def __init__(self, before: Draft, edit: ConfigEdit, paths: Paths) -> None:
        self._before, self._is_new = before, edit.agent == "new"
        self._paths, self._path = paths, locate(paths.config)
        self._changes = changes = _changes(edit)
        trial.refuse_another_hermes(paths, changes)
        self._index: int | None
        if edit.agent is None:
            self.draft, self._index = before.with_fields(changes), None
        elif edit.agent == "new":
            entry = {field: value for field, value in changes.items() if value is not None}
            self.draft = before.with_agent(entry)
            self._index = len(self.draft.agents) - 1
        else:
            self.draft, self._index = before.with_agent_fields(edit.agent, changes), edit.agent
        self._config = form.sound_part(self.draft.fields, self._path)

    def mistakes(self) -> list[Mistake]:
        """List those that the edit makes. Older ones elsewhere can be mended one at a time."""
        older = form.mistakes(self._before.fields, self._path)
        if self._index is not None and self._index >= MOST_AGENTS:
            older = []  # That there are too many is this agent's own mistake.
        found = [
            mistake
            for mistake in form.mistakes(self.draft.fields, self._path)
            if self._touches(mistake) or (mistake.field == "agents" and mistake not in older)
        ]
        for mistake in found:
            if mistake.field == "agents":  # Two have one name, or there are too many.
                mistake.agent, mistake.field = self._index, "name"
        if found:
            return found
        owner = self._config if self._index is None else self._config.agents[self._index]
        for field in sorted(self._changes.keys() & {"folder", "folders"}):
            if folder := getattr(owner, field, None):
                trial.refuse_outside(self._paths, folder)
                found += saving.folder_mistakes(folder, field, self._index)
        return found

    def ask_hermes(self) -> Outcome:
        """Find out whether an agent that is new, or is reached another way, has its profile."""
        if self._index is None or not (self._is_new or _HOW_HERMES_IS_REACHED & {*self._changes}):
            return Outcome()
        agent = self._config.agents[self._index]
        try:
            health = agents.health(self._config, agent)
        except BridgeError as error:
            lacks_profile = isinstance(error, agents.NoSuchProfile)
            if not (lacks_profile or agent.key_env or agent.url):
                raise
            field = "profile" if lacks_profile else "keyEnv"
            mistake = Mistake(agent=self._index, field=field, cause=error.cause, fix=error.fix)
            return Outcome(mistakes=[mistake])
        if agents.needs_mending(health):
            return Outcome(warning=f"{health.reason} {health.fix}")
        return Outcome()

    def _touches(self, mistake: Mistake) -> bool:
        return mistake.agent == self._index and mistake.field in self._changes


def _changes(edit: ConfigEdit) -> dict[str, object]:
    """Put what was typed as a person would write it in the file."""
    known = form.field_names(Config if edit.agent is None else Agent)
    changes: dict[str, object] = {}
    for field, given in edit.fields.items():
        value: object = (given.strip() or None) if isinstance(given, str) else given
        if value is not None and field not in known:
            raise ConfigError(f"{quoted(field)} is not a field.", f"Use {', '.join(known)}.")
        if field == "runsAtOnce" and re.fullmatch("[0-9]{1,9}", str(value)):
            value = int(str(value))
        changes[field] = value
    return changes
