"""Every command, written once for all doors. Each answers with its `--json` fields."""

import asyncio
import uuid
from collections.abc import Callable
from contextlib import suppress

from chips_hermes.base.display import quoted
from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.inbound.authorization import Authorization
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips.events import Sender
from chips_hermes.errors import BridgeError
from chips_hermes.features.workflows import commands, records
from chips_hermes.features.workflows import messages as m
from chips_hermes.features.workflows.choices import Choices
from chips_hermes.features.workflows.design import Design
from chips_hermes.features.workflows.designs import Designs, Result
from chips_hermes.features.workflows.gates import Gates
from chips_hermes.features.workflows.library import Library
from chips_hermes.features.workflows.runs import Runs
from chips_hermes.features.workflows.schedules import Schedules, zone_named, zone_of
from chips_hermes.features.workflows.starting import Starter
from chips_hermes.features.workflows.state import Run
from chips_hermes.features.workflows.store import Store

_WATCH_FOR = 5.0
_CAUSES_KEPT = 20
_FOR_PEOPLE = (commands.Approve, commands.Schedule, commands.Delete)


class Actions:
    """Checks who asks, and carries a command out. An asker is a person's id, a model, or a door."""

    def __init__(
        self,
        runtime: Runtime,
        config: RuntimeConfig,
        store: Store,
        runs: Runs,
        starter: Starter,
        gates: Gates,
        schedules: Schedules,
        choices: Choices,
        conversations: Conversations,
        workplaces: Workplaces,
        authorization: Authorization,
    ) -> None:
        self._runtime, self._config, self._store, self._runs = runtime, config, store, runs
        self._starter, self._gates, self._schedules = starter, gates, schedules
        self._conversations, self._workplaces = conversations, workplaces
        self._authorization, self._library = authorization, Library(config.paths)
        self._choices = choices

    async def run(self, command: commands.WorkflowCommand, asker: str) -> Result:
        if asker.startswith(commands.MODEL) and isinstance(command, _FOR_PEOPLE):
            raise BridgeError("Only a person can do that.")
        if self._authorization.bars(asker.removeprefix(commands.MODEL)):
            raise BridgeError("Whoever asked for this may no longer give me work.")
        match command:
            case commands.Schedule():
                return await self._schedule(command, asker)
            case commands.Start():
                return await self._start(command, asker)
            case commands.Delete():
                return self._delete(command, asker)
            case commands.Runs():
                found = self._store.newest(self._room_of(command), command.workflow, command.limit)
                return {"runs": [records.summary(run, self._space(run)) for run in found]}
            case commands.Choices():
                return await self._choices.places() | {"timezone": zone_named(self._hermes_zone())}
            case commands.Models():
                return {"models": await self._choices.models(command.profile)}
            case commands.Watch():
                return await self._watch(command)
            case commands.Approve():
                self._once(command, lambda run: self._approve(run, command, asker))
            case commands.Retry():
                await self._retry(command, asker)
            case commands.Cancel():
                self._once(command, self._cancel)
            case commands.Status():
                pass
            case _:
                return await self._on_designs(command)
        return self._record(self._find(command))

    # Designs

    async def _on_designs(self, command: commands.WorkflowCommand) -> Result:
        scheduled, zone = self._store.schedules.all(), self._hermes_zone()
        rooms = {name: self._space_of(each.conversation) for name, each in scheduled.items()}

        def schedule_of(name: str, design: Design | None) -> Result | None:
            found = self._schedules.describe(scheduled.get(name), design, zone)
            return found and found | {"room": rooms.get(name)}

        designs = Designs(self._library, self._config.hermes_home, schedule_of)
        return await asyncio.to_thread(designs.run, command, tuple(scheduled))

    def _delete(self, command: commands.Delete, asker: str) -> Result:
        self._require_approver(asker)
        was_on = command.workflow in self._store.schedules
        self._schedules.turn_off(command.workflow)
        if self._library.has(command.workflow) or not was_on:
            self._library.delete(command.workflow)
        return {"name": command.workflow, "deleted": True, "schedule_was_on": was_on}

    async def _schedule(self, command: commands.Schedule, asker: str) -> Result:
        self._require_approver(asker)
        name = command.workflow
        if not command.on:
            if name not in self._store.schedules:
                await asyncio.to_thread(self._library.check, name)  # It may be mistyped.
            self._schedules.turn_off(name)
            return {"name": name, "on": False}
        design = await asyncio.to_thread(self._library.design, name, command.version)
        earlier = self._store.schedules.get(name)
        was_in = earlier and self._conversations.address(earlier.conversation)
        space = command.room or (was_in.space if was_in else None)
        room = self._starter.room(command.conversation, space)
        zone = zone_of(design, self._hermes_zone(room.id))
        self._schedules.turn_on(design, room.id, zone, command.input, asker)
        described = self._schedules.describe(self._store.schedules[name], design, zone)
        return {"name": name, "room": room.space, **(described or {})}

    def _hermes_zone(self, room: str | None = None) -> str:
        workplaces, main = self._workplaces, self._config.main.profile.name
        connection = workplaces.connection_in(room) if room else workplaces.connection_to(main)
        return str(connection.variable("HERMES_TIMEZONE") or connection.setting("timezone") or "")

    def _require_approver(self, asker: str) -> None:
        if asker not in commands.ON_THIS_MACHINE:
            self._authorization.require_approver(Sender(participant_id=asker), "")

    # Runs

    async def _start(self, command: commands.Start, asker: str) -> Result:
        design = await asyncio.to_thread(self._library.design, command.workflow, command.version)
        room = self._starter.room(command.conversation, command.room)
        cause = command.cause or uuid.uuid4().hex
        run = self._starter.start(design, room.id, command.input, asker, cause)
        return self._record(self._store.runs[run])

    async def _retry(self, command: commands.Retry, asker: str) -> None:
        again = None
        if command.node is not None:
            design = await asyncio.to_thread(self._library.design, self._find(command).name)
            again = design, command.node
        self._once(command, lambda run: self._starter.retry(run, asker, again))

    def _approve(self, run: Run, command: commands.Approve, asker: str) -> None:
        design = self._runs.design_of(run)
        node = design.nodes.get(command.gate)
        if node is None or node.type not in ("approval", "trigger"):
            waiting = [step.node for step in self._store.steps.where("run", run.id) if step.gate]
            fix = f"It waits at: {', '.join(waiting)[:500]}." if waiting else "It waits at none."
            raise BridgeError(f"The run {run.id} has no gate {quoted(command.gate)}.", fix)
        now = self._runtime.clock.now()
        self._gates.answer(run, node, command.answer, asker, command.words, now)

    def _cancel(self, run: Run) -> None:
        if run.is_over:
            raise BridgeError(f"The run {run.id} has ended already, as {run.status}.")
        self._runs.feed(run.id, m.Cancel(""))

    def _once(self, command: commands.Status, change: Callable[[Run], None]) -> None:
        """Change a run, unless the same call did before a restart."""
        run = self._find(command)
        if command.cause in run.causes:
            return
        with self._runtime.db.transaction():
            change(run)
            if command.cause:
                with self._store.runs.changing(run.id) as run:
                    run.causes = [*run.causes, command.cause][-_CAUSES_KEPT:]

    async def _watch(self, command: commands.Watch) -> Result:
        def has_news() -> bool:
            return self._find(command).shown != command.seen or self._find(command).is_over

        with suppress(TimeoutError):
            async with asyncio.timeout(_WATCH_FOR):
                await self._runtime.changes.until(command.run, has_news)
        run = self._find(command)
        design, steps = self._runs.design_of(run), self._store.steps_of(run)
        return records.progress(run, self._space(run), design, steps) | {"seen": run.shown}

    def _find(self, command: commands.Status) -> Run:
        run = self._store.runs.get(command.run) if command.run.isascii() else None
        room = self._room_of(command)
        if run is None or (room and self._space(run) != self._space_of(room)):
            here = " in this room" if room else ""
            fix = "The verb runs lists them."
            raise BridgeError(f"There is no run {quoted(command.run)}{here}.", fix)
        return run

    def _record(self, run: Run) -> Result:
        design, steps = self._runs.design_of(run), self._store.steps_of(run)
        return records.whole(run, self._space(run), design, steps)

    def _room_of(self, command: commands.WorkflowCommand) -> str | None:
        return command.conversation and self._conversations.room_of(command.conversation)

    def _space(self, run: Run) -> str:
        return self._space_of(run.conversation)

    def _space_of(self, conversation: str) -> str:
        return str(self._conversations.unchecked(conversation).get("space", ""))
