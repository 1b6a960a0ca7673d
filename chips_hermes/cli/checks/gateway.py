"""Checks of each gateway on this machine: Hermes's own service for it, and its cron ticker."""

import time
from collections.abc import AsyncIterator
from pathlib import Path

from chips_hermes.base.display import shown
from chips_hermes.cli.checks.finding import Finding, Scene
from chips_hermes.hermes.command import last_words
from chips_hermes.hermes.gateway import LocalGateway, own_service, ticker
from chips_hermes.hermes.gateway.ticker import Pulse
from chips_hermes.hermes.profile import Profile

_RESTART = "chips-hermes gateway restart"


async def own_services(scene: Scene) -> AsyncIterator[Finding]:
    homes = {profile.gateway_home: profile for profile, _ in await scene.profiles()}
    for home, profile in homes.items():
        gateway = LocalGateway(profile, scene.paths.state)
        file = own_service.find(home) if home and gateway.local else None
        if file is None:
            continue
        if await gateway.blocks_own_service():
            yield Finding(
                "warn",
                f"Hermes's own service, {shown(file)}, cannot start beside the gateway that the "
                "bridge started.",
                f"When no work is going, run: {_RESTART}",
            ).restarting(profile)
        elif own_service.needs_root(file):
            yield Finding(
                "warn",
                f"Hermes's gateway is a system service, {file}. The bridge can restart it while it "
                "runs, but only root can start or stop it.",
                f"If it is ever down, run: {own_service.as_root(file, 'start')}",
            )
        else:
            yield Finding("ok", f"Hermes's own service, {shown(file)}, starts and stops it.")


async def tickers(scene: Scene) -> AsyncIterator[Finding]:
    for profile, health in await scene.profiles():
        if health.usable and profile.home and profile.gateway_home:
            finding = _judge(profile, profile.home, profile.gateway_home)
            if finding:
                yield finding


def _judge(profile: Profile, home: Path, gateway_home: Path) -> Finding | None:
    now = time.time()
    found = ticker.read(home, gateway_home, now)
    whose, minutes = (
        f"The cron ticker (Hermes's job timer) for {shown(home)}",
        f"{found.idle // 60:.0f} minutes",
    )
    cost = "so its reminders and scheduled jobs do not run."
    if found.pulse is Pulse.UNKNOWN:
        return None
    if found.pulse is Pulse.TICKING:
        return Finding("ok", f"{whose} ticked {found.idle:.0f} s ago.")
    if found.pulse is Pulse.FAILING:
        said = f" It said: {last_words(found.error)}" if found.error else ""
        log = shown(gateway_home / "logs")
        return Finding(
            "warn",
            f"{whose} has failed at each tick for {minutes}, {cost}{said}",
            f'Look for "Cron tick" in the logs in {log}, correct that, and run: {_RESTART}',
        ).restarting(profile)
    if ticker.read(gateway_home, gateway_home, now).pulse is Pulse.TICKING:
        return Finding(
            "warn",
            f"The gateway runs its own jobs but has no ticker for {shown(home)}, {cost}",
            "If the profile is new, look again in a minute. Otherwise give it a gateway of its "
            'own, named as that agent\'s "url" in the config, or use a later Hermes.',
        )
    return Finding(
        "warn",
        f"{whose} has stalled for {minutes}, {cost}",
        f"If this machine has only just woken, look again in a minute. Otherwise run: {_RESTART}",
    ).restarting(profile)
