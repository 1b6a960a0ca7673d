"""Speaking later: what a turn left going in Hermes comes back to the room that asked for it.

A turn that may have left something is read once it has ended. Each job or sub-agent found there
becomes a promise, which is watched until it is kept. A post is stored in the same transaction as
the record of how far its promise has been heard, so it is made once, whenever the bridge dies.
"""

from functools import partial

from chips_hermes.bridge.hub import Hub
from chips_hermes.bridge.later import claiming, erasing
from chips_hermes.bridge.later.watch import Watch


def attach(hub: Hub) -> None:
    watch = Watch(hub)
    hub.hooks.instructions.append(partial(claiming.instructions, hub))
    hub.hooks.turn_ended.append(watch.turn_ended)
    hub.hooks.connected.append(watch.wake)
    hub.hooks.agents_changed.append(watch.rooms_changed)
    hub.hooks.deleting.append(partial(erasing.erase, hub))
