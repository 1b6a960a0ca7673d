"""Checks of each profile: that it answers, what it lacks, and what it runs unasked."""

from collections.abc import AsyncIterator, Iterator
from dataclasses import replace
from pathlib import Path

from chips_hermes.base.actions import Action
from chips_hermes.base.display import shown
from chips_hermes.base.status import State
from chips_hermes.cli.checks.finding import Finding, Scene
from chips_hermes.cli.local_hermes import agents_own_profiles
from chips_hermes.errors import BridgeError, HermesError
from chips_hermes.hermes import advice, plugin
from chips_hermes.hermes.gateway import LocalGateway
from chips_hermes.hermes.health import Health
from chips_hermes.hermes.home import find_executable, find_home
from chips_hermes.hermes.profile import Profile
from chips_hermes.hermes.runs import Abilities
from chips_hermes.hermes.settings import Settings, multiplexes

_TIME_TO_REACH_A_PHONE = 600


async def profiles(scene: Scene) -> AsyncIterator[Finding]:
    for agent, found in (await scene.agents()).items():
        whose = f"{agent.called}: " if len(scene.config.agents) > 1 else ""
        if isinstance(found, BridgeError):
            yield Finding.of(found, whose)
            continue
        profile, health = found
        if health.state == State.OK:
            yield Finding(
                "ok",
                f"{whose}Hermes {health.version or '(no version)'} at {profile.url} is "
                f"ready, and takes the key from {profile.key_source}.",
            )
        else:
            finding = Finding("fail", whose + health.reason, _fix(scene, profile, health))
            yield _with_action(finding, profile, health)


def _with_action(finding: Finding, profile: Profile, health: Health) -> Finding:
    if not advice.is_local(profile) or profile.gateway_home is None:
        return finding
    if health.needs_own_key:
        return replace(finding, action=Action.SETUP)
    if health.state is State.NOT_SERVED and profile.home:
        if multiplexes(profile.gateway_home):
            return finding.restarting(profile)
        return replace(finding, action=Action.SETUP)
    if health.is_stuck or health.state is State.BAD_KEY:
        return finding.restarting(profile)
    if health.state is State.UNREACHABLE:
        return replace(finding, action=Action.GATEWAY_START, gateway=profile.gateway)
    return finding


def _fix(scene: Scene, profile: Profile, health: Health) -> str:
    """Advise nothing that a running bridge is doing, or has tried in vain."""
    agents = scene.bridge.agents if scene.bridge else []
    for agent in agents:
        if agent.url == profile.url and agent.reason.startswith(health.reason):
            return agent.reason.removeprefix(health.reason).strip()
    managed = bool(agents) and scene.config.manage_gateway
    return LocalGateway(profile, scene.paths.state).advised(health, managed=managed).fix


async def command(scene: Scene) -> AsyncIterator[Finding]:
    if not any(profile.gateway_home for profile, _ in await scene.profiles()):
        return
    try:
        yield Finding("ok", shown(find_executable(find_home(scene.config.hermes_home))))
    except HermesError as error:
        cost = "The bridge cannot start or restart Hermes's gateway."
        yield Finding("warn", f"{cost} {error.cause}", error.fix, Action.HERMES_INSTALL)


async def abilities(scene: Scene) -> AsyncIterator[Finding]:
    answering = {found[0].gateway: found for found in await scene.profiles() if found[1].usable}
    for gateway, (profile, health) in answering.items():
        can = Abilities.of(health.features)
        steers = can.steers or plugin.loaded(profile, health.pid)
        costs = {
            "cannot be steered, so words sent during a turn wait for its next run": steers,
            "does not load a room's history, so the bridge sends it as text": can.remembers,
            "cannot tell a repeated run from a new one, so a turn caught by a crash as it starts "
            "may fail rather than be tried again": can.repeats_safely,
        }
        lacks = [cost for cost, has in costs.items() if not has]
        if lacks:
            says = f"Hermes at {gateway} {'. It '.join(lacks)}."
            fix = (
                f"The bridge works with it, and better with a later one. {advice.when_old(profile)}"
            )
            action = Action.HERMES_UPDATE if advice.is_local(profile) else None
            yield Finding("warn", says, fix, action)
        else:
            yield Finding("ok", f"Hermes at {gateway} supports everything that the bridge uses.")


async def approvals(scene: Scene) -> AsyncIterator[Finding]:
    for profile, _ in await scene.profiles():
        if profile.home is None:
            yield Finding(
                "warn",
                f"The files of Hermes at {profile.url} are out of reach, so what it runs unasked "
                "is not known.",
                "Where it runs, see that approvals.mode is manual in its config.yaml.",
            )
            continue
        file = shown(profile.home / "config.yaml")
        found = list(_unasked(profile.home, profile.gateway_home or profile.home))
        for finding in found or [
            Finding("ok", f"Dangerous commands wait for a yes, as set in {file}.")
        ]:
            yield finding
        if (Settings(profile.home).approval_timeout or 0) < _TIME_TO_REACH_A_PHONE:
            yield Finding(
                "warn",
                "Hermes waits only minutes for a yes, and then takes it as a no: "
                f"approvals.timeout is short or unset in {file}.",
                "Raise it: chips-hermes setup",
                Action.SETUP,
            )


async def own_approvals(scene: Scene) -> AsyncIterator[Finding]:
    """Check agents' own profiles, which do not follow a later change of Main's settings."""
    for main, _ in (await scene.profiles())[:1]:
        for profile in agents_own_profiles(scene.paths, main):
            if profile.home:
                for finding in _unasked(profile.home, profile.home):
                    yield replace(finding, says=f"{profile.name}: {finding.says}")


def _unasked(home: Path, gateway_home: Path) -> Iterator[Finding]:
    settings, file = Settings(home), shown(home / "config.yaml")

    def warn(what: str, name: str, safe: str) -> Finding:
        return Finding("warn", what, f"Set approvals.{name} to {safe} in {file}.")

    if settings.approval_mode == "off":
        yield warn("Every command runs unasked: approvals are off.", "mode", "manual")
    elif settings.approval_mode == "smart":
        yield warn("A model lets some dangerous commands through unasked.", "mode", "manual")
    if settings.approves("unattended_mode"):
        yield warn("Dangerous commands from Chips may run unasked.", "unattended_mode", "deny")
    if settings.approves("cron_mode"):
        yield warn("Scheduled jobs run dangerous commands unasked.", "cron_mode", "deny")
    if (gateway := Settings(gateway_home)).yolo and (yolo := gateway.variable("HERMES_YOLO_MODE")):
        yield Finding(
            "warn",
            "Every command runs unasked: HERMES_YOLO_MODE is on.",
            f"Remove it from {yolo.source}, then restart the gateway.",
        )
    if settings.value("command_allowlist"):
        # The entries are not shown: a command may hold a password.
        yield Finding(
            "warn",
            "The commands, or whole classes of them, in command_allowlist run unasked.",
            f"Remove from it, in {file}, any that you want to be asked about.",
        )
