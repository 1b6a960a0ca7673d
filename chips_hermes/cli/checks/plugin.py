"""Checks that each local profile has this release's plugin, enabled and loaded."""

from collections.abc import AsyncIterator

from chips_hermes import __version__
from chips_hermes.base.display import shown
from chips_hermes.cli.checks.finding import Finding, Scene
from chips_hermes.hermes import plugin
from chips_hermes.hermes.home import read_settings, setting
from chips_hermes.hermes.setup.plugin import PluginEnabled, lacking

_COST = "There are no questions, the dial is off, and commands do not start in the agent's folder."
_SETUP = "Run: chips-hermes setup"


async def installed(scene: Scene) -> AsyncIterator[Finding]:
    for profile, health in await scene.profiles():
        faults = []
        for home in plugin.homes(profile):
            where, lacks = shown(plugin.folder(home)), list(lacking(home))
            disabled = setting(read_settings(home), "plugins", "disabled")
            if not (plugin.folder(home) / plugin.MANIFEST).exists():
                faults.append(Finding("warn", f"No plugin is in {where}. {_COST}", _SETUP))
            elif isinstance(disabled, list) and plugin.NAME in disabled:
                fix = f"Take it out of plugins.disabled in {shown(home / 'config.yaml')}."
                faults.append(Finding("warn", f"The plugin in {where} is disabled. {_COST}", fix))
            elif any(isinstance(each, PluginEnabled) for each in lacks):
                says = f"The plugin in {where} is not enabled. {_COST}"
                faults.append(Finding("warn", says, _SETUP))
            elif lacks:
                says = f"The plugin in {where} is not that of version {__version__}."
                faults.append(Finding("fail", says, _SETUP))
        if not plugin.homes(profile):
            says = f"Hermes at {profile.url} is out of the plugin's reach. {_COST}"
            faults.append(Finding("warn", says, "Run the bridge on that machine to have them."))
        elif not faults and health.pid and not plugin.loaded(profile, health.pid):
            says = f"Hermes at {profile.url} has not loaded the plugin that is installed."
            faults.append(Finding("fail", says, "Run: chips-hermes gateway restart"))
        ok = Finding("ok", f"Hermes at {profile.url} has version {__version__} of the plugin.")
        for finding in faults or [ok]:
            yield finding
