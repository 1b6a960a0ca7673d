"""Keeps the bridge connected to each profile that it made, with the key that Hermes wants."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from chips_hermes.base.display import shown
from chips_hermes.base.record import Record
from chips_hermes.base.status import State
from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.bridge.directory.profiles import Profiles
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.errors import BridgeError, ConfigError
from chips_hermes.hermes import health
from chips_hermes.hermes.health import Health
from chips_hermes.hermes.home import profile_home
from chips_hermes.hermes.profile import Profile
from chips_hermes.hermes.settings import KEY, read_env
from chips_hermes.store.table import Schema, Table

_OR_SHARE = 'Or set "ownProfiles" to false, and this agent shares Main\'s memory instead.'


class OwnProfile(Record):
    """A profile that the bridge makes, or has made. Its key is its name."""

    name: str
    root: str  # The home of the gateway that serves it.
    source: str = ""  # The home whose settings it starts with.
    made: bool = False
    used: bool = False  # A run has been asked of it.
    owner_deleted: bool = False  # The harness's owner has deleted an agent that was on it.
    spared: bool = False  # Someone else has, and that agent's sessions are to stay.

    @property
    def home(self) -> Path:
        return profile_home(Path(self.root), self.name)


PROFILES = Schema("profiles_own", OwnProfile)


class Serving:
    """Keeps the records of the profiles, and the config's `made_profiles` in step with them."""

    def __init__(
        self, runtime: Runtime, config: RuntimeConfig, profiles: Profiles, workplaces: Workplaces
    ) -> None:
        self._runtime, self._config = runtime, config
        self._profiles, self._workplaces = profiles, workplaces
        self.records = Table(runtime.db, PROFILES)
        self.unmade: set[str] = set()
        self._read()
        runtime.hooks.reconfigured.add(self.follow)
        runtime.hooks.before_run.append(self._before_run)

    def follow(self) -> None:
        """Take up the records, and each gateway's address and key, as they are now."""
        if self._read():
            self._runtime.hooks.reconfigured.fire()

    def connection(self, name: str) -> ProfileConnection | None:
        profile = self._config.made_profiles.get(name)
        return self._profiles.connection(profile) if profile else None

    def mains_connection(self) -> ProfileConnection:
        return self._profiles.connection(self._config.main.profile)

    def _read(self) -> bool:
        """Say whether anything has changed."""
        records, before = self.records.all(), self._config.made_profiles
        self.unmade = {name for name, record in records.items() if not record.made}
        found = filter(None, map(self._profile, records.values()))
        self._config.made_profiles = {profile.name: profile for profile in found}
        for profile in self._config.made_profiles.values():
            connection = self._profiles.connection(profile)
            connection.mend = partial(self._mend, connection)
        return self._config.made_profiles != before

    def _profile(self, record: OwnProfile) -> Profile | None:
        """Work out how to reach it, by way of a configured agent that is on its gateway."""
        configured = (agent.profile for agent in self._config.agents)
        beside = next((it for it in configured if it.gateway_home == Path(record.root)), None)
        if beside is None:
            return None
        url = f"{beside.gateway}/p/{record.name}"
        profile = replace(beside, name=record.name, url=url, home=record.home)
        with suppress(ConfigError):  # Then Hermes refuses it, and the room is told that.
            if key := read_env(record.home).get(KEY):
                return replace(profile, key=key, key_source=shown(record.home / ".env"))
        return profile

    async def _mend(self, connection: ProfileConnection, found: Health) -> Health:
        """Put right what the bridge can about a profile that is not served, and look again."""
        name, http = connection.profile.name, connection.client.http
        if name in self.unmade:
            await self._runtime.changes.until(name, lambda: name not in self.unmade)
            found = await health.check(http, connection.profile)
        if (record := self.records.get(name)) is None:
            return found
        if found.needs_own_key:  # As from 0.22, which may have come in since it was made.
            from chips_hermes.hermes.setup import clone

            try:
                clone.give_key(record.home)
            except BridgeError as error:
                return replace(found, fix=str(error))
        if found.needs_own_key or found.state is State.BAD_KEY:
            self.follow()
            found = await health.check(http, connection.profile)
        if found.state is State.NOT_SERVED and not record.used:
            return replace(found, fix=f"{found.fix.rstrip('.')}. {_OR_SHARE}")
        return found

    async def _before_run(self, conversation: str) -> dict[str, Any]:
        """Make sure that the run goes to its own profile, and note that this is in use."""
        if not (self._config.made_profiles or self._config.inherited_profiles):
            return {}
        connection = self._workplaces.connection_in(conversation)
        name = connection.profile.name
        record = self.records.get(name)
        inherited = self._config.inherited_profiles.values()
        if record or any(profile.name == name for profile in inherited):
            # Restarted without multiplexing, such a gateway would give the run to its default.
            if not (await connection.abilities()).remembers:
                await connection.check()
                await connection.abilities()
            if record and not record.used and name in self.records:
                with self.records.changing(name) as record:
                    record.used = True
        return {}
