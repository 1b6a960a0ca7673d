"""Places each of Hermes's turns: in a run of the bridge's, or outside them all.

A hook places a run by the mark in its input. Hermes may skip a hook, but never a middleware, so one
of those sees every turn before it can call a tool. A turn that it knows for the bridge's, and that
the hook did not place, is `UNPLACED`.
"""

import re
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from enum import Enum, auto
from typing import Any, NamedTuple

from . import host, offering, tuning
from .link import Link

# The bridge writes the first in a run's input, and the second in its instructions.
_HEADING = re.compile(r"\[Chips, [^\]\n]*, ref ([0-9a-z]{12}\.[0-9]+)\]")
GUARDED = "The chips plugin guards this run."
_BRIDGES_SESSION = "chips-"
_API = "api_server"
_REMEMBERED = 10_000
_LONGEST_WORDS = 20_000


class Role(Enum):
    MAIN = auto()
    SUBAGENT = auto()
    UNBIDDEN = auto()  # Hermes began it by itself in the run's session, as its review for memories.


class Run(NamedTuple):
    """An agent's place in one of the bridge's runs."""

    link: Link
    role: Role
    agent: str = ""  # A sub-agent's first session.
    key: str = ""  # Hermes's id for the run that a sub-agent works for.


class Outside(Enum):
    FOREIGN = auto()  # Not the bridge's, so it is left alone.
    UNPLACED = auto()  # The bridge's, but of which run is not known.


class _Turn(NamedTuple):
    """One `run_conversation`, as Hermes names it."""

    id: str
    task: str
    session: str
    platform: str

    @classmethod
    def of(cls, given: dict[str, Any]) -> "_Turn":
        names = ("turn_id", "task_id", "session_id", "platform")
        return cls(*(str(given.get(name) or "") for name in names))

    @property
    def may_be_the_bridges(self) -> bool:
        return self.platform in ("", _API) or self.session.startswith(_BRIDGES_SESSION)


Place = Run | Outside

# The place of the tool call that is being made, for whatever that call starts.
calling: ContextVar[Place | None] = ContextVar("chips_place", default=None)
# By kind and id. A session has the place of its newest turn.
_known: dict[tuple[str, str], Place] = {}
_lock = threading.Lock()


def find(turn_id: str = "", task_id: str = "", session_id: str = "", **_: object) -> Place:
    """Place a call. One that code makes has no turn, and takes the place of the code's own call."""
    if place := _known.get(("turn", turn_id)) or calling.get():
        return place
    seen = (_known.get(key) for key in (("task", task_id), ("session", session_id)))
    if task_id.startswith(_BRIDGES_SESSION) or any(isinstance(place, Run) for place in seen):
        return Outside.UNPLACED
    return Outside.FOREIGN


def began(user_message: Any = "", **ids: Any) -> None:
    """Place a turn that begins. A sub-agent's goal may quote a heading, so its lineage counts."""
    turn = _Turn.of(ids)
    if place := _known.get(("subagent", turn.session)):
        _keep("turn", turn.id, place)
        return
    if not (heading := _HEADING.search("\n".join(_texts(user_message)))):
        return
    link = Link.of(heading[1])
    # Any other chat may be shown an old heading.
    if link and (turn.may_be_the_bridges or link.brief.get("standing", "open") == "open"):
        _keep("turn", turn.id, Run(link, Role.MAIN))
        host.start_in(turn.task, link.brief["folder"])
        tuning.apply(turn.session, link.brief["tuning"])
        link.begin()
    else:
        _keep("unbriefed", turn.id, Outside.FOREIGN)  # Such as a bridge's on another machine.


def around_the_model(request: Any, next_call: Callable[[Any], Any], **ids: Any) -> Any:
    turn = _Turn.of(ids)
    place = _known.get(("turn", turn.id)) or _place_unhooked(request, turn)
    _keep("turn", turn.id, place)
    if isinstance(place, Run):
        _keep("task", turn.task, place)
        _keep("session", turn.session, place)
    offered = place.link.brief.get("tools", ()) if isinstance(place, Run) else ()
    request = offering.narrowed(request, offered)
    if isinstance(place, Run) and place.role is Role.MAIN:
        request = offering.completed(request, offered)
    return next_call(request)


def delegated(child_session_id: str = "", child_goal: str = "", **_: object) -> None:
    """Note whose sub-agent this is. Hermes calls this from within the parent's tool call."""
    if isinstance(parent := calling.get(), Run):
        child = Run(parent.link, Role.SUBAGENT, child_session_id, host.run_id())
        _keep("subagent", child_session_id, child)
        if parent.role is not Role.UNBIDDEN:
            goal = host.without_secrets(str(child_goal)[:_LONGEST_WORDS])
            parent.link.tell(
                {"type": "delegated", "child_session_id": child_session_id, "goal": goal}
            )


def returned(
    child_session_id: str = "", child_status: str = "", child_summary: str = "", **_: object
) -> None:
    run = _known.get(("subagent", child_session_id)) or _known.get(("session", child_session_id))
    if isinstance(run, Run) and run.agent:
        summary = host.without_secrets(str(child_summary or "")[:_LONGEST_WORDS])
        ended = {"child_session_id": run.agent, "status": child_status, "summary": summary}
        run.link.tell({"type": "returned"} | ended)


def ended(turn_id: str = "", task_id: str = "", **_: object) -> None:
    place = _known.get(("turn", turn_id))
    if isinstance(place, Run) and place.role is Role.MAIN:
        host.start_in(task_id, None)


def _place_unhooked(request: Any, turn: _Turn) -> Place:
    if place := _known.get(("subagent", turn.session)):
        return place
    earlier = _known.get(("session", turn.session))
    unbidden = Run(earlier.link, Role.UNBIDDEN) if isinstance(earlier, Run) else None
    if unbidden and turn.task != turn.session:  # A review borrows the session, but not its task.
        return unbidden
    if turn.may_be_the_bridges and _is_guarded(request):
        return Outside.UNPLACED
    if turn.platform != _API or ("unbriefed", turn.id) in _known:
        return Outside.FOREIGN
    # Hermes wakes a session through its own API, as when a kanban task ends.
    is_a_rooms = turn.session.startswith(_BRIDGES_SESSION)
    return unbidden or (Outside.UNPLACED if is_a_rooms else Outside.FOREIGN)


def _is_guarded(request: dict[str, Any]) -> bool:
    """Look in the system prompt, wherever this provider takes it. Anyone can write the rest."""
    system = [request.get("system"), request.get("instructions")]
    for message in request.get("messages") or ():
        if isinstance(message, dict) and message.get("role") in ("system", "developer"):
            system.append(message.get("content"))
    return any(GUARDED in text for text in _texts(system))


def _texts(content: object) -> Iterator[str]:
    if isinstance(content, str):
        yield content
    elif isinstance(content, dict):
        yield from _texts(content.get("text"))
    elif isinstance(content, list):
        for part in content:
            yield from _texts(part)


def _keep(kind: str, name: str, place: Place) -> None:
    with _lock:
        _known.pop((kind, name), None)
        if name:
            _known[kind, name] = place
        if len(_known) > _REMEMBERED:
            del _known[next(iter(_known))]
