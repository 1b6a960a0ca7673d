"""Where the settings and the reminders attach to the bridge, which knows nothing of them."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from chips_hermes.turn.state import Turn


@dataclass
class Hooks:
    """Each plain function is called after a commit, and must be quick. A `str` is a room's id."""

    connected: list[Callable[[], None]] = field(default_factory=list)
    agents_changed: list[Callable[[], None]] = field(default_factory=list)
    # Before each request for a run. What it returns is added to the request's body.
    before_run: list[Callable[[str], Awaitable[dict[str, Any]]]] = field(default_factory=list)
    # Paragraphs for a run's instructions.
    instructions: list[Callable[[str], str]] = field(default_factory=list)
    dial_turned: list[Callable[[], None]] = field(default_factory=list)
    # What the plugin is to set on a room's next run: see `plugin.tuning`.
    tuning: list[Callable[[str], dict[str, Any]]] = field(default_factory=list)
    # The room's `reading` of its context window has changed.
    measured: list[Callable[[str], None]] = field(default_factory=list)
    # Called inside the transaction that ends a turn, so that what follows from it is never lost.
    turn_ended: list[Callable[[str, Turn], None]] = field(default_factory=list)
    # Before the sessions of a room that the owner deleted are. One that raises Away is repeated.
    deleting: list[Callable[[str], Awaitable[None]]] = field(default_factory=list)
