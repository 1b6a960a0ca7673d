"""Looks into a session that has been forked, on the real Hermes."""

import asyncio

import pytest

from chips_hermes.hermes import runs, sessions, stream
from chips_hermes.hermes.client import Client
from chips_hermes.hermes.profile import Profile


@pytest.fixture
async def client(hermes):
    client = Client(Profile("default", hermes.url, hermes.url, hermes.key, "a test", None, None))
    async with client.http:
        yield client


@pytest.fixture
async def session(client, tmp_path):
    session = sessions.name(tmp_path)
    run = await runs.start(client, {"input": "[[say Marigold.]]", "session_id": session}, None)
    events = [fields["event"] async for fields in stream.read(client, run, None)]
    assert "run.completed" in events
    await sessions.branch(client, session, sessions.name(session, "another room"))
    return session


async def test_looks_that_overlap_all_see_the_session_and_leave_nothing(client, session):
    async def look_thrice():
        return [await sessions.peek(client, session) for _ in range(3)]

    looks = await asyncio.gather(*(look_thrice() for _ in range(4)))
    said = [[row["content"] for row in rows] for three in looks for rows in three]
    assert said == [["[[say Marigold.]]", "Marigold."]] * 12
    assert await sessions.get(client, sessions.name(session, "glance")) is None


async def test_destroying_a_session_takes_the_fork_that_a_crash_left_in_a_look(client, session):
    await sessions.fork(client, session, glance := sessions.name(session, "glance"))
    assert await sessions.get(client, glance)
    await sessions.destroy(client, session)
    assert [await sessions.get(client, each) for each in (session, glance)] == [None, None]
    assert await sessions.get(client, sessions.name(session, "another room"))
