"""What someone who only chats pays for the features, on the real Hermes with the plugin."""

import json
import re

from chips_hermes.sandbox.chips import ALL_BUT_THE_DIAL
from chips_hermes.sandbox.script import say, tool

ON_FIRST_USE = {
    "aiohttp",
    "chips_hermes.features.workflows.engine",
    "chips_hermes.panel",
    "chips_hermes.purge",
    "chips_hermes.sandbox",
    "cronsim",
    "fastapi",
    "jsonschema",
    "plistlib",
    "prompt_toolkit",
    "psutil",
    "starlette",
    "tzlocal",
    "uvicorn",
}


async def test_a_service_that_has_only_chatted_has_loaded_no_features_library_and_no_panel(
    chips, plugged_hermes, start_bridge
):
    bridge = await start_bridge(plugged_hermes, {"manageGateway": True})
    await bridge.stop()
    bridge.env["PYTHONPROFILEIMPORTTIME"] = "1"
    await bridge.start(service=True)
    assert (await chips.home.turn("Hello")).state == "done"

    def loaded():
        return set(re.findall(r"^import time:.*\| +(\S+)$", bridge.process.output, re.MULTILINE))

    assert not loaded() & ON_FIRST_USE
    chips.home.say("!workflow new welcome")
    await chips.home.until(lambda: "welcome" in chips.home.replies[-1].text)
    assert "chips_hermes.features.workflows.engine" in loaded()


async def test_the_instructions_and_the_tools_are_the_same_bytes_each_turn(
    chips, plugged_hermes, start_bridge, model
):
    """A provider's prompt cache holds only as far as the first byte that differs."""
    bridge = await start_bridge(plugged_hermes, capabilities=ALL_BUT_THE_DIAL)
    room = chips.home

    async def prefix(mark, script="", **more):
        assert (await room.turn(f"{mark} {script}{say('Done.')}", **more)).state == "done"
        request = await model.heard(mark)
        return request.system, json.dumps(request.body["tools"])

    first = await prefix("the-first-turn")
    assert "process_start" in first[0] and "process_start" in first[1]
    assert await prefix("with-a-file", files={"notes.txt": b"Buy milk."}) == first
    assert await prefix("with-a-tool", tool("process_start", command="sleep 60", id="nap")) == first
    assert await prefix("beside-a-process", tool("process_stop", id="nap")) == first
    colleague = chips.person("admin")
    room.add(colleague)
    assert await prefix("from-someone-else", by=colleague) == first
    await bridge.restart()
    await chips.connected()
    assert await prefix("after-a-restart") == first
