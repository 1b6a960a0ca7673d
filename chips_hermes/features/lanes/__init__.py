"""Agents that work together: tasks from others, sub-agents as lanes, and tools for both."""

from functools import partial

from chips_hermes.bridge.context import FeatureContext
from chips_hermes.features.lanes import delegating, records, search
from chips_hermes.features.lanes.subagents import Subagents
from chips_hermes.features.lanes.taking import Taking

TABLES = records.TABLES


def setup(context: FeatureContext) -> None:
    runtime, directory, workplaces = context.runtime, context.directory, context.workplaces
    turns, outbox, lanes, sides = context.turns, context.outbox, context.lanes, context.sides
    chips, router, tools = context.chips, context.router, context.tools

    Subagents(runtime, directory.conversations, workplaces, outbox, turns, lanes).listen(router)
    calls = delegating.Delegating(runtime, chips, directory, workplaces, turns, sides, lanes)
    calls.listen(router)
    taking = Taking(runtime, chips, directory, context.authorization, outbox, turns, lanes, calls)
    taking.listen(router)
    tools.add("agent_run", delegating.Run, calls.run)
    tools.add("agent_resume", delegating.Resume, calls.resume)
    tools.add("room_search", search.Search, partial(search.search, chips, directory))
