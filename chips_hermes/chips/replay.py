"""Finds where to carry on in Chips's log, even after Chips was restored from a backup.

A restored Chips gives new events numbers that it has used before, and sends nothing up to the
`since` that it is asked for. Neither its hello nor its pong tells its newest number. So a replay
starts a little early, and must begin with an event of the known past. Chips's own clock then tells
that past from what is new.
"""

import logging
import math
from datetime import datetime
from typing import Any

log = logging.getLogger(__name__)


class StartedLate(Exception):
    """The replay did not begin in the known past, so it must be asked for from further back."""


class Replay:
    """Sorts one connection's events into those heard before and those that are new.

    It starts `overlap` events before `cursor`. `heard_until` is the newest time of any event heard.
    """

    def __init__(self, cursor: int, overlap: int, heard_until: float) -> None:
        self.since = max(cursor - overlap, 0)
        self._cursor, self._heard_until = cursor, heard_until
        self._began_in_past = self.since == 0
        self._all_is_new = cursor == 0

    def is_new(self, event: dict[str, Any]) -> bool:
        """Judge the next event. Raises StartedLate."""
        seq = event.get("seq")
        if self._all_is_new or type(seq) is not int:
            return True
        if seq <= self._cursor and time_of(event) <= self._heard_until:
            self._began_in_past = True
            return False
        if not self._began_in_past:
            raise StartedLate
        if seq <= self._cursor:
            log.warning(
                "Chips's events went back from number %d to %d, as after a restore from a backup. "
                "The bridge carries on from there.",
                self._cursor,
                seq,
            )
        self._all_is_new = True
        return True

    def end(self) -> None:
        """Note that what follows is live. Raises StartedLate."""
        if not self._began_in_past:
            raise StartedLate
        self._heard_until = -math.inf  # Live is new, even from a Chips whose clock is now behind.


def time_of(event: dict[str, Any]) -> float:
    """Read when Chips stamped an event, or give 0 if it does not say."""
    try:
        return datetime.fromisoformat(event["ts"]).timestamp()
    except (KeyError, TypeError, ValueError, OverflowError):
        return 0
