"""Stops what runs Hermes's code before an update, and afterwards sees that it works again."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from chips_hermes.base.paths import Paths
from chips_hermes.cli.local_hermes import local_profiles, one_for_each_gateway
from chips_hermes.config import Config
from chips_hermes.errors import BridgeError, HermesError
from chips_hermes.hermes import plugin
from chips_hermes.hermes.command import Command
from chips_hermes.hermes.dashboard import Dashboard
from chips_hermes.hermes.gateway import LocalGateway
from chips_hermes.hermes.health import Health
from chips_hermes.hermes.install.live import Say
from chips_hermes.hermes.profile import Profile
from chips_hermes.hermes.setup.journal import Journal
from chips_hermes.hermes.setup.plugin import lacking
from chips_hermes.startup import progress
from chips_hermes.startup.profiles import settle

PATIENCE = 60.0  # For a gateway that someone else's supervisor brings back.
_POLL = 0.5


class Downtime:
    """What worked before the update. A gateway that was down then is left down."""

    def __init__(self, paths: Paths, config: Config, home: Path, say: Say) -> None:
        self._state, self._home, self._say = paths.state, home, say
        self._manages = config.manage_gateway
        try:
            profiles = local_profiles(config)
        except HermesError:
            profiles = []  # The bridge uses no gateway on this machine.
        self._running = [it for it in one_for_each_gateway(profiles) if self._is_running(it)]
        self._before = {it.gateway: _health(it) for it in self._running}
        self._plugged = {
            it.gateway for it in self._running if plugin.loaded(it, self._before[it.gateway].pid)
        }
        homes = dict.fromkeys(home for profile in profiles for home in plugin.homes(profile))
        self._plugin_homes = [home for home in homes if not any(lacking(home))]
        self._unstopped: set[str] = set()
        self._had_dashboard = False

    @property
    def gateways(self) -> list[str]:
        return [profile.gateway for profile in self._running]

    def begin(self) -> None:
        """Stop them, so that nothing runs half-changed code and the bridge starts none."""
        self._had_dashboard = Dashboard(self._state).stop()
        for profile in self._running if self._manages else ():
            self._say(f"Stopping the Hermes gateway at {profile.gateway}.")
            try:
                with progress.waiting("Waiting for it to end"):
                    asyncio.run(LocalGateway(profile, self._state).stop())
            except HermesError as error:  # As when only root can stop it.
                self._say(f"{error.cause} It will be restarted after the update.")
                self._unstopped.add(profile.gateway)

    def end(self) -> list[str]:
        """Bring all of it back, and return what does not work."""
        steps: list[Callable[[], None]] = [
            self._restore_plugin,
            *(partial(self._bring_back, profile) for profile in self._running),
        ]
        troubles = []
        for step in steps:
            try:
                step()
            except BridgeError as error:
                troubles.append(str(error))
        if self._had_dashboard:
            self._restart_dashboard()
        return troubles

    def _is_running(self, profile: Profile) -> bool:
        gateway = LocalGateway(profile, self._state)
        return gateway.local and asyncio.run(gateway.running())

    def _restore_plugin(self) -> None:
        for home in self._plugin_homes:
            if changes := list(lacking(home)):
                self._say("The update took out the chips plugin. Putting it back.")
                Journal(self._state).apply(changes, [Command(home)])

    def _bring_back(self, profile: Profile) -> None:
        gateway, before = LocalGateway(profile, self._state), self._before[profile.gateway]
        if self._manages:
            self._say(f"Starting the Hermes gateway at {profile.gateway}.")
            if profile.gateway in self._unstopped:
                asyncio.run(gateway.restart())
            else:
                asyncio.run(gateway.start())
        if not before.usable:
            return
        deadline = time.monotonic() + PATIENCE
        while not (health := _health(profile)).usable:
            if time.monotonic() > deadline:
                raise HermesError(health.reason, health.fix)
            time.sleep(_POLL)
        is_plugged = profile.gateway in self._plugged
        if health.pid and health.pid == before.pid:
            self._say("The gateway keeps its old code until you restart it.")
        elif is_plugged and not plugin.loaded(profile, health.pid):
            raise HermesError(
                "The gateway runs, but has not loaded the chips plugin.",
                "To see why, run: chips-hermes doctor.",
            )
        else:
            self._say(f"It answers{', and has loaded the chips plugin' if is_plugged else ''}.")

    def _restart_dashboard(self) -> None:
        self._say("Starting Hermes's dashboard again.")
        try:
            asyncio.run(Dashboard(self._state).start(self._home))
        except BridgeError as error:
            self._say(str(error))  # Agents work without it, so it is no reason to go back.


def _health(profile: Profile) -> Health:
    return asyncio.run(settle([profile]))[1]
