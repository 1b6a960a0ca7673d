"""Each run of a job has its own outcome, however its records in Hermes fall in time."""

from contextlib import closing
from datetime import UTC, datetime

import httpx
import pytest

from chips_hermes.hermes.cron import ABANDONED_AFTER, Job
from chips_hermes.hermes.cron.runs import ended_runs
from tests.store.parts import PROFILE, URL, Parts

START = 1_900_000_000
GOOD, BAD = ("done", ""), ("failed", "No credit")


def at(second):
    return None if second is None else datetime.fromtimestamp(START + second, UTC)


class Records:
    """One job's sessions, and a reader that remembers how far it has been told."""

    def __init__(self, client, routes):
        self.client, self.routes, self.sessions, self.known = client, routes, {}, {"j1": START}
        routes.get(f"{URL}/api/sessions").mock(
            side_effect=lambda _: httpx.Response(200, json={"data": list(self.sessions.values())})
        )

    def fired(self, began, ended, words=None):
        session = f"cron_j1_20300101_{began:06}"
        times = {"started_at": START + began, "ended_at": ended and START + ended}
        self.sessions[session] = {"id": session, **times}
        said = [{"role": "assistant", "content": words, "finish_reason": "stop"}] if words else []
        rows = [{"role": "user", "content": "Go."}, *said]
        self.routes.get(f"{URL}/api/sessions/{session}/messages").respond(json={"data": rows})

    async def read(self, status, claimed, finished, *, last_run, now=100, error=BAD[1]):
        """The outcomes that are new, oldest first, given what Hermes says of the newest run."""
        latest = {"id": f"x{claimed}", "status": status, "error": error}
        latest |= {"claimed_at": at(claimed), "finished_at": at(finished)}
        job = Job(id="j1", last_run_at=at(last_run), last_error=BAD[1], latest_execution=latest)
        runs, until = await ended_runs(self.client, [job], self.known, START + now)
        self.known |= until
        return [(run.outcome, run.error) for run in sorted(runs, key=lambda run: run.started_at)]


@pytest.fixture
async def records(tmp_path, respx_mock):
    with closing(Parts(tmp_path / "state.db")) as parts:
        yield Records(parts.profiles.connection(PROFILE).client, respx_mock)
        await parts.profiles.close()


@pytest.mark.parametrize("claimed", [1, 5], ids=["overlapping", "one after the other"])
@pytest.mark.parametrize("good_ends", [4, 8])
async def test_a_good_run_does_not_take_the_failure_of_the_next(records, claimed, good_ends):
    records.fired(2, good_ends, "Fine.")
    records.fired(6, 7)
    assert await records.read("failed", claimed, 9, last_run=9) == [GOOD, BAD]
    assert await records.read("failed", claimed, 9, last_run=9) == []


async def test_a_failed_run_does_not_take_the_success_of_one_that_overlaps_it(records):
    records.fired(2, 8)
    records.fired(6, 7, "Fine.")
    failed = ("failed", "It ended without an answer.")
    assert await records.read("completed", 1, 9, last_run=9) == [failed, GOOD]


async def test_a_run_whose_end_is_half_recorded_waits_for_its_reason(records):
    records.fired(2, 3, "Fine.")
    records.fired(6, 7)
    assert await records.read("running", 5, None, last_run=8) == [GOOD]
    assert await records.read("failed", 5, 9, last_run=8) == [BAD]


async def test_a_run_that_ends_as_the_jobs_are_listed_is_told_once(records):
    records.fired(2, 3, "Fine.")
    records.fired(6, 7)
    assert await records.read("failed", 5, 9, last_run=4) == [GOOD, BAD]
    assert await records.read("failed", 5, 9, last_run=8) == []


async def test_a_run_that_goes_on_after_a_later_one_has_ended_is_waited_for(records):
    records.fired(2, None)
    records.fired(6, 7)
    assert await records.read("failed", 1, 9, last_run=8) == []
    records.fired(2, 20, "Fine.")
    assert await records.read("failed", 1, 9, last_run=21) == [GOOD, BAD]


@pytest.mark.parametrize(("claimed", "now"), [(5, 100), (1, 100 + ABANDONED_AFTER)])
async def test_a_run_that_never_ended_is_told_as_stopped(records, claimed, now):
    records.fired(2, None)
    records.fired(6, 7, "Fine.")
    stopped = ("stopped", "Hermes went down while it ran.")
    assert await records.read("completed", claimed, 9, last_run=8, now=now) == [stopped, GOOD]


async def test_a_run_that_fails_with_no_session_follows_the_good_one(records):
    records.fired(2, 3, "Fine.")
    assert await records.read("failed", 5, 6, last_run=6) == [GOOD, BAD]


async def test_a_scheduler_that_found_the_job_taken_made_no_run(records):
    lost = "Fire claim lost; execution was not started."
    records.fired(2, None)
    assert await records.read("failed", 3, 4, last_run=None, error=lost) == []
    records.fired(2, 7)
    assert await records.read("failed", 3, 4, last_run=8, error=lost) == [BAD]


async def test_an_earlier_run_that_said_it_had_failed_has_failed(records):
    records.fired(2, 3, "[CRON_FAILURE]\nNo credit")
    records.fired(6, 7, "It quotes [CRON_FAILURE].")
    assert await records.read("completed", 5, 9, last_run=8) == [BAD, GOOD]
