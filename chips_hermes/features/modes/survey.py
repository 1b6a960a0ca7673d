"""Finds what each profile's Hermes lets through by itself, and which modes it can keep."""

from dataclasses import dataclass
from pathlib import Path

from chips_hermes.base.display import shown
from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.bridge.directory.profiles import Profiles
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.inbound.guard import Mode
from chips_hermes.hermes import plugin
from chips_hermes.hermes.settings import CurrentSettings, Settings

_KEEPS_MODES = "modes.py"  # A file that the first release's plugin lacks.
_ASKS_IN = ("local", "ssh")  # In a container, Hermes flags nothing.


@dataclass(frozen=True)
class Habits:
    """How one profile's Hermes treats a call of the bridge's runs."""

    name: str
    source: str = ""  # Its config.yaml. Empty if its files are out of reach.
    approvals: str = "unknown"  # Or "manual", "smart" or "off", whatever setting makes it so.
    allowlisted: int = 0
    denied: int = 0
    keeps_the_dial: bool = False
    lacks: str = ""  # Why the plugin cannot keep a mode here, and what to do.

    def keeps(self, mode: Mode) -> bool:
        if not (mode.asks_when_flagged and self.lacks):
            return True
        return mode is Mode.MANUAL and self.approvals == "manual" and not self.allowlisted


class Survey:
    """Reads the profiles' files. Each is parsed again only when it has changed."""

    def __init__(self, profiles: Profiles, workplaces: Workplaces) -> None:
        self._profiles, self._workplaces = profiles, workplaces
        self._files: dict[Path, CurrentSettings] = {}

    def everywhere(self) -> list[Habits]:
        return [self._habits(connection) for connection in self._profiles.in_use()]

    async def in_conversation(self, conversation: str, mode: Mode) -> Habits:
        """Read one conversation's. If it seems not to keep a mode, make sure: it may be new."""
        connection = self._workplaces.connection_in(conversation)
        if not self._habits(connection).keeps(mode):
            await connection.check()
        return self._habits(connection)

    def _habits(self, connection: ProfileConnection) -> Habits:
        profile = connection.profile
        if profile.home is None:
            lacks = "it is out of the plugin's reach. Run the bridge where that Hermes runs"
            return Habits(profile.name, lacks=lacks)
        settings = self._settings(profile.home)
        asks_nothing = (
            self._settings(profile.gateway_home or profile.home).yolo
            or connection.terminal_backend not in _ASKS_IN
        )
        approvals = "off" if asks_nothing else settings.approval_mode
        if connection.hands_turns_to_codex:
            approvals = "unknown"
        return Habits(
            name=profile.name,
            source=shown(profile.home / "config.yaml"),
            approvals=approvals,
            allowlisted=_count(settings.value("command_allowlist")),
            denied=_count(settings.value("approvals", "deny")),
            keeps_the_dial=not _why_unguarded(connection),
            lacks=_why_unguarded(connection) or _why_too_old(connection),
        )

    def _settings(self, home: Path) -> Settings:
        if home not in self._files:
            self._files[home] = CurrentSettings(home)
        return self._files[home].get()


def _why_unguarded(connection: ProfileConnection) -> str:
    profile, pid = connection.profile, connection.health.pid
    if connection.hands_turns_to_codex:
        return "it hands turns to Codex, past the plugin. Run: chips-hermes doctor"
    if len(plugin.installed(profile)) < len(plugin.homes(profile)):
        return "it lacks the chips plugin. Run: chips-hermes setup"
    if pid and not plugin.loaded(profile, pid):
        return "it has not loaded the chips plugin. Run: chips-hermes doctor"
    return ""


def _why_too_old(connection: ProfileConnection) -> str:
    if all((place / _KEEPS_MODES).is_file() for place in plugin.installed(connection.profile)):
        return ""
    return "its chips plugin is an older one. Run: chips-hermes setup"


def _count(entries: object) -> int:
    return len(entries) if isinstance(entries, list) else int(bool(entries))
