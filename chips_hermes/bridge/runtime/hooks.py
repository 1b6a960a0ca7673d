"""The moments at which a part or a feature can join in. A `str` is a conversation's id."""

from collections.abc import Awaitable, Callable
from typing import Any, Generic, ParamSpec, Protocol

from chips_hermes.bridge.runtime.failures import FailurePolicy
from chips_hermes.chips.events import Message
from chips_hermes.chips.outgoing import Usage
from chips_hermes.hermes.events import Event
from chips_hermes.turn.request import Request
from chips_hermes.turn.state import Turn

P = ParamSpec("P")


class Hook(Generic[P]):
    """Tells its listeners that something happened, in the transaction that stores it or just after.

    A listener is a quick, plain function. If it raises, only its own changes are undone.
    """

    def __init__(self, failures: FailurePolicy, happening: str) -> None:
        self._failures, self._work = failures, f"Acting on {happening}"
        self._listeners: list[Callable[P, None]] = []

    def add(self, listener: Callable[P, None]) -> None:
        self._listeners.append(listener)

    def fire(self, *args: P.args, **kwargs: P.kwargs) -> None:
        for listener in self._listeners:
            with self._failures.change(self._work):
                listener(*args, **kwargs)


class Finisher(Protocol):
    """Has work to do between the end of a run and its reply."""

    def has_work(self, conversation: str) -> bool:
        """Say at once whether there may be any. If not, the reply does not wait."""

    async def finish(self, conversation: str, turn: Turn) -> str | None:
        """Do it, perhaps again after a restart, and name the commit that the reply shows."""


class Hooks:
    """Every hook of one bridge."""

    def __init__(self, failures: FailurePolicy) -> None:
        # Chips's replay is over: at the start, and after each reconnection.
        self.connected: Hook[[]] = Hook(failures, "a connection to Chips")
        # A new state's stream starts from now, so what happened before will not be replayed.
        self.past_missed: Hook[[]] = Hook(failures, "a new state")
        self.reconfigured: Hook[[]] = Hook(failures, "a change of the config")
        self.health_changed: Hook[[]] = Hook(failures, "a change in Hermes's health")
        # A profile has been asked how it is, as each is twice a minute, whatever it answered.
        self.health_checked: Hook[[]] = Hook(failures, "a check of Hermes's health")
        self.agents_changed: Hook[[]] = Hook(failures, "a change of agents or rooms")
        self.left: Hook[str] = Hook(failures, "an agent's leaving a room")
        self.returned: Hook[str] = Hook(failures, "an agent's return to a room")
        # Its room is deleted, so none of its words may be kept, though its sessions may stay.
        self.wiped: Hook[str] = Hook(failures, "the erasing of a room")
        self.message_taken: Hook[str, Message] = Hook(failures, "a message")
        self.request_begun: Hook[str, Request] = Hook(failures, "the start of a turn")
        self.dial_turned: Hook[[]] = Hook(failures, "a turn of the dial")
        # A turn's run may make no more calls. With True it completed, and its sub-agents go on.
        self.run_closed: Hook[str, Turn, bool] = Hook(failures, "the end of a run")
        # The `spent` of a turn that a feature called for has grown.
        self.spent: Hook[str, Turn] = Hook(failures, "a turn's cost")
        # Chips is told of a part of any run's cost, perhaps after that run has ended.
        self.cost_told: Hook[Usage] = Hook(failures, "a report of a cost")
        # The turn with this id cannot be read, and is failed without an end of its own.
        self.turn_lost: Hook[str, str] = Hook(failures, "the loss of a turn")
        # The conversation's `reading` of its context window has changed.
        self.measured: Hook[str] = Hook(failures, "a reading of the context window")
        self.undelivered: Hook[str, dict[str, Any]] = Hook(failures, "a refusal from Chips")
        # By its owner's name, under which a call that fails is kept, and made again at a start.
        self.turn_ended: dict[str, Callable[[str, Turn], None]] = {}

        # The rest are asked for something. If one raises, the work that asked fails.

        # Whether the conversation's turns and events must wait. Notify `Changes` when that ends.
        self.holds: list[Callable[[str], bool]] = []
        # Before each request for a run. What it returns is added to the request's body.
        self.before_run: list[Callable[[str], Awaitable[dict[str, Any]]]] = []
        self.finishers: list[Finisher] = []
        # Paragraphs for the input of a turn's first run, before its messages.
        self.briefing: list[Callable[[str, Request], Awaitable[list[str]]]] = []
        # A paragraph for a run's instructions.
        self.instructions: list[Callable[[str], str]] = []
        # What the plugin is to set on the next run: see `hermes_plugin.tuning`.
        self.tuning: list[Callable[[str], dict[str, Any]]] = []
        # Given a turn's id and news of one of its sub-agents, even late. Returns that, as marked.
        self.subagents: list[Callable[[str, str, Event], Event]] = []
        # Erases what a conversation left outside the state, before its sessions are deleted.
        self.erasers: list[Callable[[str], Awaitable[None]]] = []

    def is_held(self, conversation: str) -> bool:
        return any(holds(conversation) for holds in self.holds)

    def show_subagent(self, conversation: str, turn: str, event: Event) -> Event:
        for mark in self.subagents:
            event = mark(conversation, turn, event)
        return event
