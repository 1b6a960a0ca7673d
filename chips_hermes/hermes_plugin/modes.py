"""Reads what holds for a run from the dial's file. A plugin that has this module keeps modes."""

import time
from collections.abc import Iterable
from typing import Any


def setting(dial: dict[str, Any], rooms: Iterable[str]) -> dict[str, Any]:
    """Give the strictest of these rooms' settings, under the mode if its time is not up.

    With `flagged`, each command that Hermes flags waits for a yes, whatever the level.
    """
    pick = dial.get("pick")
    if pick and (pick["until"] is None or time.time() < pick["until"]):
        dial = pick
    found = [dial["rooms"].get(room, dial["elsewhere"]) for room in rooms]
    levels = [each["level"] for each in found if each["level"] is not None]
    return {
        "level": min(levels, default=None),
        "has_rules": any(each["has_rules"] for each in found),
        "flagged": bool(dial.get("flagged")),
    }
