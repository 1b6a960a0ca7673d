"""The settings' loop and their copies, on a host that only records."""

import asyncio
import time
from contextlib import closing
from types import SimpleNamespace

import pytest

from chips_hermes.base.status import State
from chips_hermes.chips import api
from chips_hermes.hermes import compression
from chips_hermes.hermes.health import Health
from chips_hermes.hermes.profile import Profile
from chips_hermes.managed.heartbeats import AT_ONCE, Heartbeats
from chips_hermes.managed.host import Member
from chips_hermes.managed.jobs import Jobs
from chips_hermes.managed.loop import Loop
from chips_hermes.managed.models import Models
from chips_hermes.sandbox.chips import copies
from chips_hermes.sandbox.waiting import until
from chips_hermes.store.records import Room
from chips_hermes.store.state import Store


class Line:
    name = "Hermes"

    def __init__(self):
        self.profile = Profile("default", "http://hermes", "http://hermes", "key", "", None, None)
        self.health = Health(State.OK, features={"model_options": True})
        self.client, self.answers = self, {}

    def setting(self, *names):
        return None

    async def call(self, method, path, **_):
        return self.answers.get(path, {})


class Host:
    harness = "hrn_1"

    def __init__(self, store):
        self.store, self.api, self.line = store, SimpleNamespace(call=self.call), Line()
        self.lines = [self.line]
        self.members = {
            f"agt_{n}": Member(f"agt_{n}", False, self.line, None, "") for n in range(9)
        }
        self.connected = asyncio.Event()
        self.connected.set()
        self.puts, self.failures, self.tasks, self.beats = [], [], [], []

    async def call(self, method, path, body):
        if self.failures:
            raise self.failures.pop(0)
        self.puts.append((path, body))

    def spawn(self, work):
        self.tasks.append(asyncio.create_task(work()))

    def room(self, member):
        return Room(member.id, member.id, "space", "session")

    def has_plugin(self, line):
        return False

    def add_quiet_turn(self, room, turn, goal, words):
        self.beats.append(room.id)
        self.store.queue.add(room.id, "{}", 0)


@pytest.fixture
async def host(tmp_path):
    with closing(Store(tmp_path / "state.db")) as store:
        yield (host := Host(store))
        for task in host.tasks:
            task.cancel()


def turn_on(agent):
    change = {"change_id": "chg_1", "agent_id": agent, "on": True, "every": 5}
    return {"frame": "heartbeat.change"} | change


async def test_a_copy_is_sent_through_an_outage_and_again_only_when_it_differs(host):
    loop = Loop(host)
    beats = loop.add(Heartbeats)
    host.failures = [api.Away("Down.")]
    loop.start()
    loop.connected()
    await until(lambda: len(host.puts) == 9, "a copy for each agent")
    await beats.change("agt_8", turn_on("agt_8"))
    beats.changed(host.members)
    await until(lambda: len(host.puts) > 9, "the copy that differs")
    assert [path for path, _ in host.puts[9:]] == ["/v1/agents/agt_8/heartbeat"]


async def test_one_agents_change_does_not_wait_behind_hundreds_of_copies(host):
    host.members = {f"agt_{n}": Member(f"agt_{n}", False, host.line, None, "") for n in range(500)}
    loop = Loop(host)
    beats = loop.add(Heartbeats)
    beats.changed(host.members)
    beats.changed(["agt_499"])
    loop.start()
    await until(lambda: len(host.puts) == 500, "every copy")
    assert host.puts[50][0] == "/v1/agents/agt_499/heartbeat"


async def test_a_copy_whose_answer_chips_refuses_is_sent_without_it(host):
    loop = Loop(host)
    beats = loop.add(Heartbeats)
    host.failures = [api.Refused("invalid_event", "No such change.", 422)]
    loop.start()
    loop.hear(beats, turn_on("agt_0"))
    ((_, copy),) = await until(lambda: host.puts, "the copy")
    assert copy["on"] and "answers" not in copy


