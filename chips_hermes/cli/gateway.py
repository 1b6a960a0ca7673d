"""`gateway start|stop|restart`: the Hermes gateways on this machine that the config uses."""

import asyncio
from pathlib import Path
from typing import Literal

from chips_hermes.base.paths import Paths
from chips_hermes.cli.local_hermes import local_profiles, one_for_each_gateway, read_config
from chips_hermes.errors import HermesError
from chips_hermes.hermes.gateway import LocalGateway
from chips_hermes.hermes.profile import Profile
from chips_hermes.startup.profiles import ApiServerOff

Verb = Literal["start", "stop", "restart"]


def run(config_path: Path | None, verb: Verb) -> None:
    """Trouble with one gateway does not keep the others from being tried."""
    paths = Paths.of(config_path)
    failures = []
    for profile in one_for_each_gateway(local_profiles(read_config(paths))):
        try:
            outcome = asyncio.run(_act(profile, paths.state, verb))
        except HermesError as error:
            failures.append(error)
        else:
            print(f"The Hermes gateway at {profile.gateway} {outcome}", flush=True)
    if failures:
        *others, last = failures
        raise HermesError(" ".join([*map(str, others), last.cause]), last.fix)


async def _act(profile: Profile, state: Path, verb: Verb) -> str:
    local = LocalGateway(profile, state)
    if verb == "stop":
        outcome = "has stopped" if await local.stop() else "was not running"
        return f"{outcome}. The bridge leaves it down until: chips-hermes gateway start"
    if not profile.key and profile.gateway_home:
        raise ApiServerOff(profile.gateway_home)  # It would never be seen to come up.
    if verb == "start":
        return "has started." if await local.start() else "is running already."
    await local.restart()
    return "has restarted."
