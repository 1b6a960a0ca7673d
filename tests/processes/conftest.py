"""A bridge in the test's own process, with real keepers. `agent` calls tools as the plugin does."""

import os
import uuid

import pytest

from chips_hermes.bridge.plugin_host.tools import Relayed
from chips_hermes.features.processes.process import TOLD
from chips_hermes.features.processes.registry import Registry, find
from chips_hermes.sandbox.waiting import until
from chips_hermes.turn.state import Turn
from tests.bridge.conftest import bridge, clock, make_bridge, room  # noqa: F401
from tests.processes.helping import stop_all


class Caller:
    def __init__(self, bridge, room):  # noqa: F811
        self.bridge, self.conversation = bridge, bridge.conversation(room)
        self.folder = bridge.parts.workplaces.context(self.conversation).folder
        self.folder.mkdir(parents=True, exist_ok=True)
        self.registry = Registry(bridge.paths.state)
        self.environment = {"PATH": os.environ["PATH"]}
        self.turn = Turn(id="run_1", entry=0)

    async def call(self, tool, call=None, **arguments):
        relayed = Relayed(
            call=call or uuid.uuid4().hex,
            tool=f"process_{tool}",
            arguments=arguments,
            prepared={"environment": self.environment},
        )
        return await self.bridge.parts.tools.run(self.conversation, self.turn, relayed)

    async def start(self, command, id="job", **more):
        return await self.call("start", command=command, id=id, **more)

    async def statuses(self):
        return {row["id"]: row["status"] for row in (await self.call("list"))["processes"]}

    def process(self, name="job"):
        return find(self.registry.all(), name)

    async def told(self, name="job"):
        """Wait until the bridge has dealt with a process's ending."""
        await until(lambda: self.process(name).has(TOLD), f"the end of {name}")


@pytest.fixture
async def agent(bridge, room):  # noqa: F811
    yield Caller(bridge, room)
    await stop_all(bridge.paths.state)


@pytest.fixture
async def second_room(chips, agent):
    return await chips.room_with_agent("Second")


@pytest.fixture
async def other(bridge, second_room):  # noqa: F811
    await second_room.turn("Hello")
    return Caller(bridge, second_room)
