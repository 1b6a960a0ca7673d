"""The connection to one Hermes profile: its health, what it can do, and who waits for it."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from pathlib import Path

from chips_hermes.base.clock import Clock
from chips_hermes.base.net import is_loopback
from chips_hermes.base.status import State
from chips_hermes.errors import HermesError
from chips_hermes.hermes import health
from chips_hermes.hermes.client import Client, NotTaken
from chips_hermes.hermes.gateway import LocalGateway
from chips_hermes.hermes.profile import Profile
from chips_hermes.hermes.renewal import KeyRenewal
from chips_hermes.hermes.runs import Abilities
from chips_hermes.hermes.settings import CurrentSettings, Settings, Terminal

log = logging.getLogger(__name__)

CHECK_EVERY = 30.0
_CHECK_WHEN_DOWN = 5.0
_TASKS_AT_ONCE = 8


class ProfileConnection:
    """All that the agents on one profile share. It lasts through a change of the profile's key."""

    def __init__(
        self, profile: Profile, state: Path, clock: Clock, changed: Callable[[], None]
    ) -> None:
        self.profile = profile
        self.client = Client(profile)
        self.client.http.auth = KeyRenewal(self._key_after_refusal)
        # Looks for a key in place of the refused profile's, and calls `use` if it finds one.
        self.renew_key: Callable[[Profile], Awaitable[None]] | None = None
        self.checked: Callable[[], None] = lambda: None
        # Is given what a check found wrong, tries to put it right, and says how things are then.
        self.mend: Callable[[health.Health], Awaitable[health.Health]] | None = None
        self.gateway = LocalGateway(profile, state)
        self.health = health.Health(State.STARTING)
        self.queue = asyncio.Lock()  # Fair: rooms that Hermes put off try again in order.
        self.freed = asyncio.Event()  # One of its runs has just ended.
        self.task_slots = asyncio.Semaphore(_TASKS_AT_ONCE)  # For requests outside any turn.
        self._state, self._clock, self._changed = state, clock, changed
        self._checking = asyncio.Lock()
        self._checks = 0
        self._doubted = asyncio.Event()
        self._sure = False
        self._managed = False  # The bridge starts its gateway when that is down.
        self._files = _files_of(profile)

    def use(self, profile: Profile) -> None:
        """Go on at the same address with another key or home, and check that at once."""
        if profile != self.profile:
            self.client.use(profile)
            self.profile, self.gateway = profile, LocalGateway(profile, self._state)
            self._files = _files_of(profile)
            self.doubt()

    async def watch(self, *, manage_gateway: bool) -> None:
        """Check its health for good, and start its gateway if that is the bridge's to do."""
        self._managed = manage_gateway
        while True:
            self._doubted.clear()
            await self.check()
            down = self.health.state is State.UNREACHABLE
            if manage_gateway and await self.gateway.ensure():
                continue
            if await self._clock.wait(self._doubted, _CHECK_WHEN_DOWN if down else CHECK_EVERY):
                await self._clock.sleep(0.5)

    async def check(self) -> None:
        """Ask how it is. Callers that come together share one check."""
        checks = self._checks
        async with self._checking:
            if self._checks != checks:
                return
            found = await health.check(self.client.http, self.profile)
            if self.mend and not found.usable:
                found = await self.mend(found)
            before, self.health = self.health, self.gateway.advised(found, managed=self._managed)
            self._checks, self._sure = checks + 1, self.health.usable
        if _told(before) != _told(self.health):
            if self.health.state is not State.OK:
                log.warning("%s %s", self.health.reason, self.health.fix)
            elif before.state is not State.STARTING:
                log.info("%s is answering again.", self.client.name)
            self._changed()
        self.checked()

    def doubt(self) -> None:
        """Note that it failed to answer. It may come back as another release."""
        self._sure = False
        self._doubted.set()

    async def abilities(self) -> Abilities:
        """Say what it can do. Raises NotTaken while it is down, or else HermesError."""
        if not self._sure:
            await self.check()
        if self.health.state is State.UNREACHABLE:
            raise NotTaken(self.health.reason, self.health.fix)
        if not self.health.usable:
            raise HermesError(self.health.reason, self.health.fix)
        return Abilities.of(self.health.features)

    async def _key_after_refusal(self, refused: str) -> str:
        if self.renew_key and self.profile.key == refused:
            await self.renew_key(self.profile)
        return self.profile.key

    def setting(self, *names: str) -> object:
        """Read a value from the profile's config.yaml, if that is on this machine."""
        return settings.value(*names) if (settings := self._settings) else None

    def variable(self, name: str) -> str | None:
        """Read a variable as the profile's files set it, if they are on this machine."""
        return settings.exported(name) or None if (settings := self._settings) else None

    @property
    def _settings(self) -> Settings | None:
        return self._files[self.profile.home].get() if self.profile.home else None

    @property
    def _terminal(self) -> Terminal:
        if not self.health.usable or Abilities.of(self.health.features).remembers:
            return settings.terminal() if (settings := self._settings) else Terminal()
        # A gateway that loads no history has one terminal for all of its profiles: its own, or
        # that in the .env of whichever profile ran first. So it is local only if both are.
        homes = filter(None, (self.profile.gateway_home, self.profile.home))
        terminals = (self._files[home].get().terminal(top_level=True) for home in homes)
        return next((each for each in terminals if each.backend != "local"), Terminal())

    @property
    def terminal_backend(self) -> str:
        """Name where commands run, such as "docker". It is "local" unless the files say not."""
        return self._terminal.backend

    @property
    def hands_turns_to_codex(self) -> bool:
        return bool((settings := self._settings) and settings.hands_turns_to_codex)

    @property
    def sees_folders(self) -> bool:
        terminal = self._terminal
        here = terminal.backend == "local" or terminal.has_volumes
        return here and is_loopback(self.profile.gateway)

    @property
    def working_folder(self) -> Path | None:
        """Give where Hermes looks for AGENTS.md. One that loads no history has one for all."""
        own = Abilities.of(self.health.features).remembers
        home = self.profile.home if own else self.profile.gateway_home
        return self._files[home].get().working_folder if home else None

    @property
    def model(self) -> str:
        return settings.model if (settings := self._settings) else ""

    @property
    def window(self) -> int | None:
        return settings.window if (settings := self._settings) else None

    def approval_timeout(self) -> float | None:
        return settings.approval_timeout if (settings := self._settings) else None


def _told(found: health.Health) -> tuple[str, ...]:
    return found.state, found.reason, found.fix


def _files_of(profile: Profile) -> dict[Path, CurrentSettings]:
    return {home: CurrentSettings(home) for home in {profile.home, profile.gateway_home} if home}
