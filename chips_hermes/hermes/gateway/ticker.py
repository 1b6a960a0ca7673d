"""Reads the marks that Hermes's cron ticker leaves in a profile's `cron/` folder.

Each begins with a time in seconds. 0.22 adds a pid to the heartbeat, and notes the last error.
"""

import math
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from chips_hermes.hermes.settings import Settings, setting

STALLED_AFTER = 200.0  # It ticks each minute. Hermes itself allows three ticks and 20 s.
_BUILT_IN = ("", "builtin", "in-process", "inprocess")


class Pulse(Enum):
    TICKING = auto()
    STALLED = auto()
    FAILING = auto()  # It wakes, and each tick raises.
    UNKNOWN = auto()  # The gateway is too young to tell, or another scheduler runs the jobs.


@dataclass(frozen=True)
class Ticker:
    """How one profile's ticker is."""

    pulse: Pulse
    idle: float = 0.0  # Seconds since the last good tick, or else since the gateway started.
    error: str = ""


def read(home: Path, gateway_home: Path, now: float) -> Ticker:
    """Judge the ticker of the profile in `home`, whose gateway is known to be running."""
    folder = home / "cron"
    woke, succeeded = (
        _time_in(folder / "ticker_heartbeat"),
        _time_in(folder / "ticker_last_success"),
    )
    if succeeded and now - succeeded <= STALLED_AFTER:
        return Ticker(Pulse.TICKING, max(0.0, now - succeeded))
    # A gateway writes its lock as it starts. Marks from before that are an earlier gateway's.
    started = _changed(gateway_home / "gateway.lock")
    idle = now - max(succeeded, started)
    if not (started or woke) or idle <= STALLED_AFTER:
        return Ticker(Pulse.UNKNOWN)
    if now - woke <= STALLED_AFTER:
        # With no lock, a heartbeat and no success may be the first tick of all.
        is_known = started or succeeded
        return Ticker(Pulse.FAILING, idle, _error_in(folder)) if is_known else Ticker(Pulse.UNKNOWN)
    if _has_another_scheduler(gateway_home):
        return Ticker(Pulse.UNKNOWN)
    return Ticker(Pulse.STALLED, now - max(woke, started))


def _has_another_scheduler(home: Path) -> bool:
    return str(setting(Settings(home).written, "cron", "provider") or "").strip() not in _BUILT_IN


def _text_of(file: Path) -> str:
    with suppress(OSError):
        return file.read_text(encoding="utf-8-sig", errors="replace")
    return ""


def _time_in(file: Path) -> float:
    with suppress(ValueError, IndexError):
        if math.isfinite(seconds := float(_text_of(file).split()[0])):
            return seconds
    return 0.0


def _error_in(folder: Path) -> str:
    return _text_of(folder / "ticker_last_error").partition("\n")[2].strip()


def _changed(file: Path) -> float:
    with suppress(OSError):
        return file.stat().st_mtime
    return 0.0
