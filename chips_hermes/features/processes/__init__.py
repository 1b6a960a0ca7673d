"""Tracked processes: servers and long commands that outlive a turn, Hermes and the bridge.

Each has a folder in the state and a keeper, a small program that is its parent. The folder is the
whole truth about it, so the bridge, `ps` and a purge all read the same, and none needs another.
psutil is imported where it is used, so a bridge that has no process never loads it.
"""

from chips_hermes.bridge.context import FeatureContext
from chips_hermes.features.processes.commands import ProcessCommands
from chips_hermes.features.processes.endings import Endings
from chips_hermes.features.processes.registry import Registry
from chips_hermes.features.processes.starter import Starter
from chips_hermes.features.processes.tools import ProcessTools
from chips_hermes.features.processes.upkeep import Upkeep

TABLES = ()


def setup(context: FeatureContext) -> None:
    runtime, directory, workplaces = context.runtime, context.directory, context.workplaces
    conversations, registry = directory.conversations, Registry(context.config.paths.state)
    endings = Endings(runtime, conversations, context.authorization, context.outbox, context.turns)
    starter = Starter(registry, workplaces, endings)
    tools = ProcessTools(registry, starter, directory, workplaces)
    tools.add_to(context.tools)
    runtime.hooks.instructions.append(tools.instructions)
    runtime.hooks.briefing.append(tools.briefing)
    ProcessCommands(registry, starter, conversations).add_to(context.control, context.commands)
    Upkeep(runtime, registry, directory, endings).listen(context.router)
