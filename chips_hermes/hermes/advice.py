"""What to do about a gateway, in a form that works for the machine that it is on."""

from chips_hermes.base.net import is_loopback
from chips_hermes.hermes.profile import Profile


def is_local(profile: Profile) -> bool:
    """Say whether `chips-hermes gateway` can act on it. A tunnel's end is not local."""
    return profile.gateway_home is not None and is_loopback(profile.gateway)


def restart_command(profile: Profile) -> str:
    if is_local(profile):
        return "chips-hermes gateway restart"
    return "hermes gateway restart, where it runs"


def when_old(profile: Profile) -> str:
    if is_local(profile):
        return "Update it: chips-hermes hermes update"
    return "Update it where it runs: hermes update"


def when_down(profile: Profile) -> str:
    if is_local(profile):
        return "Start it: chips-hermes gateway start"
    return "Check that its gateway runs, and that this machine can reach it."


def when_stuck(profile: Profile) -> str:
    """Advise on a gateway that holds its port, which starting it would not change."""
    if is_local(profile):
        return f"If it stays so, restart it: {restart_command(profile)}"
    return when_down(profile)


def when_key_refused(profile: Profile) -> str:
    return (
        "Correct the key: it must be Hermes's API_SERVER_KEY. "
        f"If you changed that, restart the gateway: {restart_command(profile)}"
    )
