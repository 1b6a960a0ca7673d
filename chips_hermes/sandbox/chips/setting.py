"""What all settings share: the harness's copy, a person's change, and the copy that answers it.

Chips takes a copy whether or not its capability was granted. The grant decides only whether a
person sees it and can change it.
"""

from __future__ import annotations

import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

from .waiting import Watched
from .wire import Json, Refused, new_id, timestamp

if TYPE_CHECKING:
    from .participants import Agent, Harness
    from .shapes import Shape
    from .workspace import Workspace

T = TypeVar("T")


class Change:
    """A person's change on its way. `frame` is what the harness was sent."""

    def __init__(self, setting: Setting, id_: str, frame: Json, lasts: float) -> None:
        self.id = id_
        self.frame = frame
        self.answer: str | None = None
        self.message: str | None = None  # The harness's words, with a refusal.
        self._setting = setting
        self._missed_at = time.monotonic() + lasts

    def __repr__(self) -> str:
        return f"<Change {self.frame['frame']}: {self.state}, {self.message}>"

    @property
    def state(self) -> str:
        """`waiting` or `missed`; then `saved` or `failed`, or `changed` for a stale edit.

        Compact now has `taken` and then `done` in place of `saved`.
        """
        return self.answer or ("waiting" if time.monotonic() < self._missed_at else "missed")

    async def answered(self, timeout: float | None = None) -> str:
        return await self._setting.wait(lambda: self.answer, timeout, f"an answer to {self!r}")


class Setting(ABC):
    capability: ClassVar[str]
    accepts: ClassVar[str]  # The word that a socket's hello must list.
    id_field: ClassVar[str] = "change_id"
    id_prefix: ClassVar[str] = "chg"
    shape: type[Shape]

    def __init__(self, workspace: Workspace, owner: Agent | Harness) -> None:
        self._workspace, self._owner = workspace, owner
        self._watched = Watched()
        self._changes: dict[str, Change] = {}  # The last of each thing that can be changed.
        self.copy: Json = {}  # The newest, less its answer. Empty until there is one.
        self.copies = 0

    async def sent(
        self, wanted: Callable[[Json], object] = bool, timeout: float | None = None
    ) -> Json:
        """The copy, once there is one that `wanted` is true of."""
        what = f"such a copy of {self.capability} for {self._owner!r}"
        await self.wait(lambda: self.copy and wanted(self.copy), timeout, what)
        return self.copy

    async def wait(self, look: Callable[[], T | None], timeout: float | None, wanted: str) -> T:
        def seen() -> str:
            return f"  the copy is {self.copy!r:.2000}\n{self._workspace.describe([])}"

        return await self._watched.until(look, timeout or self._workspace.limits.wait, wanted, seen)

    def take(self, body: Json) -> None:
        """A copy from the harness. One that answers a change not asked here is refused whole."""
        refusal = body.get("refuses", {})
        answered = None
        if id_ := body.get("answers", refusal.get(self.id_field)):
            answered = next((c for c in self._changes.values() if c.id == id_), None)
            if answered is None:
                raise Refused("invalid_event", f"{id_} is not the last change asked of this.")
            if answered.answer in (None, "taken"):
                answered.answer = "saved" if "answers" in body else refusal.get("reason", "failed")
                answered.message = refusal.get("message")
        before = self.copy
        self.copy = {name: body[name] for name in body if name not in ("answers", "refuses")}
        self.copies += 1
        self._taken(before)
        self._watched.changed()

    def _taken(self, before: Json) -> None:  # noqa: B027  Most settings have nothing to add.
        """What else follows from a new copy."""

    @abstractmethod
    def ask_unchanged(self) -> Change | None:
        """The conformance kit's change: to what the copy says, or None if it offers nothing.

        Unlike the server, the kit asks this of a read-only model, heartbeat or window too.
        """

    def _shown(self) -> Json:
        """The copy, where a person is shown it."""
        if self.capability not in self._owner.harness.capabilities or not self.copy:
            raise Refused("not_found", f"{self.capability} was not granted, or has no copy yet.")
        return self.copy

    def _ask(self, frame_name: str, about: str | None, /, **fields: Any) -> Change:
        """Send a change, now or never. One `about` the same thing must not be waiting."""
        last = self._changes.get(about or "")
        if last and last.state == "waiting":
            raise Refused("invalid_event", "The last change waits.", refusal="change_waiting")
        harness, id_ = self._owner.harness, new_id(self.id_prefix)
        frame = {"frame": frame_name, self.id_field: id_, "harness_id": harness.id, **fields}
        if self._owner is not harness:
            frame["agent_id"] = self._owner.id
        frame |= {"asked_by": harness.owner.id, "asked_at": timestamp()}
        if not harness.offer(self.accepts, frame):
            said = f"No socket listed `{self.accepts}` in its hello."
            raise Refused("invalid_event", said, refusal="harness_away")
        change = Change(self, id_, frame, self._workspace.limits.change_answer)
        self._changes[about or id_] = change
        return change


def must_be_editable(thing: Json) -> None:
    if not thing["editable"]:
        raise Refused("invalid_event", f"That is read-only: {thing.get('why_read_only')}")


def must_be_offered(offered: object, what: str) -> None:
    if not offered:
        raise Refused("invalid_event", f"The copy does not offer {what}.")
