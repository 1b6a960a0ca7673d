"""What the plugin is told of a room's dial is never looser than Chips has it.

The stand-in Hermes loads no plugin, so these read the files that one would.
"""

import json

import pytest

from chips_hermes.chips import keys
from chips_hermes.chips.credentials import Credentials
from chips_hermes.hermes import plugin
from chips_hermes.sandbox.chips import ALL_BUT_THE_DIAL, CAPABILITIES
from chips_hermes.sandbox.waiting import until

LOG = "GET /v1/events"
STRICTEST = (0, False)


@pytest.fixture
def briefs(hermes22):
    folder = plugin.folder(hermes22.home)
    folder.mkdir(parents=True)
    (folder / plugin.MANIFEST).touch()
    return folder / "turns"


@pytest.fixture
def told(briefs):
    def setting(room):
        (file,) = briefs.glob("*.dial")
        dial = json.loads(file.read_text())
        found = dial["rooms"].get(room.id, dial["elsewhere"])
        return found["level"], found["has_rules"]

    return setting


@pytest.fixture
def runs_at(model, told):
    """Give a room's setting as it is when its next run reaches the model."""

    async def setting(room):
        hold = model.hold()
        room.say(f"{hold}")
        run = await room.next_run()
        await hold.reached()
        found = told(room)
        hold.release()
        await run.ended()
        return found

    return setting


async def lose_state(bridge):
    await bridge.stop()
    for file in bridge.paths.state.glob(f"{bridge.paths.database.name}*"):
        file.unlink()
    await bridge.start()


def reads_of_log(chips):
    return [route for route, _ in chips.requests].count(LOG)


def cap_moved_in_another_room(chips, other):
    chips.workspace.autonomy_cap = 1
    other.set_autonomy(2)


def rule_that_is_switched_off(chips, _):
    chips.write_rule("file.write", "ask")
    chips.switch_rules(on=False)
    chips.set_autonomy(2)


SETTINGS = {
    "nothing": (lambda *_: None, (2, False)),
    "the room's level": (lambda chips, _: chips.home.set_autonomy(0), (0, False)),
    "another room's level": (lambda _, other: other.set_autonomy(0), (2, False)),
    "the cap": (lambda chips, _: chips.set_autonomy(2, cap=1), (1, False)),
    "a raised cap": (lambda chips, _: chips.set_autonomy(3, cap=3), (3, False)),
    "the cap, moved in another room": (cap_moved_in_another_room, (1, False)),
    "the room's rule": (lambda chips, _: chips.home.write_rule("file.write", "deny"), (2, True)),
    "the harness's rule": (lambda chips, _: chips.write_rule("file.write", "ask"), (2, True)),
    "the workspace's rule": (
        lambda chips, _: chips.write_rule("file.write", "ask", for_every_harness=True),
        (2, True),
    ),
    "a rule that is switched off": (rule_that_is_switched_off, (2, False)),
}


@pytest.mark.parametrize("what", SETTINGS)
async def test_a_setting_holds_when_it_is_heard_and_after_the_state_is_lost(
    chips, briefs, bridge, runs_at, what
):
    chips.limits.log_page = 3
    turn, setting = SETTINGS[what]
    other = await chips.room_with_agent("Other")
    chips.set_autonomy(2)
    assert await runs_at(chips.home) == (2, False)
    turn(chips, other)
    assert await runs_at(chips.home) == setting
    await lose_state(bridge)
    assert await runs_at(chips.home) == setting


async def test_a_lost_state_leaves_a_sub_agent_that_works_on_at_the_strictest_level(
    chips, briefs, bridge, runs_at, told
):
    chips.set_autonomy(2)
    chips.home.set_autonomy(1)
    assert await runs_at(chips.home) == (1, False)
    await lose_state(bridge)
    assert told(chips.home) == STRICTEST


async def test_a_room_whose_dial_was_turned_while_no_agent_was_there(
    chips, briefs, bridge, runs_at
):
    chips.set_autonomy(2)
    first, second = await chips.room_with_agent("First"), chips.open_room("Second")
    agent = first.agent
    second.set_autonomy(0)
    assert await runs_at(first) == (2, False)
    agent.move_to(second)
    first.set_autonomy(1)
    assert await runs_at(second) == (0, False)
    agent.move_to(first)
    assert await runs_at(first) == (1, False)


