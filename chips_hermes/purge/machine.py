"""What every finder needs to know: the states that there are, and what is the person's own."""

import os
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import partial
from pathlib import Path

from chips_hermes import config as config_file
from chips_hermes.base.paths import Paths, states_folder
from chips_hermes.errors import BridgeError, ConfigError
from chips_hermes.hermes.home import find_executable, find_home
from chips_hermes.purge.leftover import Leftover, delete, entries, is_folder, real, trouble_from
from chips_hermes.service import installed, variables
from chips_hermes.startup import node

_STATE_NAME = re.compile("default|[0-9a-f]{12}")
_DRAFT = re.compile(r"\.(.+)\.\d+")  # What `write_whole` leaves if it is killed.


class Machine:
    """Reads the named config, the default one and the service's. Any may be broken or gone."""

    def __init__(self, named: Paths) -> None:
        self._named = named
        self.yours: dict[Path, str] = {}  # What is never removed, and what it is.
        self.hermes_homes: list[Path] = []
        self.notes: list[str] = []
        self._refuse_mistyped(named)
        for config in dict.fromkeys((named.config, installed.kept_config(), Paths.of().config)):
            if config:
                self._read(Paths.of(config))
        self._add_hermes(Path.home() / ".hermes")
        self._keep(Path.home() / "chips-hermes" / "try", "The files of try --mine")

    def states(self) -> list[Paths]:
        """List every config's state. A state does not name its config, so use only its files."""
        try:
            found = [path for path in entries(states_folder()) if path.is_dir()]
        except OSError as error:
            raise trouble_from(error) from None
        return [replace(self._named, state=it) for it in found if _STATE_NAME.fullmatch(it.name)]

    def matching(self, folder: Path, patterns: Iterable[str]) -> list[Path]:
        """List what in a folder has one of the bridge's names, and holds nothing of the person's.

        Only a pattern that ends in / takes a folder. A link to a folder counts as a file.
        """
        found = []
        for pattern in patterns:
            within, _, name = pattern.removesuffix("/").rpartition("/")
            if within and (folder / within).is_symlink():
                found.append(folder / within)
                continue
            for path in entries(folder / within):
                draft = _DRAFT.fullmatch(path.name)
                named = fnmatchcase(draft[1] if draft else path.name, name)
                if named and (pattern.endswith("/") or not is_folder(path)):
                    found.append(path)
        return [path for path in dict.fromkeys(found) if not self.holds_yours(path)]

    def holds_yours(self, path: Path) -> bool:
        """Say whether removing a path would take something of the person's, or the way to it."""
        itself = real(path.parent) / path.name
        return any(
            way.is_relative_to(itself)
            for yours in self.yours
            for step in (yours, *yours.parents)
            for way in (real(step), real(step.parent) / step.name)
        )

    def files(self, what: str, paths: Iterable[Path], afterwards: str = "") -> Iterator[Leftover]:
        """Give one leftover for those of the paths that exist and are not the person's, if any."""
        going = tuple(it for it in paths if os.path.lexists(it) and not self.holds_yours(it))
        if going:
            yield Leftover(what, partial(delete, going), going, afterwards)

    def _refuse_mistyped(self, named: Paths) -> None:
        if not any(map(os.path.lexists, (named.config, named.state))):
            config_file.load(named.config)  # It raises, unless this is the default config.

    def _read(self, paths: Paths) -> None:
        variables.recall(installed.kept_variables(paths.config))
        file = config_file.locate(paths.config)
        self._keep(file, "Your config")
        self._keep(file.parent / "workflows", "Your workflows")
        config = config_file.Config()
        try:
            if os.path.lexists(file):
                config = config_file.load(file)
        except ConfigError as error:
            self.notes.append(f"The folders that a broken config names. {error.cause}")
        self._keep(config.folders or node.default_folders(paths), "Agents' folders")
        for folder in (config.folder, *(agent.folder for agent in config.agents)):
            if folder:
                self._keep(folder, "An agent's folder")
        self._add_hermes(find_home(config.hermes_home))

    def _add_hermes(self, home: Path) -> None:
        if os.path.lexists(home) and home not in self.hermes_homes:
            self.hermes_homes.append(home)
            self._keep(home, "Hermes's own data")
        with suppress(BridgeError):
            self._keep(find_executable(home), "Hermes")

    def _keep(self, path: Path, what: str) -> None:
        if os.path.lexists(path):
            self.yours.setdefault(path, what)
