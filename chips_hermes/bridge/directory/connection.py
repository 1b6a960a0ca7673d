"""The connection to one Hermes profile: its health, what it can do, and who waits for it."""

import asyncio
import logging
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from chips_hermes.base.clock import Clock
from chips_hermes.base.net import is_loopback
from chips_hermes.base.status import State
from chips_hermes.errors import ConfigError, HermesError
from chips_hermes.hermes import health, home
from chips_hermes.hermes.client import Client, NotTaken
from chips_hermes.hermes.gateway import LocalGateway
from chips_hermes.hermes.profile import Profile
from chips_hermes.hermes.runs import Abilities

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
        self._files: dict[str, tuple[object, dict[str, Any]]] = {}

    def use(self, profile: Profile) -> None:
        """Go on at the same address with another key or home, and check that at once."""
        if profile != self.profile:
            self.client.use(profile)
            self.profile, self.gateway = profile, LocalGateway(profile, self._state)
            self._files.clear()
            self.doubt()

    async def watch(self, *, manage_gateway: bool) -> None:
        """Check its health for good, and start its gateway if that is the bridge's to do."""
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
            before, self.health = self.health, await health.check(self.client.http, self.profile)
            self._checks, self._sure = checks + 1, self.health.usable
        if (before.state, before.reason) != (self.health.state, self.health.reason):
            if self.health.state is not State.OK:
                log.warning("%s %s", self.health.reason, self.health.fix)
            elif before.state is not State.STARTING:
                log.info("%s is well again.", self.client.name)
            self._changed()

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

    def setting(self, *names: str) -> object:
        """Read a value from the profile's config.yaml, if that is on this machine."""
        return home.setting(self._file("config.yaml", home.read_settings), *names)

    def variable(self, name: str) -> object:
        """Read a variable from the profile's .env, if that is on this machine."""
        return self._file(".env", home.read_env).get(name)

    def _file(self, name: str, read: Callable[[Path], dict[str, Any]]) -> dict[str, Any]:
        """Give a file as it last could be read. Parsing is slow, so it waits for a change."""
        known, content = self._files.get(name, (None, {}))
        if self.profile.home:
            with suppress(OSError, ConfigError):
                found = (self.profile.home / name).stat()
                if (stamp := (found.st_mtime_ns, found.st_size)) != known:
                    content = read(self.profile.home)
                    self._files[name] = (stamp, content)
        return content

    @property
    def sees_folders(self) -> bool:
        backend = self.setting("terminal", "backend")
        mounted = backend == "docker" and self.setting("terminal", "docker_volumes")
        here = backend in (None, "local") or bool(mounted)
        return here and is_loopback(self.profile.gateway)

    @property
    def window(self) -> int | None:
        written = str(self.setting("model", "context_length")).strip()  # It may be in quotes.
        return int(written) or None if re.fullmatch("[0-9]{1,10}", written) else None

    def approval_timeout(self) -> float | None:
        return home.seconds_in(self.setting("approvals", "timeout"))
