"""A room's `!commands`. `!new` and the table that holds them are the bridge's own."""

from functools import partial

from chips_hermes.bridge.context import FeatureContext
from chips_hermes.bridge.inbound.commands import RoomCommand
from chips_hermes.chips import events
from chips_hermes.features.commands import elsewhere, listing, reports, retry, settings, skills

TABLES = (retry.LAST_REQUESTS,)


def setup(context: FeatureContext) -> None:
    runtime, commands, directory = context.runtime, context.commands, context.directory
    again = retry.Retry(runtime, context.authorization, commands)
    context.router.on(events.Amended, partial(again.on_amended, directory.conversations))
    tuning = settings.Settings(context.config, context.control)
    report = reports.Reports(directory, context.workplaces, context.turns, tuning)
    known = skills.Skills(directory.conversations, context.workplaces, commands)
    runtime.hooks.briefing.append(known.briefing)

    def always(_: str) -> bool:
        return True

    for command in (
        RoomCommand("retry", again.retry, "Do the last request again.", "[WORDS]", always),
        RoomCommand("compress", tuning.compress, "Sum up older turns, to make room.", "", always),
        RoomCommand("model", tuning.model, "Show my model, or change it.", "[NAME]", bool),
        RoomCommand("usage", report.usage, "Show this conversation's tokens and cost."),
        RoomCommand("status", report.status, "Show what I am doing, and how Hermes is."),
        RoomCommand("skills", known.list_them, "List my skills.", "[WORD]"),
        RoomCommand("help", partial(listing.show_help, commands), "List these commands."),
        *(RoomCommand(name, partial(elsewhere.tell, known)) for name in elsewhere.ADVICE),
    ):
        commands.add(command)
