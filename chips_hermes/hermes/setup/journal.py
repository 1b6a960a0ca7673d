"""Carries out a list of changes, all or none, and keeps what is needed to undo them.

The journal and the backups are written before any file of Hermes's is, so a crash half-way
can be undone too. Both hold keys, and live in the bridge's private state.
"""

import asyncio
import hashlib
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel, TypeAdapter, ValidationError

from chips_hermes.errors import HermesError, StateError
from chips_hermes.hermes.command import Command, last_words
from chips_hermes.hermes.setup import files, plugin
from chips_hermes.hermes.setup.changes import Change, EnvValue

CHECK_DEADLINE = 90.0


class Entry(BaseModel):
    """One run of `setup` on one file."""

    path: Path
    backup: Path | None  # None if `setup` made the file.
    digest: str  # Of the file as `setup` left it.
    changes: list[Change]


_ENTRIES = TypeAdapter(list[Entry])


@dataclass
class Undoing:
    undone: list[Change] = field(default_factory=list)
    kept: list[Change] = field(default_factory=list)  # A person has changed these since.
    contents: dict[Path, bytes | None] = field(default_factory=dict)


def edited(path: Path, content: bytes | None, changes: Sequence[Change]) -> bytes:
    with files.explained(path):
        text = files.decode(content)
    for change in changes:
        if change.path == path:
            with files.explained(path, f"Correct that, or set {change.name} there yourself."):
                text = change.made(text)
    return files.encode(text, content)


class Journal:
    def __init__(self, state: Path) -> None:
        self.folder = state / "setup"
        self._file = self.folder / "journal.json"

    def apply(self, changes: Sequence[Change], checks: Sequence[Command]) -> list[Path]:
        """Returns the backups. Each of `checks` then has to pass `config check`."""
        with self._locked():
            for hermes in checks:
                hermes.argv()  # With no Hermes to check the result, change nothing.
            earlier = self._entries()
            before = {change.path: files.read_bytes(change.path) for change in changes}
            after = {path: edited(path, content, changes) for path, content in before.items()}
            folder = Path(tempfile.mkdtemp(prefix="backup-", dir=self.folder))
            entries = []
            for number, (path, content) in enumerate(before.items(), 1):
                backup = None if content is None else folder / f"{number}-{path.name}"
                if backup:
                    files.replace(backup, content)
                own = [change for change in changes if change.path == path]
                digest = _digest(after[path])
                entries.append(Entry(path=path, backup=backup, digest=digest, changes=own))
            self._save(earlier + entries)
            try:
                for entry in entries:
                    secret = any(isinstance(it, EnvValue) and it.secret for it in entry.changes)
                    files.replace(entry.path, after[entry.path], private=secret)
                for hermes in checks:
                    asyncio.run(_check(hermes))
            except BaseException as error:
                for path, content in before.items():
                    if files.read_bytes(path) != content:
                        files.replace(path, content)
                _clear_away(changes)
                self._save(earlier)
                shutil.rmtree(folder)
                if isinstance(error, HermesError):
                    raise HermesError(error.cause, f"Nothing was changed. {error.fix}") from error
                raise
            return [entry.backup for entry in entries if entry.backup]

    def preview_undo(self) -> Undoing:
        undoing = Undoing()
        for entry in reversed(self._entries()):
            now = undoing.contents.get(entry.path, files.read_bytes(entry.path))
            original = files.read_bytes(entry.backup) if entry.backup else None
            if entry.backup and original is None:
                raise self._damaged(f"{entry.backup} is gone")
            if now is not None and _digest(now) == entry.digest:
                undoing.contents[entry.path] = original
                undoing.undone += entry.changes
                continue
            with files.explained(entry.path, "Correct it, then run: chips-hermes setup --undo."):
                text = files.decode(now)
                for change in reversed(entry.changes):
                    without = change.undone(text, files.decode(original))
                    (undoing.kept if without is None else undoing.undone).append(change)
                    if without is not None:
                        text = without
                        undoing.contents[entry.path] = files.encode(text, now)
        return undoing

    def undo(self) -> Undoing:
        with self._locked():
            undoing = self.preview_undo()
            for path, content in undoing.contents.items():
                files.replace(path, content)
            _clear_away(undoing.undone)
            self._save([])
            for folder in self.folder.glob("backup-*"):
                shutil.rmtree(folder)
            return undoing

    @contextmanager
    def _locked(self) -> Iterator[None]:
        with files.explained(self.folder):
            self.folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            self.folder.mkdir(mode=0o700, exist_ok=True)
            try:
                with FileLock(self.folder / "lock", timeout=0):
                    yield
            except Timeout:
                raise HermesError("Another setup is at work.", "Wait for it to end.") from None

    def _entries(self) -> list[Entry]:
        try:
            return _ENTRIES.validate_json(files.read_bytes(self._file) or b"[]")
        except ValidationError:
            raise self._damaged(f"{self._file} is damaged") from None

    def _save(self, entries: list[Entry]) -> None:
        files.replace(self._file, _ENTRIES.dump_json(entries) if entries else None)

    def _damaged(self, what: str) -> StateError:
        return StateError(
            f"The record of what setup changed cannot be used: {what}.",
            f"Take what you need from the backups in {self.folder}, then delete that folder.",
        )


def _clear_away(changes: Sequence[Change]) -> None:
    for folder in {each.path.parent for each in changes if isinstance(each, plugin.PluginFile)}:
        plugin.clear_away(folder)


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


async def _check(hermes: Command) -> None:
    home = hermes.home
    fix = "Run `hermes config check` yourself, correct what it says, and try again."
    try:
        async with asyncio.timeout(CHECK_DEADLINE):
            outcome = await hermes.run("config", "check")
    except TimeoutError:
        raise HermesError(f"`hermes config check` took over {CHECK_DEADLINE:.0f} s.", fix) from None
    # Hermes 0.19 exits with 0 even when it cannot parse the file. It may then quote a line of it.
    if "Failed to parse" in outcome.output:
        raise HermesError(f"`hermes config check` could not parse {home / 'config.yaml'}.", fix)
    if outcome.code != 0:
        said = last_words(outcome.output)
        raise HermesError(f"`hermes config check` failed for {home}. It said: {said}", fix)
