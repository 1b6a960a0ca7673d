"""Gives Chips the configured agents: once connected, and again when the config changes."""

import asyncio
import logging
from contextlib import suppress
from functools import partial

from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.config import ConfiguredAgent, RuntimeConfig
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips import api

log = logging.getLogger(__name__)

_HELLO = "Hello, I'm {name}, and I'm connected. Ask me anything, or send me a file."
_HELP = " Send `!help` to see my commands."


class Registration:
    """Registers each entry of the config's `agents`, and has Main say its hello."""

    def __init__(
        self,
        runtime: Runtime,
        config: RuntimeConfig,
        chips: ChipsLink,
        directory: Directory,
        outbox: Outbox,
    ) -> None:
        self._runtime, self._config, self._chips = runtime, config, chips
        self._directory, self._outbox = directory, outbox
        self._done: set[tuple[str, str]] = set()  # The key and name of each that Chips was given.
        self._one_at_a_time = asyncio.Lock()

    def start(self) -> None:
        self._runtime.hooks.reconfigured.add(self._begin)
        self._begin()

    def _begin(self) -> None:
        self._runtime.background.spawn("Registering the agents", self._register_all)

    async def _register_all(self) -> None:
        chips = self._chips
        async with self._one_at_a_time:
            await chips.live.wait()
            for configured in self._config.agents if self._directory.harness.has_agents else ():
                if (configured.key, configured.name) not in self._done:
                    await self._register(configured)
            with suppress(api.Refused, api.Away):
                limit = await api.persist(chips.api.file_limit, 3)
                chips.file_limit = limit or chips.file_limit
            self._say_hello()
            chips.registered.set()

    async def _register(self, configured: ConfiguredAgent) -> None:
        try:
            await api.persist(partial(self._try_registering, configured))
        except api.Refused as refusal:
            log.warning("Chips did not take the agent %s: %s", configured.name, refusal)
        else:
            self._done.add((configured.key, configured.name))

    async def _try_registering(self, configured: ConfiguredAgent) -> None:
        directory = self._directory
        fields: dict[str, object] = {"key": configured.key, "name": configured.name}
        if configured.key == self._config.main.key and not directory.has_lead:
            # A new harness has a default agent under the harness's own id, which becomes Main.
            fields |= {"key": directory.harness.id, "lead": True}
        if known := directory.standing_for(configured):
            fields["key"] = known.key
        listed = await self._chips.api.register(directory.harness.id, **fields)
        with self._runtime.failures.change("Taking in an agent"):
            directory.learn(listed)

    def _say_hello(self) -> None:
        directory, harness = self._directory, self._directory.harness
        if space := harness.owes_hello:
            with self._runtime.failures.change("Saying hello"):
                main = directory.standing_for(self._config.main)
                conversation = directory.enter((main and main.id) or harness.id, space)
                words = _HELLO.format(name=(main or self._config.main).name)
                if "commands" not in self._config.disable:
                    words += _HELP
                self._outbox.post(conversation.id, f"{harness.id}:hello", words)
                harness.owes_hello = None
                directory.save_harness()
