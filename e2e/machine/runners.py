"""A fixture for tests in which the bridge may run in the background."""

import psutil
import pytest

from chips_hermes.base import lock
from chips_hermes.service import background


@pytest.fixture
def without_manager(make_bridge, tmp_path):
    """`without_manager(bridge)` hides this machine's own service manager from it, and gives it.

    A bridge that its commands leave in the background is ended afterwards.
    """
    bridges = []

    def hide(bridge):
        bridge.env["PATH"] = str(tmp_path / "no programs")
        bridges.append(bridge)
        return bridge

    yield hide
    for bridge in bridges:
        if (pid := lock.holder(bridge.paths)) and background.is_one(pid):
            psutil.Process(pid).kill()
