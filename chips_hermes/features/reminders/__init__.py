"""Speaking later: what a turn left going in Hermes comes back to the room that asked for it.

A turn that may have left something is read once it has ended. Each job or sub-agent found there
becomes a promise, which is watched until it is kept. A post is stored in the same transaction as
the record of how far its promise has been heard, so it is made once, whenever the bridge dies.
"""

from functools import partial

from chips_hermes.bridge.context import FeatureContext
from chips_hermes.features.reminders import erase, store
from chips_hermes.features.reminders.discover import Discovery
from chips_hermes.features.reminders.orphans import Orphans
from chips_hermes.features.reminders.poller import Poller
from chips_hermes.features.reminders.post import Poster

TABLES = store.TABLES


def setup(context: FeatureContext) -> None:
    runtime, hooks = context.runtime, context.runtime.hooks
    conversations, workplaces = context.directory.conversations, context.workplaces
    promises = store.Promises(runtime.db)
    poster = Poster(
        runtime, promises, conversations, workplaces, context.outbox, context.files, context.turns
    )
    discovery = Discovery(runtime, promises, conversations, workplaces, context.history)
    orphans = Orphans(runtime.db, promises, context.directory, context.outbox)
    poller = Poller(runtime, context.chips, context.profiles, promises, discovery, poster, orphans)
    hooks.instructions.append(discovery.instructions)
    hooks.turn_ended["reminders"] = poller.on_turn_ended
    hooks.connected.add(poller.wake)
    hooks.reconfigured.add(poller.wake)
    hooks.agents_changed.add(poller.on_rooms_changed)
    hooks.erasers.append(partial(erase.erase, promises, discovery, context.profiles))
    context.doctor_checks.append(poller.stranded)
