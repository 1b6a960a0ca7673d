"""A harness's report of its own rules, and the mode that a person picks from those it offers."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Literal

from .shapes import ABSENT, Name, Shape, items, length
from .wire import Json, Refused, given, timestamp

if TYPE_CHECKING:
    from .participants import Harness, Person
    from .workspace import Workspace

ModeName = Annotated[str, length(1, 80)]


class _Entry(Shape):
    kind: Literal["read", "write", "web", "command", "tool"]
    name: Name
    words: Annotated[list[Name], items(0, 8)] = ABSENT
    raw: Annotated[str, length(1, 400)] = ABSENT


class _Offer(Shape):
    id: ModeName
    name: ModeName
    words: Annotated[str, length(1, 200)] = ABSENT
    everything: bool = ABSENT


class _Modes(Shape):
    base: ModeName
    running: ModeName = ABSENT
    offers: Annotated[list[_Offer], items(1, 12)]


class _AskLine(Shape):
    entry: Annotated[str, length(1, 200)]
    line: Annotated[str, length(1, 300)]
    where: Annotated[str, length(1, 300)]


Entries = Annotated[list[_Entry], items(0, 200)]


class OwnRules(Shape):
    read_from: Annotated[list[Annotated[str, length(1, 300)]], items(1, 8)]
    note: Annotated[str, length(1, 400)] = ABSENT
    mode: ModeName = ABSENT
    everything: bool = ABSENT
    modes: _Modes = ABSENT
    runs: Entries
    asks: Entries = ABSENT
    refuses: Entries = ABSENT
    ask_line: _AskLine = ABSENT


def pick(
    workspace: Workspace, harness: Harness, id_: str | None, seconds: float | None, by: Person
) -> None:
    """Pick a mode as the apps do. Nothing is written when its time is up."""
    by.must_administer("pick a harness's mode")
    modes = harness.own_rules[-1].get("modes") if harness.own_rules else None
    if modes is None or "harness_mode" not in workspace.takes:
        raise Refused("invalid_event", "There is no Mode picker: no modes are offered or taken.")
    offers: dict[str, Json] = {offer["id"]: offer for offer in modes["offers"]}
    if id_ is None or id_ == modes["base"]:
        harness.policy.mode = None
    elif id_ not in offers:
        raise Refused("invalid_event", f"{id_!r} is not one of the modes {list(offers)}.")
    else:
        harness.policy.mode = given(
            id=id_,
            name=offers[id_]["name"],
            back_to=offers.get(modes["base"], {}).get("name"),
            everything=offers[id_].get("everything") or None,
            until=None if seconds is None else timestamp(seconds),
            by=by.id,
            at=timestamp(),
        )
    workspace.announce_policy(harness, None, by, mode=harness.policy.mode)
