"""Checks of each profile: that it answers, what it lacks, and what it runs unasked."""

from collections.abc import AsyncIterator, Iterator
from pathlib import Path

from chips_hermes.base.display import shown
from chips_hermes.base.status import State
from chips_hermes.cli.checks.finding import Finding, Scene
from chips_hermes.errors import BridgeError, HermesError
from chips_hermes.hermes import plugin
from chips_hermes.hermes.home import (
    approval_timeout,
    find_executable,
    find_home,
    read_env,
    read_settings,
    setting,
)
from chips_hermes.hermes.runs import Abilities

_TIME_TO_REACH_A_PHONE = 600
_APPROVES = ("approve", "off", "allow", "yes")


async def profiles(scene: Scene) -> AsyncIterator[Finding]:
    for agent, found in (await scene.agents()).items():
        if isinstance(found, BridgeError):
            yield Finding("fail", f"{agent.called}: {found.cause}", found.fix)
            continue
        profile, health = found
        if health.state == State.OK:
            yield Finding(
                "ok",
                f"{agent.called}: Hermes {health.version or '(no version)'} at {profile.url} is "
                f"ready, and takes the key from {profile.key_source}.",
            )
        else:
            yield Finding("fail", f"{agent.called}: {health.reason}", health.fix)


async def command(scene: Scene) -> AsyncIterator[Finding]:
    if not any(profile.gateway_home for profile, _ in await scene.profiles()):
        return
    try:
        yield Finding("ok", shown(find_executable(find_home(scene.config.hermes_home))))
    except HermesError as error:
        cost = "The bridge cannot start or restart Hermes's gateway."
        yield Finding("warn", f"{cost} {error.cause}", error.fix)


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
            yield Finding("warn", says, "A later Hermes has these: hermes update")
        else:
            yield Finding("ok", f"Hermes at {gateway} steers, remembers and repeats safely.")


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
        for finding in found or [Finding("ok", f"Dangerous commands wait for a yes, by {file}.")]:
            yield finding
        if (approval_timeout(profile.home) or 0) < _TIME_TO_REACH_A_PHONE:
            yield Finding(
                "warn",
                f"A card expires within minutes: approvals.timeout is short or unset in {file}.",
                "Raise it: chips-hermes setup",
            )


def _unasked(home: Path, gateway_home: Path) -> Iterator[Finding]:
    settings, file = read_settings(home), shown(home / "config.yaml")

    def value(name: str) -> str:
        return str(setting(settings, "approvals", name)).strip().lower()

    def warn(what: str, name: str, safe: str) -> Finding:
        return Finding("warn", what, f"Set approvals.{name} to {safe} in {file}.")

    # YAML reads a bare `off` as false.
    if value("mode") == "off" or setting(settings, "approvals", "mode") is False:
        yield warn("Every command runs unasked: approvals are off.", "mode", "manual")
    elif setting(settings, "approvals", "mode") is None or value("mode") == "smart":
        yield warn("A model lets some dangerous commands through unasked.", "mode", "manual")
    if value("unattended_mode") in _APPROVES:
        yield warn("Dangerous commands from Chips may run unasked.", "unattended_mode", "deny")
    if value("cron_mode") in _APPROVES:
        yield warn("Scheduled jobs run dangerous commands unasked.", "cron_mode", "deny")
    if read_env(gateway_home).get("HERMES_YOLO_MODE", "").lower() in ("1", "true", "yes", "on"):
        yield Finding(
            "warn",
            "Every command runs unasked: HERMES_YOLO_MODE is on.",
            f"Remove it from {shown(gateway_home / '.env')}, then restart the gateway.",
        )
    if setting(settings, "command_allowlist"):
        # The entries are not shown: a command may hold a password.
        yield Finding(
            "warn",
            "The commands, or whole classes of them, in command_allowlist run unasked.",
            f"Remove from it, in {file}, any that you want to be asked about.",
        )
