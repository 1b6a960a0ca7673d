"""Checks that each local profile has this release's plugin, enabled and loaded."""

from collections.abc import AsyncIterator, Iterator

from chips_hermes import __version__
from chips_hermes.base.actions import Action
from chips_hermes.base.display import shown
from chips_hermes.base.wire import Tolerant
from chips_hermes.cli.checks.finding import Finding, Scene
from chips_hermes.errors import HermesError
from chips_hermes.hermes import advice, plugin
from chips_hermes.hermes.client import Client
from chips_hermes.hermes.health import Health
from chips_hermes.hermes.profile import Profile
from chips_hermes.hermes.runs import Abilities
from chips_hermes.hermes.settings import Settings
from chips_hermes.hermes.setup.plugin import PluginEnabled, lacking

_COST = (
    "Without it an agent cannot ask you questions, Chips cannot set how much it may do unasked, "
    "and its commands do not start in its folder."
)
_SETUP = "Run: chips-hermes setup"
_SANDBOXES = ("docker", "singularity", "modal", "daytona", "vercel_sandbox")


class _Toolset(Tolerant):
    enabled: bool = False
    tools: tuple[str, ...] = ()


class _Toolsets(Tolerant):
    data: tuple[_Toolset, ...] = ()


async def installed(scene: Scene) -> AsyncIterator[Finding]:
    for profile, health in await scene.profiles():
        is_loaded = plugin.loaded(profile, health.pid)
        faults = [] if is_loaded else list(_isolation(profile, health))
        for home in plugin.homes(profile):
            where, lacks = shown(plugin.folder(home)), list(lacking(home))
            disabled = Settings(home).value("plugins", "disabled")
            if not (plugin.folder(home) / plugin.MANIFEST).exists():
                faults.append(
                    Finding("warn", f"No plugin is in {where}. {_COST}", _SETUP, Action.SETUP)
                )
            elif isinstance(disabled, list) and plugin.NAME in disabled:
                fix = f"Take it out of plugins.disabled in {shown(home / 'config.yaml')}."
                faults.append(Finding("warn", f"The plugin in {where} is disabled. {_COST}", fix))
            elif any(isinstance(each, PluginEnabled) for each in lacks):
                says = f"The plugin in {where} is not enabled. {_COST}"
                faults.append(Finding("warn", says, _SETUP, Action.SETUP))
            elif lacks:
                says = f"The plugin in {where} is not the one that comes with this bridge."
                faults.append(Finding("fail", says, _SETUP, Action.SETUP))
        faults += _codex(profile)
        if not plugin.homes(profile):
            says = f"Hermes at {profile.url} is out of the plugin's reach. {_COST}"
            faults.append(Finding("warn", says, "Run the bridge on that machine to have them."))
        elif not faults and health.pid and not is_loaded:
            says = f"Hermes at {profile.url} has not loaded the plugin that is installed."
            fix = f"Run: {advice.restart_command(profile)}"
            faults.append(Finding("fail", says, fix).restarting(profile))
        ok = Finding("ok", f"Hermes at {profile.url} has version {__version__} of the plugin.")
        for finding in faults or [ok]:
            yield finding
        if not is_loaded and await _refuses_code(profile, health):
            yield Finding(
                "warn",
                f"Without the plugin, Hermes at {profile.url} refuses execute_code as "
                '"unattended", and shows no card.',
                "With the plugin, a person's yes runs it. Leave approvals.unattended_mode at deny, "
                "whatever Hermes's refusal says: it would run all code unasked.",
            )


def _isolation(profile: Profile, health: Health) -> Iterator[Finding]:
    """Name the setting that keeps the plugin out of the gateway's process."""
    for home in plugin.homes(profile):
        if Settings(home).isolates_plugins:
            yield Finding(
                "fail" if health.usable and plugin.installed(profile) else "warn",
                f"plugins.isolation is host in {shown(home / 'config.yaml')}, so Hermes runs the "
                "plugin in another process. It cannot follow a turn from there, and a command "
                "that ran may be shown as failed.",
                "Set plugins.isolation to in_process, then run: chips-hermes gateway restart",
            ).restarting(profile)


def _codex(profile: Profile) -> Iterator[Finding]:
    if profile.home and Settings(profile.home).hands_turns_to_codex:
        yield Finding(
            "warn",
            f"model.openai_runtime is codex_app_server in {shown(profile.home / 'config.yaml')}, "
            "so a turn on an OpenAI model runs in Codex. The plugin sees none of its commands, and "
            "the dial does not hold.",
            "To have the dial, set model.openai_runtime to auto.",
        )


async def _refuses_code(profile: Profile, health: Health) -> bool:
    """Say whether Hermes offers execute_code, and then takes the API server for unattended."""
    # That has no flag of its own. Every gateway that loads a session's history does it.
    if not (health.usable and Abilities.of(health.features).remembers):
        return False
    if profile.home:
        settings = Settings(profile.home)
        unasked = settings.approval_mode == "off" or settings.approves("unattended_mode")
        terminal = settings.terminal()
        sandboxed = terminal.backend in _SANDBOXES and not terminal.has_volumes
        if unasked or sandboxed or Settings(profile.gateway_home or profile.home).yolo:
            return False
    return await _offers(profile, "execute_code")


async def _offers(profile: Profile, tool: str) -> bool:
    """Say whether a tool is on. It is, unless the gateway lists its toolsets without it."""
    client = Client(profile)
    try:
        async with client.http:
            listing = _Toolsets.model_validate(await client.call("GET", "/v1/toolsets"))
    except HermesError:
        return True
    return any(toolset.enabled and tool in toolset.tools for toolset in listing.data)
