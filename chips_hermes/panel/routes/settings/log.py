"""The end of the bridge's log, filtered. It is read from its file, so it needs no bridge."""

from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Annotated, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel

from chips_hermes.base.display import printable, shown
from chips_hermes.hermes.settings.files import Stamp, stamp
from chips_hermes.panel.context import ThePanel
from chips_hermes.startup import log_reading

router = APIRouter()

MOST_ENTRIES = 500
_LONGEST_ENTRY = 20_000
Level = Literal["info", "warning", "error"]
_LEVELS: dict[str, Level] = {"WARNING": "warning", "ERROR": "error", "CRITICAL": "error"}
_FROM = {"info": ("info", "warning", "error"), "warning": ("warning", "error"), "error": ("error",)}


class LogEntry(BaseModel):
    at: str
    level: Level
    text: str


class BridgeLog(BaseModel):
    file: str
    entries: list[LogEntry]  # The oldest first.
    has_more: bool


@router.get("/log")
def bridge_log(
    panel: ThePanel, words: Annotated[str, Query(max_length=200)] = "", level: Level = "info"
) -> BridgeLog:
    """Give the last entries that have all of the words, and at least this level."""
    return _filtered(panel.paths.log, stamp(panel.paths.log), words, level)


@lru_cache(maxsize=4)  # An open page asks twice a second, and the file seldom changes.
def _filtered(path: Path, _: Stamp, words: str, least: Level) -> BridgeLog:
    wanted = words.casefold().split()
    matching = (
        LogEntry(at=entry.at, level=level, text=_plain(entry.text))
        for entry in log_reading.newest_first(path)
        if (level := _LEVELS.get(entry.level, "info")) in _FROM[least]
        and all(word in entry.text.casefold() for word in wanted)
    )
    found = list(islice(matching, MOST_ENTRIES + 1))
    entries = found[:MOST_ENTRIES][::-1]
    return BridgeLog(file=shown(path), entries=entries, has_more=len(found) > MOST_ENTRIES)


def _plain(text: str) -> str:
    return "\n".join(map(printable, text[:_LONGEST_ENTRY].split("\n")))
