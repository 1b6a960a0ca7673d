"""A room's project, with the installed command and the real Hermes."""

import pytest

from chips_hermes.features.projects import git
from chips_hermes.sandbox.chips import ALL_BUT_THE_DIAL
from chips_hermes.sandbox.script import tool
from chips_hermes.sandbox.waiting import until

pytestmark = pytest.mark.skipif(not git.is_installed(), reason="needs git")


async def test_a_model_starts_a_project_and_follows_its_instructions(
    chips, plugged_hermes, start_bridge, model
):
    await start_bridge(plugged_hermes, capabilities=ALL_BUT_THE_DIAL)
    room, write = chips.home, tool("write_file", path="room/index.html", content="Hello")

    run = await room.turn(f"Keep a site here {tool('project_start')} {write} [[say Made.]]")
    assert await room.project.files() == {"index.html": b"Hello"}
    assert (run.reply, run.messages[-1].change) == ("Made.", room.project.head)

    await room.project.commit({"AGENTS.md": "Write in French."}, "Add rules")
    run = await room.turn("Look [[run git -C room log --format=%s]] [[result]]")
    assert "Add rules" in run.reply
    assert "Write in French." in (await model.heard("Look")).system


async def test_a_bridge_that_is_killed_in_a_push_commits_once(chips, bridge, room):
    await room.project.commit({"notes.txt": "one\n"})
    await room.turn("Hello")
    clone = bridge.folder(chips.main.name) / "room"

    def advertisements():
        return sum(route.endswith("info/refs") for route, _ in chips.requests)

    before = advertisements()
    async with room.project.pushing:
        room.say(f"[[run cp '{clone}/notes.txt' '{clone}/copy.txt']] [[say Copied.]]")
        run = await room.next_run()
        await until(lambda: advertisements() >= before + 2, "the pull, and the start of the push")
        await bridge.kill()
    await bridge.start()
    await run.ended()

    assert (await room.project.files())["copy.txt"] == b"one\n"
    assert (len(room.project.log), run.messages[-1].change) == (2, room.project.head)
