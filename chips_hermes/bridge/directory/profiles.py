"""The Hermes profiles that agents are on, which can change while the bridge runs."""

import asyncio
from functools import partial

from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.hermes.profile import Profile


class Profiles:
    """Keeps one connection for each profile's address, and watches those that are in the config."""

    def __init__(self, runtime: Runtime, config: RuntimeConfig) -> None:
        self._runtime, self._config = runtime, config
        self._connections: dict[str, ProfileConnection] = {}
        self._watches: dict[str, asyncio.Task[None] | None] = {}
        runtime.hooks.reconfigured.add(self.follow_config)

    def follow_config(self) -> None:
        """Take up each profile as it is now. One that has gone still serves its running turns."""
        wanted = self._wanted()
        for url in self._watches.keys() - wanted.keys():
            if watch := self._watches.pop(url):
                watch.cancel()
        for url, profile in wanted.items():
            connection = self.connection(profile)
            connection.use(profile)
            if url not in self._watches:
                watching = partial(connection.watch, manage_gateway=self._config.manage_gateway)
                background = self._runtime.background
                self._watches[url] = background.keep_running("Watching Hermes", watching)

    def connection(self, profile: Profile) -> ProfileConnection:
        if profile.url not in self._connections:
            self._connections[profile.url] = ProfileConnection(
                profile,
                self._config.paths.state,
                self._runtime.clock,
                self._runtime.hooks.health_changed.fire,
            )
            self._connections[profile.url].checked = self._runtime.hooks.health_checked.fire
        return self._connections[profile.url]

    def in_use(self) -> list[ProfileConnection]:
        """List the connections of the config as it is now, Main's first."""
        return [self.connection(profile) for profile in self._wanted().values()]

    def known(self) -> list[ProfileConnection]:
        """List those too that have left the config, where a run may still be going."""
        return list(dict.fromkeys([*self.in_use(), *self._connections.values()]))

    def find(self, name: str, url: str) -> ProfileConnection | None:
        """Look a profile up by its address, or by its name if that has changed."""
        wanted = self._wanted()
        by_name = (profile for profile in wanted.values() if profile.name == name)
        profile = wanted.get(url) or next(by_name, None)
        return self.connection(profile) if profile else None

    async def close(self) -> None:
        for connection in self._connections.values():
            await connection.client.http.aclose()

    def _wanted(self) -> dict[str, Profile]:
        wanted: dict[str, Profile] = {}
        for profile in self._config.profiles:
            wanted.setdefault(profile.url, profile)
        return wanted
