"""Workflows: designs of agents, conditions and approvals, which the bridge runs to their end.

`validation` reads a design, `engine` decides every change of a run, and `runs` stores each change
with its effects, which `runner` carries out. `actions` has the commands, for every door. All of
that is imported and built only when a workflow is first used.
"""

from functools import cache, partial
from typing import TYPE_CHECKING, Any, NamedTuple

from chips_hermes.bridge.context import FeatureContext
from chips_hermes.bridge.inbound.commands import Call, RoomCommand
from chips_hermes.bridge.plugin_host.tools import Answer, ToolCall
from chips_hermes.chips import events, ids
from chips_hermes.features.workflows import commands, store
from chips_hermes.features.workflows.files import KeptFiles
from chips_hermes.turn.state import Turn

if TYPE_CHECKING:
    from chips_hermes.features.workflows.actions import Actions
    from chips_hermes.features.workflows.agents import AgentSteps
    from chips_hermes.features.workflows.gates import Gates
    from chips_hermes.features.workflows.room import RoomDoor
    from chips_hermes.features.workflows.runner import Runner
    from chips_hermes.features.workflows.runs import Runs
    from chips_hermes.features.workflows.schedules import Schedules
    from chips_hermes.features.workflows.tools import ToolDoor

TABLES = store.TABLES
# The apps offer no Pause for a workflow, but Chips's server takes one for any run.
_NO_PAUSE = "A workflow cannot be paused, so this one goes on. Stop cancels it."
_DESIGN_TOOLS = (f"workflow_design_{verb}" for verb in ("save", "load", "validate", "run"))
_TOOLS = (*_DESIGN_TOOLS, "workflow_status")


class _Parts(NamedTuple):
    runs: "Runs"
    agents: "AgentSteps"
    gates: "Gates"
    runner: "Runner"
    schedules: "Schedules"
    actions: "Actions"
    room: "RoomDoor"
    tools: "ToolDoor"


def setup(context: FeatureContext) -> None:
    runtime, hooks, tasks = context.runtime, context.runtime.hooks, context.runtime.tasks
    conversations, tables = context.directory.conversations, store.Store(runtime.db)
    files = KeptFiles(context.config.paths.state / "workflow-files", context.spool)
    parts = cache(partial(_build, context, tables, files))

    async def on_command(call: Call) -> str:
        return await parts().room.handle(call, conversations[call.conversation].space)

    async def on_tool(name: str, call: ToolCall, given: commands.ToolArguments) -> Answer:
        is_side = conversations.room_of(call.conversation) != call.conversation
        return await parts().tools.handle(name, call, given, is_side)

    async def before_run(conversation: str) -> dict[str, Any]:
        if conversation in tables.turns:
            await parts().agents.on_placed(conversation)
        return {}

    def on_spent(conversation: str, turn: Turn) -> None:
        if turn.origin == store.OWNER:
            parts().agents.on_spent(conversation, turn)

    def on_turn_ended(conversation: str, turn: Turn) -> None:
        if turn.origin == store.OWNER:
            parts().agents.on_ended(conversation, turn)

    def on_turn_lost(conversation: str, _: str) -> None:
        if conversation in tables.turns:
            parts().agents.on_lost(conversation)

    def on_connected() -> None:
        for side, step in tables.turns.all().items():
            if not context.turns.is_busy(side):
                parts().agents.on_lost(side, context.history.outcome(step.turn))

    def on_cancel(cancel: events.Cancel) -> None:
        if shown := tables.shown.get(cancel.run_id):
            parts().runner.on_stop(shown.run, cancel.run_id)

    def on_pause(pause: events.Pause) -> None:
        if shown := tables.shown.get(pause.run_id):
            context.outbox.post(shown.conversation, ids.derive("no-pause", pause.id), _NO_PAUSE)

    def on_left(conversation: str) -> None:
        if tables.going(conversation):
            parts().runner.on_left(conversation)

    def on_wiped(conversation: str) -> None:
        if tables.wipe(conversation):
            runtime.db.once_committed(partial(files.sweep, tables.runs))

    for kind in commands.COMMANDS:
        context.control.add(kind, lambda command, asker: parts().actions.run(command, asker))
    does = "List, save, run and schedule workflows."
    context.commands.add(RoomCommand("workflow", on_command, does, "[VERB]"))
    for name in _TOOLS:
        context.tools.add(name, commands.ToolArguments, partial(on_tool, name))
    context.cards.own(store.OWNER, lambda *answer: parts().gates.on_decided(*answer))
    context.router.on(events.Cancel, on_cancel)
    context.router.on(events.Pause, on_pause)
    hooks.before_run.append(before_run)
    hooks.spent.add(on_spent)
    hooks.turn_ended[store.OWNER] = on_turn_ended
    hooks.turn_lost.add(on_turn_lost)
    hooks.connected.add(on_connected)
    hooks.left.add(on_left)
    hooks.wiped.add(on_wiped)
    tasks.register(store.StepDue, lambda task: parts().runs.on_step_due(task))
    tasks.register(store.RunDue, lambda task: parts().runner.on_run_due(task))
    tasks.register(store.Conclude, lambda task: parts().agents.conclude(task))
    tasks.register(store.Deliver, lambda task: parts().runner.deliver(task))
    tasks.register(store.ScheduleDue, lambda task: parts().schedules.on_due(task))
    files.sweep(tables.runs)  # A new link, or a crash, may have left some with no run.


def _build(context: FeatureContext, tables: store.Store, files: KeptFiles) -> _Parts:
    from chips_hermes.features.workflows.actions import Actions
    from chips_hermes.features.workflows.agents import AgentSteps
    from chips_hermes.features.workflows.choices import Choices
    from chips_hermes.features.workflows.gates import Gates
    from chips_hermes.features.workflows.room import RoomDoor
    from chips_hermes.features.workflows.runner import Runner
    from chips_hermes.features.workflows.runs import Runs
    from chips_hermes.features.workflows.schedules import Schedules
    from chips_hermes.features.workflows.showing import Showing
    from chips_hermes.features.workflows.starting import Starter
    from chips_hermes.features.workflows.tools import ToolDoor

    runtime, config, chips, outbox = context.runtime, context.config, context.chips, context.outbox
    directory, workplaces, allowed = context.directory, context.workplaces, context.authorization
    rooms, sides, lanes, turns = (
        directory.conversations,
        context.sides,
        context.lanes,
        context.turns,
    )
    runs = Runs(runtime, tables)
    showing = Showing(runtime, tables, context.history, outbox, lanes, files)
    agents = AgentSteps(
        runtime, tables, runs, rooms, workplaces, sides, lanes, turns, context.files, files
    )
    gates = Gates(runtime, tables, runs, chips, directory, allowed, outbox, turns, context.cards)
    runner = Runner(
        runtime, tables, runs, showing, agents, gates, files, rooms, workplaces, sides, outbox
    )
    starter = Starter(runtime, config, tables, runs, directory, workplaces)
    schedules = Schedules(runtime, tables, starter, rooms, allowed, outbox)
    choices = Choices(config, directory, workplaces)
    actions = Actions(
        runtime,
        config,
        tables,
        runs,
        starter,
        gates,
        schedules,
        choices,
        rooms,
        workplaces,
        allowed,
    )
    doors = RoomDoor(context.control, chips), ToolDoor(context.control)
    return _Parts(runs, agents, gates, runner, schedules, actions, *doors)