@pytest.mark.parametrize("wrong", [{"every": 7}, {"every": True}, {"every": [5]}, {"on": "yes"}])
async def test_a_change_that_is_not_on_offer_is_refused_and_changes_nothing(host, wrong):
    loop = Loop(host)
    loop.hear(loop.add(Heartbeats), turn_on("agt_0") | wrong)
    ((_, copy),) = await until(lambda: host.puts, "the refusal")
    assert not copy["on"] and copy["refuses"]["change_id"] == "chg_1"


async def test_after_a_sleep_agents_beat_a_few_at_a_time_and_once_each(host):
    beats = Loop(host).add(Heartbeats)
    for agent in host.members:
        beats.keep(agent, {"on": True, "every": 5, "due": time.time() - 86_400})
    host.line.health = Health(State.UNREACHABLE)
    await beats.look()
    assert not host.beats
    host.line.health = Health(State.OK)
    for rounds in range(1, 6):
        await beats.look()
        await beats.look()
        assert len(host.beats) == min(AT_ONCE * rounds, 9)
        for room in host.beats:
            host.store.queue.clear(room, but=None)
    assert sorted(host.beats) == sorted(host.members)


async def test_a_clock_that_is_set_back_does_not_put_a_heartbeat_off(host):
    beats = Loop(host).add(Heartbeats)
    beats.keep("agt_0", {"on": True, "every": 5, "due": time.time() + 86_400})
    await beats.look()
    assert not host.beats and beats.kept["agt_0"]["due"] <= time.time() + 300


async def test_of_hundreds_of_models_the_featured_and_the_chosen_are_shown(host):
    many = [f"model-{n}" for n in range(300)]
    providers = [
        {"slug": "local", "models": ["small"], "capabilities": {"small": {"reasoning": False}}},
        {"slug": "out", "models": ["locked"], "authenticated": False},
        {"slug": "hub", "is_current": True, "models": many, "featured_models": many[-2:]},
    ]
    host.line.answers["/api/model/options"] = {"model": "model-150", "providers": providers}
    models = Loop(host).add(Models)
    await models.look()
    await models.change("agt_0", {"model": "local:small", "effort": None})
    copy = copies.Model.model_validate(models.copy("agt_0"))
    assert [c.id for c in copy.choices[:4]] == [
        "model-150",
        "local:small",
        "model-298",
        "model-299",
    ]
    assert not copy.choices[1].efforts and len(copy.choices) == 40
    assert models.request(host.members["agt_0"]) == {"model": "small", "provider": "local"}


async def test_past_chipss_limit_the_jobs_that_repeat_are_shown_and_odd_ones_still_fit(host):
    once = {"id": "once", "schedule": {"kind": "once", "run_at": "2030-01-01T10:00:00+01:00"}}
    odd = [
        {"id": "bare", "name": None, "prompt": None, "schedule": None},
        {"id": "rare", "name": "😀" * 99, "schedule": {"kind": "interval", "minutes": 10**7}},
        {"id": "no/id"},
    ]
    usual = [{"id": f"j{n}", "schedule": {"kind": "interval", "minutes": 7}} for n in range(30)]
    host.line.answers["/api/jobs"] = {"jobs": [once, *odd, *usual]}
    jobs = Loop(host).add(Jobs)
    await jobs.look()
    shown = [job.job_id for job in copies.Jobs.model_validate(jobs.copy(host.harness)).jobs]
    assert shown == ["bare", "rare", *(f"j{n}" for n in range(22))]


@pytest.mark.parametrize(
    ("section", "window", "percent"),
    [
        (None, 128_000, 75),
        (None, 1_000_000, 50),
        (None, 64_000, 85),
        ({"threshold": 0.9}, 200_000, 90),
        ({"enabled": False}, 200_000, None),
    ],
)
def test_hermess_own_limit_is_raised_for_a_small_window(section, window, percent):
    assert compression.own_limit(section, window) == percent
