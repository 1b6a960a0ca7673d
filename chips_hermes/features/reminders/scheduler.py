"""Tells, before a job is due, that nothing is going to run it."""

from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.hermes.gateway import ticker
from chips_hermes.hermes.gateway.ticker import Pulse
from chips_hermes.hermes.runs import Abilities


def never_fires(connection: ProfileConnection, now: float) -> bool:
    """Say whether the profile is a guest on a gateway that runs only its own jobs."""
    profile, health = connection.profile, connection.health
    is_own = profile.home == profile.gateway_home if profile.home else profile.name == "default"
    if profile.url == profile.gateway or is_own or not health.usable:
        return False
    # No flag tells. A Hermes that is new enough to load a session's history runs its guests' jobs.
    if Abilities.of(health.features).remembers:
        return False
    return _pulse(connection, now) is not Pulse.TICKING


def is_failing(connection: ProfileConnection, now: float) -> bool:
    return _pulse(connection, now) is Pulse.FAILING


def _pulse(connection: ProfileConnection, now: float) -> Pulse:
    home, gateway_home = connection.profile.home, connection.profile.gateway_home
    return ticker.read(home, gateway_home, now).pulse if home and gateway_home else Pulse.UNKNOWN
