"""Says which Hermes this page's routes mean, and when it must be left alone."""

from pathlib import Path

from chips_hermes.hermes.home import find_home
from chips_hermes.panel import trial
from chips_hermes.panel.context import Panel
from chips_hermes.panel.errors import Refusal

INSTALL, UPDATE = "hermes.install", "hermes.update"  # The kinds of its jobs.


def home_of(panel: Panel) -> Path:
    return find_home(panel.config().hermes_home)


def refuse_if_not_now(panel: Panel) -> None:
    trial.refuse(panel.paths)
    if panel.jobs.running() in (INSTALL, UPDATE):
        raise Refusal("busy", "Hermes is being changed.", "Try again once that has ended.", 409)
