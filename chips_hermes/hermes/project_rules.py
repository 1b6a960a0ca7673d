"""The instructions that a project keeps for agents, found as `hermes` finds them in its folder.

A gateway looks only in its own working folder, so the bridge does this for each agent's.
"""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from chips_hermes.base import redact
from chips_hermes.base.display import shown
from chips_hermes.base.textfile import read_text
from chips_hermes.errors import ConfigError
from chips_hermes.hermes import injection

HERMES_OWN = (".hermes.md", "HERMES.md")
_AGENTS = ("AGENTS.override.md", "AGENTS.md", "agents.md")
_CLAUDE = ("CLAUDE.md", "claude.md")
_FRONT_MATTER = re.compile(r"\A---.*?\n---\n*(?=.)", re.DOTALL)
# Hermes takes 6% of the window at 4 characters a token, within these bounds.
_LEAST_LIMIT, _MOST_LIMIT, _CHARACTERS_A_TOKEN = 20_000, 500_000, 0.24
_HEAD, _TAIL = 0.7, 0.2  # What is kept of a longer text, as shares of the limit.
_SCANNED = 65_536  # Hermes looks no further, but whatever the model is given is scanned too.
_HEADING = "The project in your folder has these instructions. Follow them."


@dataclass(frozen=True)
class Rules:
    """One file of instructions."""

    path: Path
    text: str = ""  # As the model is given it.
    withheld: str = ""  # Why the model is not.


def limit(configured: object, window: int | None) -> int:
    """Give the most characters of a file, from `context_file_max_chars` and the model's window."""
    if type(configured) is int and configured > 0:
        return configured
    return max(_LEAST_LIMIT, min(int((window or 0) * _CHARACTERS_A_TOKEN), _MOST_LIMIT))


def upwards(folder: Path) -> list[Path]:
    """List a folder and those above it, up to its git repository's top. Outside one, only it."""
    folders = [folder, *folder.parents]
    top = next((n for n, each in enumerate(folders) if os.path.lexists(each / ".git")), 0)
    return folders[: top + 1]


def find(folder: Path, most: int) -> list[Rules]:
    """Read the files of the first kind of which the folder has any. Never raises."""
    folders = upwards(Path(os.path.realpath(folder)))
    here, top = folders[0], folders[-1]

    def read(paths: Iterable[Path]) -> Iterator[Rules]:
        found = (_read(path, top, most) for path in paths if os.path.lexists(path))
        return (rules for rules in found if rules.text or rules.withheld)

    def first(paths: Iterable[Path]) -> list[Rules]:
        return [rules] if (rules := next(read(paths), None)) else []

    def down_from_the_top() -> list[Rules]:
        unique: dict[object, Rules] = {}
        for each in reversed(folders):
            for rules in first(each / name for name in _AGENTS):
                unique.setdefault(rules.text or rules.path, rules)
        return list(unique.values())

    return (
        first(each / name for each in folders for name in HERMES_OWN)
        or down_from_the_top()
        or first(here / name for name in _CLAUDE)
        or list(read([here / ".cursorrules", *_listed(here / ".cursor" / "rules", ".mdc")]))
    )


def as_instructions(found: list[Rules], most: int) -> str:
    """Word them for the model. The same files give the same bytes, so prompt caches hold."""
    sections = [
        f"## {rules.path}\n\n{rules.text or f'[Not loaded, and not to be read. {rules.withheld}]'}"
        for rules in found
    ]
    if len(sections) > 1:
        sections = [_cut("\n\n".join(sections), most, "the files named here")]
    return "\n\n".join([_HEADING, *sections]) if sections else ""


def _listed(folder: Path, suffix: str) -> list[Path]:
    try:
        return sorted(path for path in folder.iterdir() if path.suffix == suffix)
    except OSError:
        return []


def _read(path: Path, top: Path, most: int) -> Rules:
    # A project may be a stranger's, whose link could lead to any file of the user's.
    if not Path(os.path.realpath(path)).is_relative_to(top):
        return Rules(path, withheld="It is a link to a file outside the project.")
    try:
        text = read_text(path, errors="replace") or ""
    except ConfigError as error:
        return Rules(path, withheld=error.cause.replace(shown(path), "It"))
    rules = _judged(path, text, most)
    return Rules(path, redact.strike(rules.text), rules.withheld)


@lru_cache(maxsize=32)
def _judged(path: Path, text: str, most: int) -> Rules:
    body = text.strip()
    if path.name in HERMES_OWN:
        body = _FRONT_MATTER.sub("", body)
    kept = _cut(body, most, str(path))
    if sign := injection.first_sign(text[:_SCANNED]):
        return Rules(path, withheld=f"Line {sign.line} looks like {sign.what}.")
    if len(text) > _SCANNED and (sign := injection.first_sign(kept)):
        return Rules(path, withheld=f"A line near its end looks like {sign.what}.")
    return Rules(path, kept.replace("\0", ""))


def _cut(text: str, most: int, whole: str) -> str:
    if len(text) <= most:
        return text
    head, tail = text[: int(most * _HEAD)], text[len(text) - int(most * _TAIL) :]
    return f"{head}\n\n[The middle is left out here. For all of it, read {whole}]\n\n{tail}"