async def test_an_older_event_in_a_rooms_past_does_not_undo_a_newer_cap(
    chips, briefs, bridge, runs_at
):
    chips.set_autonomy(2)
    other = await chips.room_with_agent("Other")
    other.set_autonomy(2)
    chips.workspace.autonomy_cap = 1
    chips.home.set_autonomy(2)
    assert await runs_at(chips.home) == await runs_at(other) == (1, False)


async def test_a_level_that_a_restore_of_chips_undid_is_forgotten(chips, briefs, bridge, runs_at):
    chips.set_autonomy(2)
    chips.home.set_autonomy(0)
    backup = len(chips.log)
    chips.home.set_autonomy(2)
    assert await runs_at(chips.home) == (2, False)
    await until(lambda: not bridge.sql("SELECT 1 FROM outbox"), "every event to be acknowledged")
    chips.trouble.restore(backup)
    assert await runs_at(chips.home) == (0, False)


async def test_a_key_that_was_taken_over_finds_the_rooms_level(chips, briefs, make_bridge, runs_at):
    chips.harness_env()
    chips.set_autonomy(2)
    chips.home.set_autonomy(1)
    bridge, harness = make_bridge(), chips.harness
    (bridge.paths.config.parent / "chips-state.json").write_text(f'{{"since": {len(chips.log)}}}')
    key = Credentials(chips.url, harness.token, harness.id, chips.home.id, CAPABILITIES)
    keys.save(bridge.paths.key, keys.Kept(key))
    await bridge.start()
    assert await runs_at(chips.home) == (1, False)


@pytest.mark.parametrize(
    ("granted", "turn", "setting"),
    [
        (CAPABILITIES, lambda chips: chips.home.set_autonomy(0), (0, False)),
        (CAPABILITIES, lambda chips: chips.set_autonomy(2), (2, False)),
        (CAPABILITIES, lambda chips: [chips.set_autonomy(n) for n in (2, 1)], (1, False)),
        (["autonomy"], lambda _: None, (1, False)),
        (ALL_BUT_THE_DIAL, lambda _: None, (None, False)),
        ([], lambda _: None, (None, False)),
    ],
)
async def test_a_token_from_the_environment_has_the_dial_if_chips_shows_that(
    chips, briefs, make_bridge, runs_at, monkeypatch, granted, turn, setting
):
    for name, value in chips.harness_env(granted).items():
        monkeypatch.setenv(name, value)
    turn(chips)
    bridge = make_bridge()
    bridge.paths.key.parent.mkdir(parents=True)
    bridge.paths.key.touch()  # So that it is given no link.
    await bridge.start()
    assert await runs_at(chips.home) == setting


async def test_while_the_log_cannot_be_read_a_run_is_at_the_strictest_level(
    chips, briefs, bridge, model, told
):
    chips.set_autonomy(2)
    chips.trouble.fail_requests(LOG, times=1000)
    chips.home.say(f"{(hold := model.hold())}")
    await hold.reached()
    assert told(chips.home) == STRICTEST
    chips.trouble.clear()
    await until(lambda: told(chips.home) == (2, False), "the room's own level")
    hold.release()
    await (await chips.home.next_run()).ended()


async def test_a_log_that_is_refused_is_asked_for_again_at_the_next_run(
    chips, briefs, bridge, runs_at, caplog
):
    chips.set_autonomy(2)
    chips.trouble.fail_requests(LOG, code="forbidden")
    assert await runs_at(chips.home) == STRICTEST
    assert "taken for level 0" in caplog.text
    assert await runs_at(chips.home) == (2, False)


async def test_a_rooms_past_is_read_once(chips, briefs, bridge, runs_at):
    await runs_at(chips.home)
    reads = reads_of_log(chips)
    await bridge.restart()
    assert await runs_at(chips.home) == (1, False)
    assert reads_of_log(chips) == reads > 0


async def test_without_the_dial_the_log_is_never_read(
    chips, briefs, make_bridge, runs_at, monkeypatch
):
    link = chips.link(ALL_BUT_THE_DIAL)
    monkeypatch.setattr(chips, "link", lambda: link)
    bridge = make_bridge()
    await bridge.start()
    await lose_state(bridge)
    assert await runs_at(chips.home) == (None, False)
    assert reads_of_log(chips) == 0


async def test_without_the_plugin_the_log_is_never_read(chips, room):
    assert (await room.turn("[[say Here.]]")).reply == "Here."
    assert reads_of_log(chips) == 0
