"""What the bridge put among Hermes's files: the changes that `setup` made, and the plugin."""

import os
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path

from chips_hermes.base.display import shown
from chips_hermes.base.paths import APP
from chips_hermes.errors import BridgeError
from chips_hermes.hermes import cron, made_profiles, plugin
from chips_hermes.hermes.setup import files
from chips_hermes.hermes.setup.journal import Journal
from chips_hermes.hermes.setup.plugin import PluginEnabled, PluginFile, is_enabled
from chips_hermes.purge.leftover import Leftover, delete, entries, is_folder, real, trouble_from
from chips_hermes.purge.machine import Machine

_RECORD = ("setup/journal.json", "setup/backup-????????/", "setup/lock")
_RESTART = (
    "If you started a Hermes gateway yourself, it keeps its plugin and settings until you run: "
    "hermes gateway restart"
)


def setups(machine: Machine) -> Iterator[Leftover | BridgeError]:
    """Find each config's runs of `setup`, the latest first, as a later one builds on an earlier."""
    states = [state.state for state in machine.states()]
    for state in sorted(states, key=_last_setup, reverse=True):
        try:
            yield from _setup(machine, state)
        except (BridgeError, OSError) as error:
            yield trouble_from(error)


def _last_setup(state: Path) -> float:
    with suppress(OSError):
        return (Journal(state).folder / "journal.json").stat().st_mtime
    return 0


def _setup(machine: Machine, state: Path) -> Iterator[Leftover]:
    journal, record = Journal(state), machine.matching(state, _RECORD)
    if not record:
        return
    preview = journal.preview_undo()
    for change in (*preview.undone, *preview.kept):
        if isinstance(change, PluginEnabled) and change.path.parent not in machine.hermes_homes:
            machine.hermes_homes.append(change.path.parent)
    for change in preview.kept:
        if change.path.exists() and not isinstance(change, PluginFile):  # The plugin goes whole.
            machine.notes.append(
                f"Changed by you since setup: {change.name} in {shown(change.path)}"
            )

    def undo() -> None:
        undone = journal.undo().undone
        delete(machine.matching(state, _RECORD))
        for change in undone:
            if isinstance(change, PluginFile):
                _remove_if_empty(change.path.parent.parent)

    details = tuple(
        f"{change.name} in {shown(change.path)} is put back as it was"
        for change in preview.undone
        if not isinstance(change, PluginFile)  # `plugins` lists those.
    )
    restart = any(change.needs_restart for change in preview.undone)
    what = f"Setup's changes to Hermes, and its backups in {shown(journal.folder)}"
    yield Leftover(what, undo, tuple(record), _RESTART if restart else "", details)


def plugins(machine: Machine) -> Iterator[Leftover | BridgeError]:
    """Find the plugin wherever it is, as in a cloned profile or after the state was lost."""
    for home in _homes(machine):
        folder = plugin.folder(home)
        try:
            if is_folder(folder) and _is_ours(folder) and not machine.holds_yours(folder):
                what = f"The chips plugin: {shown(folder)}"
                yield Leftover(what, partial(_uninstall, home), (folder,), _RESTART)
        except (BridgeError, OSError) as error:
            yield trouble_from(error)


def profile_drafts(machine: Machine) -> Iterator[Leftover]:
    """Find what a bridge that was killed while it made a profile has left of it."""
    drafts = [draft for home in _homes(machine) for draft in made_profiles.drafts_in(home)]
    for draft in drafts:
        yield from machine.files(f"An agent's unfinished profile: {shown(draft)}", [draft])


def _is_ours(folder: Path) -> bool:
    return APP.encode() in (files.read_bytes(folder / plugin.MANIFEST) or b"")


def _uninstall(home: Path) -> None:
    path = home / "config.yaml"
    with files.explained(path, "Correct it."):
        content = files.read_bytes(path)
        text = files.decode(content)
        if is_enabled(text) and (without := PluginEnabled(path=path).undone(text, "")) is not None:
            files.replace(path, files.encode(without, content))
    delete([plugin.folder(home)])
    _remove_if_empty(plugin.folder(home).parent)


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def staying(machine: Machine) -> Iterator[str]:
    """Name what goes on in Hermes, and may cost money, with no bridge to show it."""
    if any(os.path.lexists(cron.files(home)[0]) for home in _homes(machine)):
        yield "Hermes's jobs, which go on running, with any that agents made. See: hermes cron list"
    for profile in (made for home in _homes(machine) for made in made_profiles.in_home(home)):
        yield (
            "An agent's profile, with its memory and a copy of your model's keys. To delete it: "
            f"hermes profile delete {profile.name}"
        )


def _homes(machine: Machine) -> list[Path]:
    """List the homes that are known, with every profile of theirs, each once."""
    homes = []
    for home in machine.hermes_homes:
        root = home.parent.parent if home.parent.name == "profiles" else home
        homes += [home, root]
        with suppress(OSError):
            homes += entries(root / "profiles")
    return list({real(home): home for home in reversed(homes)}.values())[::-1]
