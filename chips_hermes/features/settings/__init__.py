"""The settings that Chips shows: a module for each, and in `sync` all that they share."""

from chips_hermes.bridge.context import FeatureContext
from chips_hermes.features.settings import context_files, context_windows, heartbeats, jobs, models
from chips_hermes.features.settings.members import Members
from chips_hermes.features.settings.sync import Sync

TABLES = (
    context_files.FILE_EDITS,
    context_files.EDITS_TOLD,
    context_windows.WINDOWS,
    heartbeats.HEARTBEATS,
    jobs.JOBS,
    models.CHOICES,
)


def setup(context: FeatureContext) -> None:
    runtime, turns = context.runtime, context.turns
    directory, config = context.directory, context.config
    members = Members(
        runtime.clock, directory, context.profiles, context.workplaces, lambda: config.shared_folder
    )
    sync = Sync(runtime, context.chips, members, turns.queue)
    choices = models.Models(runtime, members, sync)
    windows = context_windows.ContextWindows(
        runtime, members, sync, directory.conversations, turns, context.outbox
    )
    context.control.add(models.ModelCommand, choices.command)
    context.control.add(context_windows.CompactCommand, windows.command)
    for setting in (
        context_files.ContextFiles(runtime, members, sync, directory, config),
        choices,
        windows,
        heartbeats.Heartbeats(runtime, members, sync, context.chips.live, turns),
        jobs.Jobs(runtime, members, sync, context.chips.api, context.housekeeping),
    ):
        sync.add(setting, context.router)
    sync.start()
