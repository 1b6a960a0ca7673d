"""With `ownProfiles`, an agent that is made in Chips gets a Hermes profile."""

import json
import threading

import pytest

from chips_hermes.chips import keys
from chips_hermes.chips.credentials import Credentials
from chips_hermes.features.profiles import lifetime
from chips_hermes.hermes import made_profiles
from chips_hermes.hermes.settings import KEY, read_env
from chips_hermes.hermes.setup import clone
from chips_hermes.sandbox.waiting import until
from chips_hermes.startup import reload

ON = {"ownProfiles": True}


class KeysOnDisk(dict):
    """Has the stand-in serve each profile that there is a folder for, as 0.22 does."""

    def __init__(self, hermes):
        super().__init__(hermes.keys)
        self.home_of, self.serves = hermes.profile_home, True

    def get(self, name, default=None):
        if name in self or not (self.serves and self.home_of(name).is_dir()):
            return super().get(name, default)
        return read_env(self.home_of(name)).get(KEY, "none that will do")


@pytest.fixture(autouse=True)
def served(hermes22):
    hermes22.keys = KeysOnDisk(hermes22)
    return hermes22.keys


@pytest.fixture
async def bridge(make_bridge):
    bridge = make_bridge(ON)
    await bridge.start()
    return bridge


@pytest.fixture
def profile_of(hermes22):
    async def answering(room):
        run = await room.turn("hello")
        assert run.state == "done", run.error
        path = hermes22.posted("/v1/runs")[-1].path
        return path.split("/")[2] if path.startswith("/p/") else "default"

    return answering


def lose_state(bridge):
    for file in bridge.paths.state.glob(f"{bridge.paths.database.name}*"):
        file.unlink()


async def test_each_new_agent_has_its_own_and_a_fork_has_its_originals(chips, bridge, profile_of):
    one, other = [await chips.room_with_agent(title, "厨师") for title in ("One", "Other")]
    copy = chips.open_room("Copy")
    await copy.ask_for_fork(one.agent).joined()
    names = [await profile_of(room) for room in (chips.home, one, other, copy)]
    assert names[0] == "default" and len(set(names)) == 3 and names[3] == names[1]
    assert [len(room.replies) for room in (one, other, copy)] == [1, 1, 1]
    assert [agent["profile"] for agent in (await bridge.call("status"))["agents"]] == names


async def test_it_is_off_unless_asked_for(chips, make_bridge, hermes22, profile_of):
    await make_bridge().start()
    room = await chips.room_with_agent("Cook")
    assert await profile_of(room) == "default"
    assert len(room.replies) == 1 and not made_profiles.in_home(hermes22.home)


async def test_an_older_agent_stays_where_it_is_and_says_so_once(
    chips, make_bridge, clock, profile_of
):
    bridge = make_bridge()
    await bridge.start()
    old = await chips.room_with_agent("Old")
    bridge.configure(ON)
    clock.advance(reload.LOOK_EVERY)
    await until(lambda: bridge.parts.config.own_profiles, "the config to be taken up")
    assert [await profile_of(old), await profile_of(old)] == ["default", "default"]
    assert ["share Hermes's memory" in reply.text for reply in old.replies] == [True, False, False]
    assert await profile_of(await chips.room_with_agent("New")) != "default"


@pytest.mark.parametrize("trouble", ["unwritable", "broken config", "too many"])
async def test_where_none_can_be_made_the_room_is_told_before_any_run(
    chips, bridge, hermes22, monkeypatch, trouble
):
    if trouble == "unwritable":
        monkeypatch.setattr(made_profiles, "draft_of", lambda _: hermes22.home / ".env" / "draft")
    elif trouble == "broken config":
        (hermes22.home / "config.yaml").write_text("slack: [")
    else:
        monkeypatch.setattr(lifetime, "MOST", 0)
    room = chips.ask_for_room("[[say Answered.]]")
    await (await room.next_run()).ended()
    notice, answer = (reply.text for reply in room.replies)
    assert "share Hermes's memory" in notice and answer == "Answered."
    assert [post.path for post in hermes22.posted("/v1/runs")] == ["/v1/runs"]
    assert [path.name for path in (hermes22.home / "profiles").iterdir()] == ["research"]


