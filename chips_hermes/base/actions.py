"""The commands of ours that a finding can name as its fix. The panel has a button for each."""

from enum import StrEnum


class Action(StrEnum):
    SETUP = "setup"
    JOIN = "join"  # It needs a link from Chips.
    KEEP = "keep"
    BRIDGE_START = "bridge.start"
    GATEWAY_START = "gateway.start"
    GATEWAY_RESTART = "gateway.restart"
    HERMES_INSTALL = "hermes.install"
    HERMES_UPDATE = "hermes.update"
