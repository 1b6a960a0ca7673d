"""A panel with no bridge. For one with a bridge, use `panel_client` in tests/bridge/."""

import pytest

from chips_hermes.base.paths import Paths
from tests.panel.client import panel_client


@pytest.fixture
def paths(home):
    return Paths.of()


@pytest.fixture
async def panel(paths):
    async with panel_client(paths) as client:
        yield client
