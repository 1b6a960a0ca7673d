"""What is still to be said in rooms. Part of the stored format: only add, with defaults."""

from typing import Annotated, Literal

from pydantic import Field

from chips_hermes.bridge.hub import Hub
from chips_hermes.bridge.line import Line
from chips_hermes.turn.state import Stored

_OPEN = "later"
_JOBS_REMEMBERED = 1000


class Promise(Stored):
    id: str
    room: str
    profile: tuple[str, str]  # Its name and its address.
    asker: str
    since: float

    @property
    def key(self) -> str:
        return f"later:{self.room}:{self.id}"


class Unread(Promise):
    """A turn that may have left something going. Its id is its mark."""

    kind: Literal["turn"] = "turn"
    session: str


class Delegated(Promise):
    kind: Literal["subagent"] = "subagent"
    session: str


class Unbilled(Promise):
    """A sub-agent that outlived its turn. Its id is its session's."""

    kind: Literal["cost"] = "cost"
    run: str


class Scheduled(Promise):
    """Every firing that began up to `since` has been dealt with."""

    kind: Literal["job"] = "job"
    name: str = ""
    schedule: str = ""  # As it was last seen.
    once_at: float | None = None  # When a one-off job is due.
    trouble: Literal["", "overdue", "failed"] = ""  # What the room has been told is wrong.
    shelved: bool = False  # Its room is archived or left, and it is not watched.
    paused: bool = False  # By the bridge, for that reason.


Kinds = Unread | Delegated | Unbilled | Scheduled


class _Open(Stored):
    promises: dict[str, Annotated[Kinds, Field(discriminator="kind")]]


class Ledger:
    def __init__(self, hub: Hub) -> None:
        self._facts = hub.store.facts

    def all(self) -> list[Kinds]:
        stored = self._facts.get(_OPEN)
        return list(_Open(promises=stored).promises.values()) if stored else []

    def add(self, promise: Promise) -> None:
        stored = self._facts.get(_OPEN) or {}
        self._facts.set(_OPEN, {promise.key: promise.model_dump()} | stored)
        if isinstance(promise, Scheduled):
            made = self._facts.get(f"{_OPEN}:{promise.room}") or []
            made.append(promise.model_dump(include=set(Promise.model_fields)))
            self._facts.set(f"{_OPEN}:{promise.room}", made[-_JOBS_REMEMBERED:])

    def save(self, promise: Promise, *, kept: bool = False) -> bool:
        """False if it was forgotten meanwhile, as with its room. One that is `kept` is dropped."""
        stored = self._facts.get(_OPEN) or {}
        if stored.pop(promise.key, None) is None:
            return False
        self._facts.set(
            _OPEN, stored or None if kept else stored | {promise.key: promise.model_dump()}
        )
        return True

    def jobs_made_in(self, room: str) -> list[Promise]:
        """Finished ones too, whose sessions a delete must find."""
        made = [Promise(**each) for each in self._facts.get(f"{_OPEN}:{room}") or []]
        going = [each for each in self.all() if each.room == room and isinstance(each, Scheduled)]
        return [*made, *going]

    def forget(self, room: str) -> None:
        for promise in self.all():
            if promise.room == room:
                self.save(promise, kept=True)
        self._facts.set(f"{_OPEN}:{room}", None)


def line_to(hub: Hub, profile: tuple[str, str]) -> Line | None:
    """By its address, or by its name if that has changed. None if the config no longer has it."""
    name, url = profile
    inherited = hub.launch.inheritance.made.values() if hub.launch.inheritance else ()
    known = [*(agent.profile for agent in hub.launch.agents), *inherited]
    same = [each for each in known if each.url == url] or [p for p in known if p.name == name]
    return hub.line(same[0]) if same else None
