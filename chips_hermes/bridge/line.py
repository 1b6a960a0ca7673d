"""The line to one Hermes profile: its health, what it can do, and who waits for it."""

import asyncio
import logging
import os
import re
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from chips_hermes.base.net import is_loopback
from chips_hermes.base.status import State
from chips_hermes.bridge.launch import Launch
from chips_hermes.errors import ConfigError, HermesError
from chips_hermes.hermes import health, home
from chips_hermes.hermes.client import Client, NotTaken
from chips_hermes.hermes.gateway import LocalGateway
from chips_hermes.hermes.profile import Profile
from chips_hermes.hermes.runs import Abilities

log = logging.getLogger(__name__)

CHECK_EVERY = 30.0
_CHECK_WHEN_DOWN = 5.0
_PATIENCE = 600.0


def patience() -> float:
    """How long a message waits for Hermes, in seconds."""
    given = os.environ.get("CHIPS_HERMES_WAIT", "").strip()
    if given and not re.fullmatch(r"[0-9]{1,8}(\.[0-9]+)?", given):
        raise ConfigError("CHIPS_HERMES_WAIT is not a number.", "Give it in seconds, such as 600.")
    return float(given) if given else _PATIENCE


class Line:
    def __init__(self, profile: Profile, launch: Launch, changed: Callable[[], None]) -> None:
        self.profile = profile
        self.client = Client(profile)
        self.gateway = LocalGateway(profile, launch.paths.state)
        self.health = health.Health(State.STARTING)
        self.queue = asyncio.Lock()  # Fair: rooms that Hermes put off try again in order.
        self.freed = asyncio.Event()  # One of its runs has just ended.
        self._manage = launch.manage_gateway
        self._changed = changed
        self._checking = asyncio.Lock()
        self._checks = 0
        self._doubted = asyncio.Event()
        self._sure = False
        self._files: dict[str, tuple[object, dict[str, Any]]] = {}

    async def watch(self) -> None:
        while True:
            self._doubted.clear()
            await self.check()
            down = self.health.state is State.UNREACHABLE
            if self._manage and await self.gateway.ensure():
                continue
            with suppress(TimeoutError):
                async with asyncio.timeout(_CHECK_WHEN_DOWN if down else CHECK_EVERY):
                    await self._doubted.wait()
                    await asyncio.sleep(0.5)

    async def check(self) -> None:
        """Callers that come together share one check."""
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
        """It failed to answer, and may come back as another release."""
        self._sure = False
        self._doubted.set()

    async def abilities(self) -> Abilities:
        """Raises NotTaken while it is down, and HermesError for what a person must mend."""
        if not self._sure:
            await self.check()
        if self.health.state is State.UNREACHABLE:
            raise NotTaken(self.health.reason, self.health.fix)
        if not self.health.usable:
            raise HermesError(self.health.reason, self.health.fix)
        return Abilities.of(self.health.features)

    def setting(self, *names: str) -> object:
        """From the profile's config.yaml, if that is on this machine."""
        return home.setting(self._file("config.yaml", home.read_settings), *names)

    def variable(self, name: str) -> object:
        """From the profile's .env, likewise."""
        return self._file(".env", home.read_env).get(name)

    def _file(self, name: str, read: Callable[[Path], dict[str, Any]]) -> dict[str, Any]:
        """As it last could be read. Parsing takes milliseconds, so it waits for a change."""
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
