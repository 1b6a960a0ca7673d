"""Keeps what is pressed in `try` away from the person's real files and their real Hermes."""

import os
from collections.abc import Iterable
from pathlib import Path

from chips_hermes.base.paths import Paths
from chips_hermes.panel.errors import Refusal
from chips_hermes.service.running import Obstacle, is_trial, refusal

_LEAD_TO_HERMES = {"hermesHome", "hermesBin", "url", "manageGateway"}


def refuse(paths: Paths) -> None:
    """Raise in a trial. Its HOME is scratch, but not its service manager or its HERMES_BIN."""
    if is_trial(paths):
        error = refusal(Obstacle.TRIAL)
        raise Refusal("trial", error.cause, error.fix)


def allows(paths: Paths, folder: Path) -> bool:
    if not is_trial(paths):
        return True
    return Path(os.path.realpath(folder)).is_relative_to(Path.home().resolve().parent)


def refuse_outside(paths: Paths, folder: Path) -> None:
    if not allows(paths, folder):
        raise Refusal("trial", "A trial keeps to its own folder.", "Choose one under ~.")


def refuse_another_hermes(paths: Paths, fields: Iterable[str]) -> None:
    if is_trial(paths) and _LEAD_TO_HERMES.intersection(fields):
        raise Refusal("trial", "A trial keeps to its own Hermes.", "Leave that field as it is.")
