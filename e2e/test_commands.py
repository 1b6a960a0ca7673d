"""Room commands, pictures and a folder's instructions, where they depend on the real Hermes."""

import base64
import shutil

import pytest

from chips_hermes.sandbox.chips import ALL_BUT_THE_DIAL
from chips_hermes.sandbox.model import SUMMARY
from tests.bridge.test_attachments import shown
from tests.bridge.test_commands import add_skill, ask

ONE_PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGP4z8AAAAMBAQDJ/pLvAAAAAElFTkSuQmCC"
)


@pytest.fixture
async def plugged(plugged_hermes, start_bridge):
    return await start_bridge(plugged_hermes, capabilities=ALL_BUT_THE_DIAL)


async def test_the_commands_that_read_a_skill_and_a_retry(chips, plugged, plugged_hermes, model):
    room = chips.home
    await room.turn("[[usage 1500 20]] [[say One.]]")
    usage, status = await ask(room, "!usage"), await ask(room, "!status")
    assert "Tokens read: 1,500" in usage and "1,520 of 128,000" in usage
    assert "with the chips plugin" in status and "idle" in status
    assert "My model is `scripted`" in await ask(room, "!model")
    assert "now `scripted`, with effort high" in await ask(room, "!model scripted high")
    assert (await room.turn("!retry")).reply == "One."

    folder = add_skill(plugged_hermes.home, "ferns")
    try:
        assert "`!ferns`" in await ask(room, "!skills")
        await room.turn("!ferns the-big-one")
    finally:
        shutil.rmtree(folder.parent)
    assert "Water the ferns." in (await model.heard("the-big-one")).message
    assert len(model.requests) == 3


async def test_compress_says_what_came_of_it(chips, plugged, model):
    room = chips.home

    async def compress():
        model.queue("being compacted", "[[usage 21000 5]] [[say NO_REPLY]]")
        await room.turn("!compress")
        await room.until(lambda: "ompressed" in room.replies[-1].text)
        return room.replies[-1].text

    assert "nothing to compress" in await ask(room, "!compress")
    await room.turn("Hello")
    assert "Nothing was compressed" in await compress()
    for number in range(10):
        await room.turn(f"Topic {number}. [[usage 50000 10]] [[repeat 2000 word{number}, ]]")
    assert await compress() == "Compressed this conversation from 50,010 to 21,005 tokens."
    await room.turn("afterwards")
    told = (await model.heard("afterwards")).text
    assert SUMMARY.splitlines()[-1] in told and "word3, word3," not in told


async def test_a_model_that_sees_gets_the_picture_and_the_plugin_still_knows_its_run(
    chips, make_hermes, start_bridge, model, tmp_path
):
    hermes = await make_hermes({"model": {"supports_vision": True}}, start=False)
    hermes.install_plugin()
    await hermes.start()
    (tmp_path / "AGENTS.md").write_text("Use make marigold.")
    await start_bridge(hermes, {"folder": str(tmp_path)}, capabilities=ALL_BUT_THE_DIAL)

    run = await chips.home.turn("Look [[run pwd]] [[result]]", files={"dot.png": ONE_PIXEL})
    await chips.home.turn("afterwards")

    first, later = await model.heard("Look"), await model.heard("afterwards")
    assert shown(first) == [("image/png", ONE_PIXEL)]
    assert str(tmp_path) in run.reply  # Only the plugin has a command start there.
    assert "incoming/dot.png" in later.text and "data:image" not in str(later.messages)
    assert first.system.count("Use make marigold.") == later.system.count("Use make marigold.") == 1


async def test_a_model_that_cannot_see_is_given_no_picture_and_still_answers(room, model):
    assert (await room.turn("Look [[say Seen.]]", files={"dot.png": ONE_PIXEL})).reply == "Seen."
    request = await model.heard("Look")
    assert "data:image" not in str(request.messages)
    assert "attached an image" in request.message and "incoming/dot.png" in request.message


async def test_doctor_says_when_incoming_is_large_with_no_bridge_running(make_bridge, hermes22):
    bridge = make_bridge(hermes22)
    incoming = bridge.folder("Some agent") / "incoming"
    incoming.mkdir(parents=True)
    with (incoming / "video.mp4").open("wb") as file:
        assert "files that people sent" not in (await bridge.run("doctor")).output
        file.truncate(2_000_000_000)
    assert "incoming holds 2.0 GB" in (await bridge.run("doctor")).output
