"""What a real scheduler takes minutes or a crash to bring about, against canned replies."""

import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime

import httpx
import pytest

from chips_hermes.bridge.directory.records import Agent, Conversation
from chips_hermes.bridge.outbox.collect_files import FileCollector
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.features.reminders import subagents
from chips_hermes.features.reminders.jobs import OVERDUE_AFTER, Round
from chips_hermes.features.reminders.orphans import Orphans
from chips_hermes.features.reminders.post import Poster
from chips_hermes.features.reminders.store import Delegated, Promises, Scheduled
from chips_hermes.hermes.cron import Job
from tests.store.parts import PROFILE, URL, Parts

WHOSE = {"conversation": "room", "profile": ("default", URL), "asker": "usr_1"}


class Scene:
    def __init__(self, parts, files, routes):
        self.parts, self.routes, self.sessions = parts, routes, []
        self.connection, self.promises = parts.profiles.connection(PROFILE), Promises(parts.db)
        self.poster = Poster(
            parts.runtime,
            self.promises,
            parts.conversations,
            parts.workplaces,
            parts.outbox,
            files,
            parts.turns,
        )
        self.start = time.time() - 200
        routes.get(f"{URL}/api/sessions").mock(
            side_effect=lambda _: httpx.Response(200, json={"data": self.sessions[::-1]})
        )
        self.promises.add(Scheduled(id="j1", since=self.start, name="tea", **WHOSE))

    def at(self, second):
        return datetime.fromtimestamp(self.start + second, UTC)

    def fired(self, second, words=None, *, ended=True):
        session, at = f"cron_j1_20300101_{second:06}", self.start + second
        self.sessions.append({"id": session, "started_at": at, "ended_at": at if ended else None})
        said = [{"role": "assistant", "content": words, "finish_reason": "stop"}] if words else []
        rows = [{"role": "user", "content": "Go."}, *said]
        self.routes.get(f"{URL}/api/sessions/{session}/messages").respond(json={"data": rows})

    async def look(self, waited=0, *, listed=True, **fields):
        """The texts that this look posted."""
        before = len(self.posts)
        job = {"id": "j1", "name": "tea", "schedule": {"kind": "interval"}}
        job = Job.model_validate(job | {"next_run_at": self.at(100)} | fields)
        (promise,) = self.promises.all()
        listing = {"j1": job} if listed else {}
        clock = self.parts.runtime.clock
        await Round(clock, self.promises, self.poster, self.connection, listing).look(
            promise, waited
        )
        return self.posts[before:]

    @property
    def posts(self):
        return [event["text"] for event in self.parts.outbox.waiting("room")]


@pytest.fixture
async def scene(tmp_path, respx_mock):
    with closing(Parts(tmp_path / "state.db")) as parts:
        ann = {"participant_id": "usr_1", "handle": "@Ann", "time_zone": "Not/AZone"}
        parts.conversations.save(
            Conversation(id="room", agent="agent", space="space", session="session", members=[ann])
        )
        chips = ChipsLink(parts.config.credentials, parts.runtime.clock)
        files = FileCollector(parts.config, chips, parts.spool, parts.history)
        yield Scene(parts, files, respx_mock)
        await parts.profiles.close()
        await chips.api.http.aclose()


async def test_a_job_that_keeps_failing_says_so_once_until_it_has_worked(scene):
    said = []
    for second, words in enumerate([None, None, "Fine.", None], 1):
        scene.fired(second, words)
        error = None if words else "No credit"
        said.append(await scene.look(last_run_at=scene.at(second + 0.5), last_error=error))
    assert [len(each) for each in said] == [1, 0, 1, 1]
    assert "(UTC), the job `tea` failed. The reason: `No credit`. It stays" in said[0][0]
    assert said[2] == ["@Ann Fine."]


async def test_a_firing_that_failed_before_it_had_a_session_follows_the_one_that_worked(scene):
    scene.fired(1, "Fine.")
    worked, failed = await scene.look(last_run_at=scene.at(9), last_error="No key")
    assert worked == "@Ann Fine." and "`No key`" in failed


async def test_a_firing_that_hermes_died_in_is_told_once(scene):
    scene.fired(1, ended=False)
    once = {"schedule": {"kind": "once"}}
    assert await scene.look(latest_execution={"status": "running"}, **once) == []
    lost = {"status": "unknown", "finished_at": scene.at(9)}
    (said,) = await scene.look(latest_execution=lost, **once)
    assert "Hermes went down while it ran" in said
    assert await scene.look(OVERDUE_AFTER + 1, latest_execution=lost, **once) == []
    assert await scene.look(listed=False) == []
    assert scene.promises.all() == []


async def test_a_job_that_is_removed_as_it_runs_is_still_waited_for(scene):
    scene.fired(1, ended=False)
    assert await scene.look(listed=False) == []
    scene.sessions.clear()
    scene.fired(1, "Just in time.")
    assert await scene.look(listed=False) == ["@Ann Just in time."]


async def test_a_job_that_no_scheduler_runs_is_told_once(scene):
    assert await scene.look(OVERDUE_AFTER - 1) == []
    (said,) = await scene.look(OVERDUE_AFTER + 1)
    assert "`tea` was due, but Hermes has not run it" in said
    assert await scene.look(OVERDUE_AFTER + 2) == []


