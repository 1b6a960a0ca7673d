"""What the bridge leaves for the plugin, which a bare manifest stands for here."""

import json

import pytest

from chips_hermes.cli.checks import plugin as plugin_check


@pytest.fixture(autouse=True)
def plugin(hermes22):
    folder = hermes22.home / "plugins" / "chips"
    folder.mkdir(parents=True)
    (folder / "plugin.yaml").touch()
    return folder


def standings(plugin):
    return [json.loads(path.read_text())["standing"] for path in plugin.glob("turns/*.json")]


@pytest.mark.parametrize(
    ("script", "standing"), [("Hi", "completed"), ("[[fail 401]]", "withdrawn")]
)
async def test_a_brief_says_how_its_turn_ended(room, plugin, script, standing):
    await room.turn(script)
    assert standings(plugin) == [standing]


async def test_the_brief_of_a_turn_that_cannot_be_read_is_withdrawn(bridge, room, model, plugin):
    hold = model.hold()
    room.say(f"{hold}")
    await hold.reached()
    await bridge.stop()
    assert standings(plugin) == ["open"]
    bridge.sql("UPDATE active_turns SET body = json_set(body, '$.phase', 'bad')")
    await bridge.start()
    assert (await (await room.next_run()).ended()).state == "failed"
    assert standings(plugin) == ["withdrawn"]


async def test_a_brief_that_nothing_has_used_for_a_week_is_cleared_away(room, plugin, clock):
    await room.turn("One")
    clock.jump(8 * 86400)
    await room.turn("Two")
    assert standings(plugin) == ["completed"]


async def test_the_room_and_doctor_say_that_codex_is_outside_the_dial(bridge, room, hermes22):
    config = hermes22.home / "config.yaml"
    profile = bridge.parts.profiles.in_use()[0].profile
    assert list(plugin_check._codex(profile)) == []
    runtime = "model:\n  openai_runtime: codex_app_server\n"
    config.write_text(config.read_text().replace("model:\n", runtime, 1))
    await room.turn("Hi")
    await room.until(lambda: "hand turns to Codex" in room.replies[-1].text)
    assert len(list(plugin_check._codex(profile))) == 1
