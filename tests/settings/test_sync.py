"""Sending the settings' copies and keeping their time, for a Chips that only records."""

import asyncio
import time
from contextlib import closing

import pytest

from chips_hermes.base.clock import Clock
from chips_hermes.base.status import State
from chips_hermes.bridge.directory.records import Agent
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.runtime.housekeeping import Housekeeping
from chips_hermes.chips import api
from chips_hermes.features.settings.heartbeats import AT_ONCE, PUT_OFF_FOR, Heartbeats
from chips_hermes.features.settings.jobs import Jobs
from chips_hermes.features.settings.members import Members
from chips_hermes.features.settings.models import Models
from chips_hermes.features.settings.sync import Sync
from chips_hermes.hermes import compression
from chips_hermes.hermes.health import Health
from chips_hermes.sandbox.chips import copies
from chips_hermes.sandbox.waiting import until
from tests.store.parts import PROFILE, Parts

DAY = 86_400


class StillClock(Clock):
    """Moves only when a test moves it."""

    def __init__(self):
        self.time, self.awake = time.time(), 0

    def now(self):
        return self.time

    def monotonic(self):
        return self.awake

    def move(self, seconds):
        """Change the time of day, and let the bridge be awake for long enough to notice."""
        self.time += seconds
        self.awake += PUT_OFF_FOR

    async def wait(self, event, seconds):
        end = self.awake + seconds
        while not event.is_set() and self.awake < end:
            await asyncio.sleep(0.001)
        return event.is_set()


class RecordingChips:
    def __init__(self):
        self.api, self.live = self, asyncio.Event()
        self.puts, self.failures = [], []
        self.live.set()

    async def call(self, method, path, body):
        if self.failures:
            raise self.failures.pop(0)
        self.puts.append((path, body))


class Host:
    """Nine agents, each in a room, on one Hermes that gives `answers`."""

    def __init__(self, parts):
        self.parts, self.runtime, self.clock = parts, parts.runtime, parts.runtime.clock
        self.chips, self.answers = RecordingChips(), {}
        self.connection = parts.profiles.connection(PROFILE)
        self.connection.health = Health(State.OK, features={"model_options": True})
        self.connection.client.call = self._answer
        parts.directory.harness.id = "hrn_1"
        self.members = Members(self.clock, parts.directory, parts.profiles, parts.workplaces)
        self.sync = Sync(self.runtime, self.chips, self.members, parts.queue)
        self.sync.start()
        self.have_agents(9)

    async def _answer(self, method, path, **_):
        return self.answers.get(path, {})

    def have_agents(self, count):
        with self.parts.db.transaction():
            for agent in (f"agt_{n}" for n in range(count)):
                self.parts.directory.agents.save(Agent(key=agent, id=agent, space=agent))
                self.parts.directory.enter(agent, agent)
        self.members.read()

    def add(self, kind, *more):
        setting = kind(self.runtime, self.members, self.sync, *more)
        self.sync.add(setting, Router(self.runtime, self.parts.conversations, self.parts.outbox))
        return setting

    def connect(self):
        self.runtime.hooks.connected.fire()

    def beats(self):
        """List the agent of each turn that was ever called for."""
        rows = self.parts.db.rows("SELECT conversation FROM turns")
        return [self.parts.conversations[conversation].agent for (conversation,) in rows]

    def timers(self):
        """Say how far off each heartbeat is."""
        rows = self.parts.db.rows("SELECT due FROM tasks WHERE kind = 'settings.heartbeat'")
        return [due - self.clock.now() for (due,) in rows]

    async def move_clock(self, seconds):
        self.clock.move(seconds)
        await until(lambda: min(self.timers()) > 0, "each heartbeat that is due to be dealt with")


@pytest.fixture
async def host(tmp_path):
    with closing(Parts(tmp_path / "state.db", StillClock())) as parts:
        ready, done = asyncio.Event(), asyncio.Event()

        async def work():  # A fixture's two halves run in different tasks.
            async with parts.runtime.background.running():
                ready.set()
                await done.wait()

        working = asyncio.create_task(work())
        await ready.wait()
        yield Host(parts)
        done.set()
        await working
        await parts.profiles.close()
        assert parts.db.rows("SELECT error FROM tasks WHERE error NOT NULL") == []


@pytest.fixture
async def beats(host):
    return host.add(Heartbeats, host.chips.live, host.parts.turns)


@pytest.fixture
async def puts(host, beats):
    """What Chips is sent once it has each agent's first copy."""
    host.connect()
    await until(lambda: len(host.chips.puts) == 9, "a copy for each agent")
    host.chips.puts.clear()
    return host.chips.puts


