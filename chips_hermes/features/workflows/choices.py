"""What a design or a run can name, for a person to pick from."""

import asyncio
from typing import Any

from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.hermes import channels, models


class Choices:
    """Lists the profiles, rooms, channels and models as they are now."""

    def __init__(self, config: RuntimeConfig, directory: Directory, workplaces: Workplaces) -> None:
        self._config, self._directory, self._workplaces = config, directory, workplaces

    async def places(self) -> dict[str, Any]:
        targets: dict[str, str] = {}
        for home in filter(None, (profile.home for profile in self._config.profiles)):
            targets |= await asyncio.to_thread(channels.known, home)
        return {
            "profiles": list(dict.fromkeys(profile.name for profile in self._config.profiles)),
            "rooms": self._rooms(),
            "targets": [{"id": target, "label": name} for target, name in targets.items()],
        }

    async def models(self, profile: str) -> list[dict[str, str]]:
        """List a profile's models. A step names no provider, so another one's are left out."""
        hermes = self._workplaces.connection_to(profile or self._config.main.profile.name)
        offered = await models.offered(hermes.client, hermes.health.features, hermes.model)
        usable = (model for model in offered if "provider" not in model.request)
        return [{"id": model.id, "label": model.label} for model in usable]

    def _rooms(self) -> list[dict[str, str]]:
        """List the rooms that a run can be in, Main's first, each by the agent that runs it."""
        directory, found = self._directory, dict[str, str]()
        main = directory.standing_for(self._config.main)
        if main and main.space and not directory.conversations.of_agent(main.id):
            found[main.space] = main.name  # Nobody has written there yet.
        for agent in filter(None, [main, *directory.agents.all().values()]):
            for conversation in directory.conversations.of_agent(agent.id):
                if conversation.present:
                    found.setdefault(conversation.space, agent.name)
        return [{"id": room, "label": name} for room, name in found.items()]
