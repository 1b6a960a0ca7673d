"""When a schedule is due, in its own zone."""

from datetime import UTC, datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from chips_hermes.base.display import quoted

_FORM = "It needs five fields (minute, hour, day, month, weekday), as in 0 9 * * 1-5."
_LONGEST = 500


def checked(schedule: str) -> str:
    """Give a schedule with plain spaces. Raises ValueError if it is wrong, or is never due."""
    from cronsim import CronSim, CronSimError

    fields = schedule.split()
    if len(fields) != 5 or len(schedule) > _LONGEST:
        raise ValueError(_FORM)
    try:
        first = next(CronSim(" ".join(fields), datetime(2024, 1, 1, tzinfo=UTC)), None)
    except CronSimError as error:
        raise ValueError(f"{error}. {_FORM}") from None
    if first is None:
        raise ValueError("That day never comes.")
    return " ".join(fields)


def zone(name: str) -> ZoneInfo:
    """Raises ValueError."""
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        known = _zones()
    if name.lower() not in known:
        raise ValueError(f"{quoted(name)} is not a time zone. Name one such as Europe/Berlin.")
    return ZoneInfo(known[name.lower()])


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def next_times(schedule: str, timezone: str, after: float, count: int) -> list[datetime]:
    """List the first times at which it is due, each later than `after` and than the one before."""
    from cronsim import CronSim

    found: list[datetime] = []
    for time in CronSim(schedule, datetime.fromtimestamp(after, zone(timezone))):
        # In the hour that clocks go back over, the next by the wall clock may have passed.
        if time.timestamp() > after:
            found.append(time)
        if len(found) == count:
            break
    return found
