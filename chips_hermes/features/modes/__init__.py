"""Tells Chips what runs unasked, offers modes, and applies the one that a person picks."""

from chips_hermes.bridge.context import FeatureContext
from chips_hermes.features.modes.picks import PICKS, Picks
from chips_hermes.features.modes.reporter import Reporter
from chips_hermes.features.modes.survey import Survey

TABLES = (PICKS,)


def setup(context: FeatureContext) -> None:
    runtime, chips, directory = context.runtime, context.chips, context.directory
    picks = Picks(runtime, chips, directory, context.dial)
    picks.listen(context.router)
    survey = Survey(context.profiles, context.workplaces)
    reporter = Reporter(runtime, chips, directory, context.outbox, context.dial, picks, survey)
    reporter.listen(context.router)
