"""Schedules, on the bridge's own clock. Each runs the version of its design that was turned on."""

from contextlib import suppress
from typing import Any

from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.inbound.authorization import Authorization
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips import ids
from chips_hermes.errors import BridgeError
from chips_hermes.features.workflows import cron, validation, wording
from chips_hermes.features.workflows.design import Design
from chips_hermes.features.workflows.starting import Starter, checked_input, person_in
from chips_hermes.features.workflows.store import Schedule, ScheduleDue, Store

_MISSED_AFTER = 120.0


def zone_of(design: Design, hermes_zone: str) -> str:
    """Name a design's zone: its own, or Hermes's, which is this machine's unless it names one."""
    return zone_named(design.trigger.timezone or hermes_zone)


def zone_named(name: str) -> str:
    """Give a zone's proper name, or this machine's if there is no such zone."""
    from tzlocal import get_localzone_name

    with suppress(ValueError):
        return cron.zone(name).key
    with suppress(ValueError, LookupError, OSError):
        return cron.zone(get_localzone_name() or "UTC").key
    return "UTC"


class Schedules:
    """Turns schedules on and off, and starts a run when one is due."""

    def __init__(
        self,
        runtime: Runtime,
        store: Store,
        starter: Starter,
        conversations: Conversations,
        authorization: Authorization,
        outbox: Outbox,
    ) -> None:
        self._runtime, self._store, self._starter = runtime, store, starter
        self._conversations, self._authorization = conversations, authorization
        self._outbox = outbox

    def turn_on(self, design: Design, room: str, timezone: str, words: str, asker: str) -> None:
        trigger = design.trigger
        if not (trigger.trigger_mode == "schedule" and trigger.schedule):
            raise BridgeError(
                f"The workflow {design.name} has no schedule.",
                'Give its trigger "trigger_mode": "schedule" and a "schedule" such as "0 9 * * *".',
            )
        self._starter.check_profiles(design)
        earlier = self._store.schedules.get(design.name)
        schedule = Schedule(
            conversation=room,
            name=design.name,
            document=design.document,
            timezone=timezone,
            input=checked_input(words) or (earlier.input if earlier else ""),
            by=person_in(asker),
            due=_next(trigger.schedule, timezone, self._runtime.clock.now()),
            last_run=earlier.last_run if earlier else "",
        )
        with self._runtime.db.transaction():
            self._store.schedules.put(design.name, schedule)
            task = ScheduleDue(conversation=room, name=design.name)
            self._runtime.tasks.set_timer(task, design.name, schedule.due)

    def turn_off(self, name: str) -> None:
        with self._runtime.db.transaction():
            self._store.schedules.remove(name)
            self._runtime.tasks.cancel_timer(ScheduleDue, name)

    def describe(
        self, on: Schedule | None, saved: Design | None, hermes_zone: str
    ) -> dict[str, Any] | None:
        """Give a schedule's `--json` fields, but for its room. None if the design has none."""
        design = validation.check(on.document).design if on else saved
        if design is None or not (
            design.trigger.trigger_mode == "schedule" and design.trigger.schedule
        ):
            return None
        timezone = on.timezone if on else zone_of(design, hermes_zone)
        times = cron.next_times(design.trigger.schedule, timezone, self._runtime.clock.now(), 3)
        return {
            "on": on is not None,
            "schedule": design.trigger.schedule,
            "timezone": timezone,
            "input": on.input if on else "",
            "missed": design.trigger.missed,
            "next": [time.isoformat() for time in times],
            "targets": design.targets,
            "outdated": design != saved,
        }

    async def on_due(self, task: ScheduleDue) -> float | None:
        schedule, now = self._store.schedules.get(task.name), self._runtime.clock.now()
        if schedule is None:
            return None
        if now < schedule.due:  # The clock was set back.
            return schedule.due
        design = validation.check(schedule.document).require(schedule.name)
        when, timezone = design.trigger.schedule, schedule.timezone
        is_on_time = _next(when, timezone, max(now - _MISSED_AFTER, schedule.due - 1)) <= now
        with self._runtime.db.transaction():
            if is_on_time or design.trigger.missed == "once":
                self._fire(schedule, design)
            schedule.due = _next(when, timezone, now)
            self._store.schedules.put(schedule.name, schedule)
        return schedule.due

    def _fire(self, schedule: Schedule, design: Design) -> None:
        room = self._conversations.get(schedule.conversation)
        last = self._store.runs.get(schedule.last_run)
        if room is None or not room.present or (last and not last.is_over):
            return
        cause = f"schedule {schedule.name} {schedule.due}"
        try:
            if room.paused:
                raise BridgeError("Chips has paused this room's agents.", "Write here to go on.")
            if self._authorization.bars(schedule.by):
                raise BridgeError(
                    "Whoever turned it on may no longer give me work.", "Turn it on again."
                )
            schedule.last_run = self._starter.start(
                design, room.id, schedule.input, schedule.by, cause
            )
            schedule.trouble = ""
        except BridgeError as error:
            if schedule.trouble != str(error):
                schedule.trouble = str(error)
                why = wording.ROOM.plain(str(error))
                words = f"The workflow `{schedule.name}` was due, and did not start. {why}"
                self._outbox.post(room.id, ids.derive("unstarted", room.id, cause), words)


def _next(schedule: str, timezone: str, after: float) -> float:
    return cron.next_times(schedule, timezone, after, 1)[0].timestamp()
