"""The bridge's connection to Chips, and what it has learnt over it."""

import asyncio

from chips_hermes.base.clock import Clock
from chips_hermes.chips.api import Api
from chips_hermes.chips.credentials import Credentials
from chips_hermes.chips.events import Event
from chips_hermes.chips.files import DEFAULT_LIMIT
from chips_hermes.chips.socket import Socket


class ChipsLink:
    """Chips's HTTP routes and its socket."""

    def __init__(self, credentials: Credentials, clock: Clock) -> None:
        self._clock = clock
        self.api = Api(credentials)
        self.socket = Socket(credentials)
        self.live = self.socket.live  # Set while it is connected and has caught up.
        self.registered = asyncio.Event()  # Set once Chips has the configured agents.
        self.file_limit = DEFAULT_LIMIT
        self.skew = 0.0  # How far this machine's clock is ahead of Chips's.

    def time_of(self, event: Event) -> float:
        """Say when an event happened, by this machine's clock."""
        now = self._clock.now()
        return min(event.ts.timestamp() + self.skew, now) if event.ts else now