async def test_one_that_is_not_served_runs_nothing_until_it_is_or_the_wish_is_dropped(
    chips, bridge, hermes22, served, clock, profile_of
):
    served.serves = False
    room = await chips.room_with_agent("Cook")
    assert "does not serve" in (await room.turn("hello")).error
    assert not hermes22.posted("/v1/runs")

    bridge.configure({})
    clock.advance(reload.LOOK_EVERY)
    await room.until(lambda: any("share Hermes's" in reply.text for reply in room.replies))
    assert await profile_of(room) == "default"
    await until(lambda: not made_profiles.in_home(hermes22.home), "the profile to go")


async def test_a_bridge_that_ends_while_making_one_makes_it_at_its_next_start(
    chips, bridge, hermes22, monkeypatch
):
    make, begun, ended = clone.make, [], threading.Event()

    def half_make(source, home, **_):
        (made_profiles.draft_of(home) / "skills").mkdir(parents=True)
        begun.append(home)
        ended.wait()

    monkeypatch.setattr(clone, "make", half_make)
    try:
        room = await chips.room_with_agent("Cook")
        room.say("[[say Once.]]")
        await until(lambda: begun and bridge.sql("SELECT 1 FROM queue"), "the message to wait")
        await bridge.stop()
    finally:
        ended.set()
    monkeypatch.setattr(clone, "make", make)
    await bridge.start()
    assert (await (await room.next_run()).ended()).reply == "Once."
    assert [post.path for post in hermes22.posted("/v1/runs")] == [f"/p/{begun[0].name}/v1/runs"]
    assert not made_profiles.drafts_in(hermes22.home)


async def test_it_outlasts_the_wish_for_it_and_the_loss_of_the_state(chips, bridge, profile_of):
    room = await chips.room_with_agent("Cook")
    name = await profile_of(room)
    await bridge.stop()
    lose_state(bridge)
    bridge.configure({})
    await bridge.start()
    assert await profile_of(room) == name


async def test_with_the_feature_disabled_its_agents_do_not_fall_to_mains(
    chips, bridge, hermes22, profile_of
):
    room = await chips.room_with_agent("Cook")
    await profile_of(room)
    bridge.configure({"disable": ["profiles"]})
    await bridge.restart()
    assert '"disable"' in (await room.turn("again")).error
    assert len(hermes22.posted("/v1/runs")) == 1


@pytest.mark.parametrize("first_by", ["owner", "admin"])
async def test_it_is_deleted_only_once_the_owner_has_deleted_all_who_were_on_it(
    chips, bridge, hermes22, profile_of, first_by
):
    room, copy = await chips.room_with_agent("Cook"), chips.open_room("Copy")
    name, cook = await profile_of(room), room.agent
    await copy.ask_for_fork(cook).joined()
    cook.delete(by=None if first_by == "owner" else chips.person("admin"))
    await until(lambda: not bridge.parts.directory.agents.by_id(cook.id), "it to be forgotten")
    assert await profile_of(copy) == name

    copy.agent.delete()
    await until(lambda: not bridge.parts.config.made_profiles, "the profile to be let go")
    await until(lambda: not bridge.parts.runtime.tasks.pending(name), "its tasks to end")
    assert hermes22.profile_home(name).exists() == (first_by == "admin")


@pytest.mark.parametrize(("config", "on"), [({}, True), ({"ownProfiles": False}, False)])
async def test_it_is_on_after_a_node_bridge_that_made_profiles(
    chips, make_bridge, profile_of, config, on
):
    bridge = make_bridge(config)
    await bridge.start()
    old = await chips.room_with_agent("Old")
    await bridge.stop()
    lose_state(bridge)
    key = Credentials(chips.url, chips.harness.token, chips.harness.id, chips.home.id, ())
    keys.save(bridge.paths.key, keys.Kept(key))
    made = {"made": {old.agent.id: {"profile": "research"}}}
    (bridge.paths.config.parent / "sessions.json").write_text(json.dumps(made))
    await bridge.start()
    assert await profile_of(old) == "research"
    assert (await profile_of(await chips.room_with_agent("New"))).startswith("chips-new-") == on
