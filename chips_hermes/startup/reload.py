"""Takes up a changed config, or a changed key of Hermes's, while the bridge runs."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from chips_hermes import config as config_file
from chips_hermes.base import redact
from chips_hermes.base.display import quoted
from chips_hermes.base.lock import unwritable
from chips_hermes.base.status import State
from chips_hermes.bridge.control.server import Command, ControlServer, Result
from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.bridge.directory.profiles import Profiles
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.config import Config
from chips_hermes.errors import BridgeError
from chips_hermes.hermes.home import find_home
from chips_hermes.hermes.profile import Profile
from chips_hermes.startup import node, profiles
from chips_hermes.startup.prepare import configured_agents

log = logging.getLogger(__name__)

LOOK_EVERY = 5.0


def stamps(files: Sequence[Path]) -> dict[Path, int]:
    """Give a value that differs once any of these files has changed."""
    found = {}
    for file in files:
        with suppress(OSError):
            found[file] = file.stat().st_ctime_ns
    return found


def _may_have_changed(connection: ProfileConnection) -> bool:
    """Say whether Hermes's files may now name another key or port than the one in use."""
    state, is_local = connection.health.state, connection.profile.gateway_home is not None
    return state is State.BAD_KEY or (state is State.UNREACHABLE and is_local)


def _is_same(one: Profile, other: Profile) -> bool:
    return (one.url, one.key) == (other.url, other.key)


class Reload(Command):
    name = "reload"


class ConfigQuery(Command):
    """Asks which features the bridge runs without, and what of the file it has not taken up."""

    name = "config"


class Reloader:
    """Works the config out again when its file changes, and while Hermes is down or refuses a key.

    A config that cannot be used changes nothing. Turns that are going are never touched.
    """

    def __init__(self, config: RuntimeConfig, runtime: Runtime, in_use: Profiles) -> None:
        self._config, self._runtime, self._profiles = config, runtime, in_use
        self._file = config_file.locate(config.paths.config)
        self._read: dict[Path, int] | None = None
        self._said = ""
        self._waiting: list[str] = []
        self._trouble: BridgeError | None = None
        self._changed: Callable[[], None] = lambda: None
        self._reloading = asyncio.Lock()

    def start(self) -> None:
        self._answer_refusals()
        self._runtime.hooks.reconfigured.add(self._answer_refusals)
        self._runtime.background.keep_running("Following the config", self._watch)

    def listen(self, control: ControlServer) -> None:
        control.add(Reload, self._on_reload)
        control.add(ConfigQuery, self._on_query)
        self._changed = control.changed

    async def _on_query(self, *_: object) -> Result:
        refusal = redact.strike(str(self._trouble or ""))
        behind = self._read is not None and stamps([self._file]) != self._read
        disabled = sorted(self._config.disable)
        return {
            "waiting": self._waiting,
            "refusal": refusal,
            "behind": behind,
            "disabled": disabled,
        }

    async def _on_reload(self, *_: object) -> Result:
        if error := await self.reload():
            raise error
        return {}

    async def _renew_key(self, refused: Profile) -> None:
        await self.reload(refused)

    def _answer_refusals(self) -> None:
        for connection in self._profiles.in_use():
            connection.renew_key = self._renew_key

    async def _watch(self) -> None:
        clock = self._runtime.clock
        while True:
            # In the same instant as the settings look, so that an idle bridge wakes once.
            await clock.sleep(LOOK_EVERY - clock.monotonic() % LOOK_EVERY)
            troubled = any(map(_may_have_changed, self._profiles.in_use()))
            if troubled or stamps([self._file]) != self._read:
                await self.reload()

    async def reload(self, refused: Profile | None = None) -> BridgeError | None:
        """Take up the config as it is now, or give why not. `refused` had its key turned down."""
        trouble = None
        async with self._reloading:
            now = stamps([self._file])
            # An editor may be replacing it, and no file would mean one default agent.
            if now or not self._read:
                try:
                    await self._take_up(refused)
                except BridgeError as error:
                    self._warn_once(f"The bridge goes on with the config that it had. {error}")
                    trouble = error
            if now != self._read or str(trouble) != str(self._trouble):
                self._changed()
            self._read, self._trouble = now, trouble
        return trouble

    async def _take_up(self, refused: Profile | None) -> None:
        config = config_file.load(self._config.paths.config)
        choices = [tuple(profiles.candidates(config, agent)) for agent in config.agents]
        distinct = list(dict.fromkeys(choices))
        chosen = await asyncio.gather(*(self._choose(each, refused) for each in distinct))
        self._apply(config, [chosen[distinct.index(each)] for each in choices])

    async def _choose(self, choices: Sequence[Profile], refused: Profile | None) -> Profile:
        """Pick a profile's address and key. Those in use stay until Hermes takes others instead."""
        for connection in self._profiles.in_use():
            current = connection.profile
            if any(each.url == current.url for each in choices):
                same = [each for each in choices if _is_same(each, current)]
                others = [each for each in choices if not _is_same(each, current)]
                if others and (current == refused or _may_have_changed(connection)):
                    profile, health = await profiles.settle(others)
                    if health.usable:
                        return profile
                return same[0] if same else current
        return choices[0] if len(choices) == 1 else (await profiles.settle(choices))[0]

    def _apply(self, config: Config, chosen: Sequence[Profile]) -> None:
        running, paths = self._config, self._config.paths
        try:
            agents = configured_agents(paths, config, chosen)
        except OSError as error:
            raise unwritable(paths.state, error) from None
        folders = config.folders or node.default_folders(paths)
        running.approvers, running.fold_messages = config.approvers, config.fold_messages
        now = (agents, config.allow, folders, config.folder)
        before = (running.agents, running.allow, running.folders, running.shared_folder)
        if now != before or config.own_profiles != running.own_profiles:
            running.own_profiles = config.own_profiles
            running.agents, running.allow, running.folders, running.shared_folder = now
            log.info("Took up a change of the config, or of a key of Hermes's.")
            self._runtime.hooks.reconfigured.fire()
        differs = {
            "disable": config.disable != running.disable,
            "manageGateway": config.manage_gateway != running.manage_gateway,
            "hermesHome": find_home(config.hermes_home) != running.hermes_home,
        }
        self._waiting = [field for field in differs if differs[field]]
        if self._waiting:
            fields = " and ".join(map(quoted, self._waiting))
            self._warn_once(f"A change of {fields} waits for the next start.")

    def _warn_once(self, words: str) -> None:
        if words != self._said:
            self._said = words
            log.warning("%s", words)
