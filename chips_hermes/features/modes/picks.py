"""Follows the mode that a person has picked in Chips, and has the dial apply it."""

from collections.abc import Callable
from datetime import datetime

from chips_hermes.base.record import Record
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.inbound.dial import Dial
from chips_hermes.bridge.inbound.guard import Mode, Pick
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.chips import events
from chips_hermes.store.table import ONLY, Schema, Table

_NOT_THE_OWNERS = "Off is not applied: only the harness's owner can pick it."
_NEW_OWNER = "Off has ended, since the harness's owner changed. Its owner can pick it again."
_NO_END = "Off is not applied: its end could not be read. Pick it again."
_UNKNOWN = "The mode that was picked is not one of this bridge's."


class Picked(Record):
    """The newest pick, until its time is up."""

    id: str
    by: str = ""
    at: str = ""
    until: float | None = None  # By this machine's clock.
    refusal: str = ""  # Why it is not applied.


PICKS = Schema("modes_picks", Picked)


class EndPick(Task):
    kind = "modes.end"
    work = "Ending a timed mode"


class Picks:
    """Keeps the pick, so that it holds after a restart even while Chips is away."""

    def __init__(
        self, runtime: Runtime, chips: ChipsLink, directory: Directory, dial: Dial
    ) -> None:
        self._runtime, self._chips, self._directory, self._dial = runtime, chips, directory, dial
        self._table = Table(runtime.db, PICKS)
        self.changed: Callable[[], None] = lambda: None
        runtime.tasks.register(EndPick, self._end)
        self.current = self._table.all().get(ONLY)
        self._apply()

    def listen(self, router: Router) -> None:
        router.on(events.Hello, self._on_hello)
        router.on(events.PolicyUpdated, self._on_policy)
        router.on(events.HarnessTransferred, self._on_transferred)
        router.on(events.PersonRemoved, self._on_removed)

    def _on_hello(self, hello: events.Hello) -> None:
        picked, before = self._read(hello.policy.mode), self.current
        is_same = picked and before and (picked.id, picked.at) == (before.id, before.at)
        if picked and before and is_same:  # A pick that was refused stays so under a new owner.
            picked.refusal = before.refusal or picked.refusal
        self._keep(picked)

    def _on_policy(self, event: events.PolicyUpdated) -> None:
        is_ours = event.harness_id == self._directory.harness.id and not event.space_id
        if is_ours and event.policy and "mode" in event.policy.model_fields_set:
            self._keep(self._read(event.policy.mode))

    def _on_transferred(self, event: events.HarnessTransferred) -> None:
        if event.harness_id == self._directory.harness.id:
            self._end_off()

    def _on_removed(self, event: events.PersonRemoved) -> None:
        if self.current and event.participant_id == self.current.by:
            self._end_off()

    def _end_off(self) -> None:
        if self.current and self.current.id == Mode.OFF and not self.current.refusal:
            self._keep(self.current.model_copy(update={"refusal": _NEW_OWNER}))

    async def _end(self, _: EndPick) -> float | None:
        until = self.current.until if self.current else None
        if until is None or until > self._runtime.clock.now():
            return until
        with self._runtime.db.transaction():
            self._keep(None)
        return None

    def _read(self, mode: events.ModePick | None) -> Picked | None:
        """Judge a pick. One whose time is up is none."""
        if mode is None:
            return None
        picked = Picked(id=mode.id, by=mode.by, at=mode.at)
        if mode.id not in tuple(Mode):
            picked.refusal = _UNKNOWN
        elif mode.id == Mode.OFF and not (mode.by and mode.by == self._directory.harness.owner):
            picked.refusal = _NOT_THE_OWNERS
        if mode.until is None:
            return picked
        try:
            picked.until = datetime.fromisoformat(mode.until).timestamp() + self._chips.skew
        except (ValueError, OverflowError):
            if mode.id == Mode.OFF:
                picked.refusal = _NO_END
            return picked
        return picked if picked.until > self._runtime.clock.now() else None

    def _keep(self, picked: Picked | None) -> None:
        if picked == self.current:
            return
        self.current, tasks = picked, self._runtime.tasks
        self._apply()
        if picked:
            self._table.put(ONLY, picked)
        else:
            self._table.remove(ONLY)
        if picked and picked.until is not None:
            tasks.set_timer(EndPick(), ONLY, picked.until)
        else:
            tasks.cancel_timer(EndPick, ONLY)
        self._runtime.db.once_committed(self.changed)

    def _apply(self) -> None:
        picked = self.current
        if picked and not picked.refusal and picked.id in tuple(Mode):
            self._dial.apply(Pick(Mode(picked.id), picked.until))
        else:
            self._dial.apply(None)
