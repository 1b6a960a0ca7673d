"""Saves an edit only over the config that it was made on, and has the bridge take it up."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from chips_hermes.errors import BridgeError, ConfigError
from chips_hermes.panel.context import Panel
from chips_hermes.panel.errors import Refusal
from chips_hermes.panel.routes.settings.form import Mistake
from chips_hermes.startup import config_edit
from chips_hermes.startup.config_edit import ChangedElsewhere, Draft
from chips_hermes.startup.preflight import check_folder


class Outcome(BaseModel):
    mistakes: list[Mistake] = []  # With any, nothing was saved.
    warning: str = ""  # Why an agent that was saved cannot answer yet.


async def change(panel: Panel, revision: str, edit: Callable[[Draft], Outcome]) -> Outcome:
    """Run an edit, which saves its draft, while no command changes the config."""

    def locked() -> Outcome:
        with config_edit.editing(panel.paths.config, may_make=True) as file:
            draft = Draft.of(file)
            if draft.revision != revision:
                raise ChangedElsewhere(file)
            return edit(draft)

    try:
        outcome = await asyncio.to_thread(locked)
    except ChangedElsewhere as error:
        raise Refusal("config_changed", error.cause, error.fix, 409) from None
    if not outcome.mistakes:
        with suppress(BridgeError):  # It is saved all the same. /uptake says how the bridge stands.
            await panel.ask("reload")
    return outcome


def folder_mistakes(folder: Path, field: str, agent: int | None = None) -> list[Mistake]:
    try:
        check_folder(folder)
    except ConfigError as error:
        return [Mistake(agent=agent, field=field, cause=error.cause, fix="Choose another folder.")]
    return []
