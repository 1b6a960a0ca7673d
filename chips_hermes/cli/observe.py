"""Asks the local gateways what their files cannot tell `setup`."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from chips_hermes.base.status import State
from chips_hermes.cli.local_hermes import one_for_each_gateway
from chips_hermes.config import Config
from chips_hermes.errors import HermesError
from chips_hermes.hermes.gateway import LocalGateway
from chips_hermes.hermes.home import DEFAULT_PROFILE
from chips_hermes.hermes.profile import Profile
from chips_hermes.hermes.settings import has_own_key
from chips_hermes.hermes.setup.observed import Observed
from chips_hermes.startup.profiles import candidates, settle


async def observe(config: Config, local: Sequence[Profile], state: Path) -> Observed:
    seen, answering = Observed(), set()
    distinct: dict[tuple[Profile, ...], bool] = {}
    for agent in config.agents:
        with suppress(HermesError):  # It has no key yet.
            distinct[tuple(candidates(config, agent))] = bool(agent.key_env)
    distinct |= {(profile,): False for profile in local if not profile.key}
    for choices, names_its_key in distinct.items():
        if (gateway_home := choices[0].gateway_home) is None:
            continue
        profile, health = await settle(choices)
        if health.state is not State.UNREACHABLE:
            answering.add(gateway_home)
        if health.state is State.BAD_KEY and not profile.key:
            seen.keyed_elsewhere.add(gateway_home)
        if health.state is State.NOT_SERVED and profile.home and not health.needs_own_key:
            seen.multiplexing.add(gateway_home)
        if health.needs_own_key and profile.home:
            seen.keyless[profile.home] = profile.key if names_its_key else None
    for profile in one_for_each_gateway(list(local)):
        if profile.gateway_home and await _runs(LocalGateway(profile, state)):
            seen.running.add(profile.gateway_home)
    seen.deaf = seen.running - answering
    seen.unasked = {
        profile.name
        for profile in local
        if profile.name != DEFAULT_PROFILE and profile.gateway_home not in answering
        if profile.home and profile.home != profile.gateway_home and not has_own_key(profile.home)
    }
    return seen


async def _runs(gateway: LocalGateway) -> bool:
    try:
        return await gateway.running()
    except HermesError:
        return False  # Whatever is there may not be touched, and the files can change without it.
