"""A relay that breaks the line to Hermes, and commands that show how often they ran."""

import pytest

from bench.chaos.relay import Relay


class Marks:
    def __init__(self, folder):
        self._folder = folder

    def leave(self, name):
        return f"[[run echo {name} >> {self._folder}/marks]]"

    def guarded(self, name):
        """The command itself, which Hermes asks about."""
        return f"rm -rf {self._folder}/scratch; echo {name} >> {self._folder}/marks"

    @property
    def left(self):
        marks = self._folder / "marks"
        return marks.read_text().split() if marks.exists() else []


@pytest.fixture
def marks(tmp_path_factory):
    return Marks(tmp_path_factory.mktemp("marks"))


@pytest.fixture
async def relay(any_hermes, tmp_path):
    async with Relay(any_hermes, tmp_path / "relay") as relay:
        yield relay


@pytest.fixture
async def bridge(relay, start_bridge):
    """Once on the real Hermes and once on the stand-in 0.22, through `relay`."""
    return await start_bridge(relay)


@pytest.fixture
def replies(chips):
    """`await replies(3)`: the home room's replies but its hello, once so many turns have ended."""

    async def after(turns):
        room = chips.home
        await room.until(lambda: sum(bool(run.ended_at) for run in room.runs) >= turns)
        assert len(room.runs) == turns
        return [reply.text for reply in room.replies[1:]]

    return after
