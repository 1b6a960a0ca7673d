"""A Hermes profile of its own for each agent that is made in Chips, with `"ownProfiles": true`.

An agent is on its profile from the moment that it is stored, so nothing of its reaches Main's
memory by accident. It is moved to Main's profile only with a notice to its room.
"""

from chips_hermes.bridge.context import FeatureContext
from chips_hermes.features.profiles.lifetime import Lifetime
from chips_hermes.features.profiles.notices import SHARING, TOLD, Notices
from chips_hermes.features.profiles.serving import PROFILES, Serving

TABLES = (PROFILES, SHARING, TOLD)


def setup(context: FeatureContext) -> None:
    runtime, config, directory = context.runtime, context.config, context.directory
    serving = Serving(runtime, config, context.profiles, context.workplaces)
    notices = Notices(runtime, config, directory, context.outbox, context.turns)
    Lifetime(runtime, config, directory, serving, notices).listen(context.router)
