"""The fixtures of `tests/bridge`, and `record`, which asks the panel's routes about that bridge."""

import pytest

from chips_hermes.sandbox.waiting import until
from tests.bridge.conftest import bridge, clock, make_bridge, room  # noqa: F401
from tests.panel.client import panel_client


class Record:
    def __init__(self, local, panel):
        self._bridge, self.panel = local, panel

    async def get(self, path, **query):
        reply = await self.panel.get(f"/api/record/{path}", params=query)
        assert reply.status_code == 200, reply.text
        return reply.json()

    async def listed(self, **query):
        return (await self.get("exchanges", **query))["exchanges"]

    async def ids(self, **query):
        return [exchange["id"] for exchange in await self.listed(**query)]

    async def words(self, turn):
        return await self.get(f"exchanges/{turn}/words")

    async def said(self, turn):
        return [part.get("text") for part in (await self.words(turn))["parts"]]

    async def holds(self, table, count):
        """Wait until one of the record's tables has so many rows."""
        query = f"SELECT count() FROM record_{table}"
        await until(lambda: self._bridge.sql(query) == [(count,)], f"{count} {table}")


@pytest.fixture
async def record(bridge):  # noqa: F811
    async with panel_client(bridge.paths) as panel:
        yield Record(bridge, panel)
