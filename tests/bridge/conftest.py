"""A whole bridge in the test's own process, between the two stand-ins, on a clock that can move.

    async def test_a_timer_fires(bridge, clock):
        bridge.parts.runtime.tasks.set_timer(task, "key", clock.now() + 3600)
        clock.advance(3600)

make_bridge     `make_bridge(config)`: a `LocalBridge` that has not started.
bridge, room    A started one, and its home room, whose hello has been read.

A test that passes still fails if the stand-in Chips found a fault, or the bridge has ended.
"""

import pytest

from tests.bridge.local_bridge import LocalBridge
from tests.clock import MovableClock


@pytest.fixture
def clock():
    return MovableClock()


@pytest.fixture
async def make_bridge(chips, hermes22, clock, home, monkeypatch):
    monkeypatch.setenv("HERMES_HOME", str(hermes22.home))
    made = []

    def make(config=None):
        made.append(LocalBridge(chips, clock, home, config or {}))
        return made[-1]

    yield make
    for bridge in made:
        await bridge.stop()
    # A test may end a moment before its last run does.
    assert [fault for fault in chips.faults if "left open" not in fault] == []


@pytest.fixture
async def bridge(make_bridge):
    bridge = make_bridge()
    await bridge.start()
    return bridge


@pytest.fixture
def room(chips, bridge):
    return chips.home