def turn_on(agent):
    change = {"change_id": "chg_1", "agent_id": agent, "on": True, "every": 5}
    return {"frame": "heartbeat.change"} | change


async def test_a_copy_is_sent_through_an_outage_and_again_only_when_it_differs(host, beats):
    puts = host.chips.puts
    host.chips.failures = [api.Away("Down.")]
    host.connect()
    await until(lambda: len(puts) == 9, "a copy for each agent")
    await beats.change("agt_8", turn_on("agt_8"))
    beats.changed(host.members.by_id)
    await until(lambda: len(puts) > 9, "the copy that differs")
    assert [path for path, _ in puts[9:]] == ["/v1/agents/agt_8/heartbeat"]


async def test_one_agents_change_does_not_wait_behind_hundreds_of_copies(host, beats):
    host.have_agents(500)
    beats.changed(host.members.by_id)
    beats.changed(["agt_499"])
    host.connect()
    await until(lambda: len(host.chips.puts) == 500, "every copy")
    assert host.chips.puts[50][0] == "/v1/agents/agt_499/heartbeat"


async def test_a_copy_whose_answer_chips_refuses_is_sent_without_it(host, beats, puts):
    host.chips.failures = [api.Refused("invalid_event", "No such change.", 422)]
    host.sync.hear(beats, turn_on("agt_0"))
    ((_, copy),) = await until(lambda: puts, "the copy")
    assert copy["on"] and "answers" not in copy


@pytest.mark.parametrize("wrong", [{"every": 7}, {"every": True}, {"every": [5]}, {"on": "yes"}])
async def test_a_change_that_is_not_on_offer_is_refused_and_changes_nothing(
    host, beats, puts, wrong
):
    host.sync.hear(beats, turn_on("agt_0") | wrong)
    ((_, copy),) = await until(lambda: puts, "the refusal")
    assert not copy["on"] and copy["refuses"]["change_id"] == "chg_1"


async def test_after_a_sleep_agents_beat_a_few_at_a_time_and_once_each(host, beats):
    for agent in host.members.by_id:
        await beats.change(agent, turn_on(agent))
    host.runtime.tasks.start()
    host.connection.health = Health(State.UNREACHABLE)
    await host.move_clock(DAY)
    assert not host.beats()
    host.connection.health = Health(State.OK)
    for rounds in range(1, 6):
        await host.move_clock(PUT_OFF_FOR)
        await host.move_clock(PUT_OFF_FOR)
        assert len(host.beats()) == min(AT_ONCE * rounds, 9)
        for conversation in host.parts.queue.conversations():
            host.parts.turns.abandon(conversation)
    assert sorted(host.beats()) == sorted(host.members.by_id)


async def test_a_clock_that_is_set_back_does_not_put_a_heartbeat_off(host, beats):
    await beats.change("agt_0", turn_on("agt_0"))
    host.runtime.tasks.start()
    host.clock.move(-DAY)
    await until(lambda: host.timers()[0] < 301, "the timer to follow the clock")
    await host.move_clock(299)
    assert not host.beats()
    await host.move_clock(2)
    assert host.beats() == ["agt_0"]


async def test_of_hundreds_of_models_the_featured_and_the_chosen_are_shown(host):
    many = [f"model-{n}" for n in range(300)]
    providers = [
        {"slug": "local", "models": ["small"], "capabilities": {"small": {"reasoning": False}}},
        {"slug": "out", "models": ["locked"], "authenticated": False},
        {"slug": "hub", "is_current": True, "models": many, "featured_models": many[-2:]},
    ]
    host.answers["/api/model/options"] = {"model": "model-150", "providers": providers}
    models = host.add(Models)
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
    assert models.request(host.members.by_id["agt_0"]) == {"model": "small", "provider": "local"}


async def test_past_chipss_limit_the_jobs_that_repeat_are_shown_and_odd_ones_still_fit(host):
    once = {"id": "once", "schedule": {"kind": "once", "run_at": "2030-01-01T10:00:00+01:00"}}
    odd = [
        {"id": "bare", "name": None, "prompt": None, "schedule": None},
        {"id": "rare", "name": "😀" * 99, "schedule": {"kind": "interval", "minutes": 10**7}},
        {"id": "no/id"},
    ]
    usual = [{"id": f"j{n}", "schedule": {"kind": "interval", "minutes": 7}} for n in range(30)]
    host.answers["/api/jobs"] = {"jobs": [once, *odd, *usual]}
    parts = host.parts
    housekeeping = Housekeeping(parts.db, host.clock, host.runtime.tasks, parts.history.prune)
    jobs = host.add(Jobs, host.chips.api, housekeeping)
    await jobs.look()
    shown = [job.job_id for job in copies.Jobs.model_validate(jobs.copy(host.members.harness)).jobs]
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
