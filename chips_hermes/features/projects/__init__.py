"""A room's git project: each agent has a clone, pulled before its turn and pushed after it."""

from chips_hermes.bridge.context import FeatureContext
from chips_hermes.bridge.inbound.commands import RoomCommand
from chips_hermes.bridge.plugin_host.tools import Arguments
from chips_hermes.chips import events
from chips_hermes.features.projects import git
from chips_hermes.features.projects.discovery import Discovery
from chips_hermes.features.projects.keepers import Keepers
from chips_hermes.features.projects.places import Places
from chips_hermes.features.projects.pulling import Puller
from chips_hermes.features.projects.pushing import Pusher
from chips_hermes.features.projects.records import PROJECTS
from chips_hermes.features.projects.sharing import Sharing
from chips_hermes.features.projects.starting import Starter
from chips_hermes.features.projects.upkeep import Upkeep
from chips_hermes.store.table import Table

TABLES = (PROJECTS,)


def setup(context: FeatureContext) -> None:
    runtime, chips, turns = context.runtime, context.chips, context.turns
    directory, workplaces = context.directory, context.workplaces
    conversations, projects = directory.conversations, Table(runtime.db, PROJECTS)
    discovery = Discovery(runtime, chips, directory, workplaces, projects)
    places, sharing = Places(directory, workplaces, projects), Sharing(conversations, turns)
    keepers = Keepers(
        runtime, context.config, chips, conversations, projects, discovery, places, sharing
    )
    puller = Puller(
        runtime, conversations, workplaces, projects, discovery, places, keepers, sharing
    )
    pusher = Pusher(
        runtime, directory, context.outbox, turns, projects, discovery, keepers, sharing
    )
    starter = Starter(chips, conversations, projects, discovery, puller)
    upkeep = Upkeep(runtime, directory, projects, discovery, keepers)

    hooks = runtime.hooks
    hooks.connected.add(discovery.on_connected)
    hooks.agents_changed.add(discovery.ask_about_new_rooms)
    hooks.returned.add(discovery.on_returned)
    hooks.wiped.add(upkeep.on_wiped)
    hooks.before_run.append(keepers.before_run)
    hooks.briefing.append(puller.briefing)
    hooks.instructions.append(puller.instructions)
    hooks.finishers.append(pusher)
    hooks.erasers.append(keepers.erase)
    context.router.on(events.ProjectChanged, discovery.on_changed)
    context.doctor_checks.append(upkeep.problems)
    does = "Show this room's project, or start one."
    context.commands.add(RoomCommand("project", starter.command, does, "[start]"))
    if git.is_installed():
        context.tools.add("project_start", Arguments, starter.tool)