@pytest.mark.parametrize(("due", "posts"), [(100, 1), (1000, 0)])
async def test_a_reminder_that_leaves_no_trace_is_told_only_if_it_was_due(scene, due, posts):
    await scene.look(schedule={"kind": "once"}, next_run_at=scene.at(due))
    assert ["left no result" in each for each in await scene.look(listed=False)] == [True] * posts
    assert scene.promises.all() == []


async def test_a_bare_script_on_another_machine_is_told_to_be_out_of_reach(scene):
    (said,) = await scene.look(no_agent=True, schedule={"kind": "once", "display": "once in 1h"})
    assert "I cannot post what the job `tea` prints" in said
    assert await scene.look(listed=False) == []


async def test_a_frequent_job_leaves_the_model_its_newest_results_and_other_notes(scene):
    scene.parts.conversations.add_note("room", "Your last turn was stopped.")
    (promise,) = scene.promises.all()
    for number in range(60):
        await scene.poster.say(promise, {str(number): f"Reading {number}."})
    other, *notes = scene.parts.conversations["room"].notes
    assert other == "Your last turn was stopped."
    assert [note.rpartition("> ")[2] for note in notes] == [f"Reading {n}." for n in range(50, 60)]


async def test_a_sub_agent_that_never_reports_is_given_up_after_a_day(scene):
    scene.routes.get(f"{URL}/api/sessions/session/messages").respond(json={"data": []})
    for hours in (23, 25):
        since = time.time() - hours * 3600
        promise = Delegated(id=f"after{hours}", since=since, session="session", **WHOSE)
        scene.promises.add(promise)
        await subagents.look(scene.poster, scene.connection.client, promise, time.time())
    assert ["has not reported back" in each for each in scene.posts] == [True]
    assert {each.id for each in scene.promises.all()} == {"j1", "after23"}


async def test_a_job_that_says_it_has_failed_is_told_as_one_failure(scene):
    scene.fired(1, "[CRON_FAILURE]\nThe feed is gone")
    (said,) = await scene.look(last_run_at=scene.at(2), last_error="The feed is gone")
    assert "failed. The reason: `The feed is gone`" in said and "CRON_FAILURE" not in said


async def test_a_firing_that_goes_on_after_a_later_one_has_ended_is_waited_for(scene):
    scene.fired(1, ended=False)
    scene.sessions[0]["last_active"] = scene.start + 9
    scene.fired(2, "Second.")
    latest = {"status": "completed", "finished_at": scene.at(3)}
    assert await scene.look(last_run_at=scene.at(3), latest_execution=latest) == []
    scene.fired(1, "First.")
    del scene.sessions[0]
    said = await scene.look(last_run_at=scene.at(10), latest_execution=latest)
    assert said == ["@Ann First.", "@Ann Second."]


async def test_a_long_account_of_a_failure_is_posted_whole(scene):
    scene.fired(1, "[CRON_FAILURE]\n" + "It broke.\n" * 100 + "The end.")
    (said,) = await scene.look(last_run_at=scene.at(2), last_error="It broke.")
    assert "`tea` failed" in said and said.endswith("It broke.\nThe end.")


async def test_an_answer_beside_a_tool_call_is_posted_though_the_job_then_fails(scene):
    scene.fired(1)
    call = {"id": "1", "function": {"name": "memory", "arguments": "{}"}}
    rows = [{"role": "user"}, {"role": "assistant", "content": "Rain.", "tool_calls": [call]}]
    scene.routes.get(f"{URL}/api/sessions/{scene.sessions[0]['id']}/messages").respond(
        json={"data": rows}
    )
    answer, failure = await scene.look(last_run_at=scene.at(2), last_error="No credit")
    assert answer == "@Ann Rain." and "`No credit`" in failure


async def test_a_job_that_a_failing_scheduler_will_not_run_is_told_at_once(scene, tmp_path):
    (tmp_path / "cron").mkdir()
    (tmp_path / "cron" / "ticker_heartbeat").write_text(str(time.time()))
    (tmp_path / "cron" / "ticker_last_success").write_text(str(time.time() - 1000))
    scene.connection.use(replace(PROFILE, home=tmp_path, gateway_home=tmp_path))
    daily = {"schedule": {"kind": "interval", "display": "every 1d"}}
    (said,) = await scene.look(**daily)
    assert "scheduler is failing" in said
    assert await scene.look(OVERDUE_AFTER + 1, **daily) == []


@pytest.mark.parametrize(("was_shelved", "posts"), [(False, 1), (True, 0)])
async def test_a_job_from_before_a_new_link_is_told_once_main_has_a_room(scene, was_shelved, posts):
    parts, client = scene.parts, scene.connection.client
    paused = scene.routes.post(f"{URL}/api/jobs/j1/pause").respond(json={})
    orphans = Orphans(parts.db, scene.promises, parts.directory, parts.outbox)
    scene.promises.save(
        Scheduled(id="j1", since=0, shelved=was_shelved, paused=was_shelved, **WHOSE)
    )
    parts.conversations.remove("room")
    for enabled in (not was_shelved, False, False):
        for promise in scene.promises.all():
            job = Job(id="j1", name="tea", enabled=enabled, next_run_at=scene.at(900))
            await orphans.pause(client, promise, job)
        parts.directory.agents.save(Agent(key="main", id="main", lead=True))
        parts.conversations.save(Conversation(id="new", agent="main", space="s", session="s"))
    assert (paused.call_count, len(parts.outbox.waiting("new"))) == (posts, posts)
    assert scene.promises.all() == []
