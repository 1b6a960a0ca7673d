"""`gateway start|stop|restart`: the Hermes gateways on this machine that the config uses."""

import asyncio
from contextlib import suppress
from pathlib import Path
from typing import Literal

from chips_hermes.base.display import quoted
from chips_hermes.base.paths import Paths
from chips_hermes.cli import advice, consent, turns
from chips_hermes.cli.local_hermes import local_profiles, one_for_each_gateway, read_config
from chips_hermes.errors import BridgeError, HermesError
from chips_hermes.hermes.gateway import LocalGateway
from chips_hermes.hermes.profile import Profile
from chips_hermes.startup import progress
from chips_hermes.startup.profiles import ApiServerOff, settle

Verb = Literal["start", "stop", "restart"]

_DOING = {"start": "Starting", "stop": "Stopping", "restart": "Restarting"}


def run(config_path: Path | None, verb: Verb, *, yes: bool = False, url: str | None = None) -> None:
    """Trouble with one gateway does not keep the others from being tried."""
    paths = Paths.of(config_path)
    profiles = one_for_each_gateway(local_profiles(read_config(paths)))
    if url is not None:
        profiles = [_the_one_at(url, profiles)]
    doing = f"{_DOING[verb]} Hermes's gateway"
    if verb != "start":
        _say_what_ends(doing, paths, profiles, yes=yes)
    failures = []
    for profile in profiles:
        try:
            with progress.waiting(doing):
                outcome = asyncio.run(_act(profile, paths.state, verb))
        except HermesError as error:
            failures.append(error)
        else:
            said = f"The Hermes gateway at {profile.gateway} {outcome}"
            print(advice.for_config(said, config_path), flush=True)
    if failures:
        *others, last = failures
        raise HermesError(" ".join([*map(str, others), last.cause]), last.fix)


def _the_one_at(url: str, profiles: list[Profile]) -> Profile:
    for profile in profiles:
        if profile.gateway == url.rstrip("/"):
            return profile
    raise HermesError(
        f"The config uses no gateway on this machine at {quoted(url)}.",
        f"Give one of these: {', '.join(profile.gateway for profile in profiles)}",
    )


def _say_what_ends(doing: str, paths: Paths, profiles: list[Profile], *, yes: bool) -> None:
    """Name the turns that would end. A person at a terminal can then still say no."""
    running = []
    for profile in profiles:
        # What keeps it from being looked at keeps it from being stopped too, and is said then.
        with suppress(HermesError), progress.waiting("Looking for Hermes's gateway"):
            if asyncio.run(LocalGateway(profile, paths.state).running()):
                running.append(profile.gateway)
    ends_turns = bool(running) and turns.say_ended_by(doing, paths, running)
    if ends_turns and not yes and consent.at_terminal() and not consent.agrees("Go ahead?"):
        raise BridgeError("Nothing was changed.")


async def _act(profile: Profile, state: Path, verb: Verb) -> str:
    local = LocalGateway(profile, state)
    if verb == "stop":
        outcome = "has stopped" if await local.stop() else "was not running"
        return f"{outcome}. The bridge leaves it down until: chips-hermes gateway start"
    if not profile.key and profile.gateway_home:
        raise ApiServerOff(profile.gateway_home)  # It would never be seen to come up.
    if verb == "restart":
        await local.restart()
        return "has restarted."
    if await local.start():
        return "has started."
    _, health = await settle([profile])
    if health.is_stuck:
        raise HermesError(f"The gateway is running already, but {health.reason}", health.fix)
    return "is running already."
