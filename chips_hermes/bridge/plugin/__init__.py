"""The bridge's end of the Hermes plugin. Everything else works without it."""

from chips_hermes.bridge.hub import Hub
from chips_hermes.bridge.plugin.briefs import Briefs
from chips_hermes.bridge.plugin.server import Server


def attach(hub: Hub) -> None:
    server = Server(hub)
    briefs = Briefs(hub, server)
    hub.hooks.before_run.append(briefs.leave)
    hub.hooks.instructions.append(briefs.instructions)
    hub.hooks.dial_turned.append(briefs.renew)
    hub.hooks.turn_ended.append(briefs.take)
    hub.spawn(server.run)
