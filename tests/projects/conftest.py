"""A whole bridge, in a room whose project the stand-in Chips serves with real git."""

import pytest

from chips_hermes.features.projects import git, pulling, pushing
from tests.bridge.conftest import bridge, clock, make_bridge  # noqa: F401
from tests.projects.scene import Scene


@pytest.fixture(autouse=True)
def _needs_git(monkeypatch):
    if not git.is_installed():
        pytest.skip("needs git")
    # A test that wants these to run out moves the clock. A busy machine must not.
    monkeypatch.setattr(pulling, "PULL_WITHIN", 100)
    monkeypatch.setattr(pushing, "PUSH_WITHIN", 100)


@pytest.fixture
async def scene(chips, bridge):  # noqa: F811
    """Main in its home room, after a turn that gave it a clone of a project with notes.txt."""
    await chips.home.project.commit({"notes.txt": "one\n"})
    scene = Scene(bridge, chips.home)
    await scene.turn()
    return scene


@pytest.fixture
def git_runs(monkeypatch):
    """The arguments of each git that the bridge starts."""
    runs, run = [], git._run

    async def recording(arguments, *rest):
        runs.append(list(arguments))
        return await run(arguments, *rest)

    monkeypatch.setattr(git, "_run", recording)
    return runs
