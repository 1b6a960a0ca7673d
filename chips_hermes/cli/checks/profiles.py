"""Checks of the profiles that agents made in Chips have, or are to get."""

from collections.abc import AsyncIterator

from chips_hermes.base.actions import Action
from chips_hermes.base.display import shown
from chips_hermes.cli.checks.finding import Finding, Scene
from chips_hermes.cli.local_hermes import agents_own_profiles, makes_profiles
from chips_hermes.hermes import plugin
from chips_hermes.hermes.settings import multiplexes
from chips_hermes.hermes.setup.plugin import lacking

_SETUP = "Run: chips-hermes setup"


async def own(scene: Scene) -> AsyncIterator[Finding]:
    found = (await scene.agents())[scene.config.agents[0]]
    if not isinstance(found, tuple):
        return
    main, root = found[0], found[0].gateway_home
    homes = [profile.home for profile in agents_own_profiles(scene.paths, main) if profile.home]
    if makes_profiles(scene.paths, scene.config):
        if root is None or root.parent.name == "profiles":
            yield Finding(
                "warn",
                "An agent that is made in Chips shares Main's memory: a profile can be made only "
                "for the gateway of this machine's default profile.",
                'Put Main on that gateway, or set "ownProfiles" to false.',
            )
        elif not multiplexes(root):
            says = (
                "An agent that is made in Chips gets a profile that Hermes may not serve: "
                f"gateway.multiplex_profiles is off in {shown(root / 'config.yaml')}."
            )
            yield Finding("warn", says, _SETUP, Action.SETUP)
        else:
            says = f"Each agent that is made in Chips gets a profile. There are {len(homes)}."
            yield Finding("ok", says)
    behind = [home.name for home in homes if any(lacking(home))]
    if behind and plugin.installed(main):
        says = f"These agents' profiles lack this release's plugin: {', '.join(behind)}."
        yield Finding("warn", says, _SETUP, Action.SETUP)
