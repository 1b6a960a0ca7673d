"""The files that Hermes builds an agent from: where each is, and how to change one safely."""

import hashlib
import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path

from filelock import Timeout

from chips_hermes.base import lock, redact
from chips_hermes.base.display import shown
from chips_hermes.base.textfile import LARGEST, NotText, read_text
from chips_hermes.errors import ConfigError, HermesError
from chips_hermes.hermes import project_rules
from chips_hermes.hermes.settings import Settings
from chips_hermes.hermes.setup import files

SOUL, PROJECT, USER, MEMORY = "SOUL.md", "AGENTS.md", "USER.md", "MEMORY.md"
RIVALS = project_rules.HERMES_OWN  # Hermes reads either in place of AGENTS.md.
LIMIT_SETTING = "context_file_max_chars"
_MEMORIES = {
    MEMORY: ("memory_enabled", "memory_char_limit", 2200),
    USER: ("user_profile_enabled", "user_char_limit", 1375),
}
_BETWEEN_ENTRIES = "\n§\n"
_LOCK_WITHIN = 10.0
_MEND = "Save the file as UTF-8 on Hermes's machine."


class Changed(HermesError):
    """The file is no longer the one that the person saw."""


@dataclass(frozen=True)
class Place:
    name: str
    path: Path
    limit: int  # In characters.
    limit_setting: str
    unread: str = ""  # Why Hermes does not read it.
    project: Path | None = None  # The folder that a link must not lead out of.


@dataclass(frozen=True)
class Content:
    text: str = ""
    too_large: bool = False
    why_read_only: str = ""

    @property
    def hash(self) -> str:
        return hashlib.sha256(self.text.encode()).hexdigest()


def project_folder(hermes_home: Path) -> Path:
    """Where a gateway looks for AGENTS.md. Raises ConfigError."""
    return Settings(hermes_home).working_folder


def places(profile_home: Path, project: Path) -> list[Place]:
    """Raises ConfigError."""
    settings = Settings(profile_home)
    limit = (project_rules.limit(settings.value(LIMIT_SETTING), settings.window), LIMIT_SETTING)
    spellings = (project / PROJECT, project / PROJECT.lower())
    rules = next(filter(os.path.lexists, spellings), spellings[0])
    found = [
        Place(SOUL, profile_home / SOUL, *limit),
        Place(PROJECT, rules, *limit, _why_passed_over(project), project),
    ]
    for name in (USER, MEMORY):
        switch, size, usual = _MEMORIES[name]
        off = settings.value("memory", switch) is False
        unread = f"Hermes does not read it: memory.{switch} is off in config.yaml." if off else ""
        most = _count(settings.value("memory", size), usual)
        found.append(Place(name, profile_home / "memories" / name, most, f"memory.{size}", unread))
    return found


def _count(value: object, usual: int) -> int:
    return value if type(value) is int and value > 0 else usual


def _why_passed_over(project: Path) -> str:
    if not os.path.isdir(project):  # noqa: PTH112  Never raises.
        return "Hermes's working folder does not exist. Correct terminal.cwd in config.yaml."
    for folder in project_rules.upwards(project):
        for name in RIVALS:
            if os.path.lexists(folder / name):
                return f"Hermes reads the project's {name} in its place."
    return ""


def read(place: Place) -> Content:
    """Never raises. A file that does not exist is empty."""
    path = place.path
    # A project may be a stranger's, whose link could lead to any file of the user's.
    if place.project and not _real(path).is_relative_to(_real(place.project)):
        return Content(why_read_only="It is a link to a file outside the project.")
    with suppress(OSError):
        if path.stat().st_size > LARGEST:
            return Content(too_large=True, why_read_only="It is too large.")
    try:
        text = read_text(path, encoding="utf-8") or ""  # Hermes reads no other.
    except NotText as error:
        return Content(why_read_only=f"Line {error.line} is not UTF-8. {_MEND}")
    except ConfigError as error:
        return Content(why_read_only=str(error).replace(shown(path), "It"))
    if "\0" in text:
        return Content(why_read_only=f"It is not text in UTF-8. {_MEND}")
    if (struck := redact.strike(text)) != text:
        return Content(struck, why_read_only="It holds a key. Edit it on Hermes's machine.")
    return Content(text, why_read_only=place.unread)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def save(place: Place, text: str, seen: str) -> bool:
    """Whether anything was written. `seen` is the hash of what was edited. Blocks."""
    text = text.lstrip(files.BOM).replace("\r\n", "\n").replace("\r", "\n")
    with files.explained(place.path), _locked(place) if place.name in _MEMORIES else nullcontext():
        now = read(place)
        if now.why_read_only:
            raise HermesError(f"{place.name} cannot be changed from Chips.", now.why_read_only)
        if now.hash != seen:
            raise Changed(f"{place.name} has changed since you opened it.", "Edit it again.")
        if text == now.text:
            return False
        files.replace(place.path, _fitted(place, text).encode())
    return True


def _fitted(place: Place, text: str) -> str:
    if "\0" in text:
        raise HermesError("That is not text: it holds a NUL.", "Take that character out.")
    if place.name in _MEMORIES:
        # Hermes stops writing to a memory that is not laid out exactly as its own tool does it.
        entries = (entry.strip() for entry in f"\n{text}\n".split(_BETWEEN_ENTRIES))
        text = _BETWEEN_ENTRIES.join(filter(None, entries))
    if (size := len(text.strip())) > place.limit:
        raise HermesError(
            f"Hermes takes {place.limit:,} characters of {place.name}, and this has {size:,}.",
            f"Shorten it, or raise {place.limit_setting} in Hermes's config.yaml.",
        )
    return text


@contextmanager
def _locked(place: Place) -> Iterator[None]:
    """Hold Hermes's own lock on a memory."""
    place.path.parent.mkdir(mode=0o700, exist_ok=True)
    try:
        with lock.file_lock(place.path.with_name(f"{place.path.name}.lock"), _LOCK_WITHIN):
            yield
    except Timeout:
        raise HermesError(f"Hermes is writing {place.name}.", "Try again.") from None
