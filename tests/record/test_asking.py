"""Listing, searching, adding up and opening, through the panel's routes."""

import asyncio
from contextlib import closing

import pytest

from bench.seed_record import seed_record
from chips_hermes.features.record.exchanges import Exchanges, Filter, Term
from chips_hermes.store.database import Database

DAY = 24 * 3600


async def test_filters_and_search_narrow_the_list(chips, record, room, clock):
    garden = await chips.room_with_agent("Gärten", name="Bo")
    ran = await room.turn("[[run true]] hedgehog")
    clock.advance(DAY)
    midnight = clock.now()
    failed = await garden.turn("[[fail 400]]")
    await record.listed()
    await record.holds("room_names", 2)

    assert await record.ids() == [failed.id, ran.id]
    assert (await record.get("exchanges"))["rooms"] == {
        garden.id: "Gärten",
        room.id: chips.main.name,
    }
    for query in (
        {"agent": garden.agent.id},
        {"room": garden.id},
        {"status": "failed"},
        {"since": midnight},
        {"search": "GÄRTEN"},
        {"search": "gärten FINISH"},
    ):
        assert await record.ids(**query) == [failed.id], query
    for query in ({"until": midnight}, {"search": "terminal"}, {"search": ran.id}):
        assert await record.ids(**query) == [ran.id], query
    for search in ("hedgehog", "%", "' OR 1 --", "terminal gärten"):
        assert await record.ids(search=search) == [], search
    assert await record.ids(origin="heartbeat") == []


async def test_totals_follow_the_midnights_that_the_viewer_gives(chips, record, room, clock):
    other, start = await chips.room_with_agent("Other", name="Bo"), clock.now()
    for each in (room, room, other):
        await each.turn("Hello")
    clock.advance(2 * DAY)
    await other.turn("Hello")
    found = await record.get("totals", midnights=[start + day * DAY for day in range(4)])
    totals = {
        (each["day"], found["agents"][each["agent"]]): each["turns"] for each in found["totals"]
    }
    assert totals == {(0, chips.main.name): 2, (0, "Bo"): 1, (2, "Bo"): 1}


@pytest.mark.parametrize(
    "path",
    [
        "exchanges?status=great",
        "exchanges?limit=100000",
        "exchanges?offset=-1",
        "exchanges?since=nan",
        f"exchanges?search={'a' * 201}",
        "totals",
        "totals?midnights=1",
        "totals?" + "&".join(["midnights=1"] * 101),
    ],
    ids=lambda path: path[:24],
)
async def test_a_query_that_makes_no_sense_is_refused(record, path):
    reply = await record.panel.get(f"/api/record/{path}")
    assert (reply.status_code, reply.json()["code"]) == (422, "bad_request")


async def test_a_long_record_is_paged_without_a_gap_and_lets_other_work_run(bridge, room):
    await bridge.stop()
    seed_record(bridge.paths.database, 5000)
    with closing(Database(bridge.paths.database)) as db:
        exchanges, wanted = Exchanges(db), Filter(terms=(Term("overloaded", (), ()),))
        pages = [await exchanges.find(wanted, offset, 70) for offset in (0, 70, 140)]
        failed = db.rows("SELECT id FROM turns WHERE outcome LIKE '%failed%' ORDER BY at DESC")
        assert [(each.id,) for found in pages for each in found.page] == failed
        assert {found.matches for found in pages} == {200}

        finding, pauses = asyncio.ensure_future(exchanges.find(Filter(), 0, 50)), 0
        while not finding.done():
            pauses += 1
            await asyncio.sleep(0)
        assert pauses > 3


async def test_words_are_found_many_pages_back_in_a_session(record, room, hermes22):
    run = await room.turn("[[say Long ago.]]")
    (session,) = hermes22._state.sessions.values()
    for number in range(999):  # A page ends between the message and its reply.
        session.add({"role": "assistant" if number % 2 else "user", "content": "Elsewhere"})
    assert await record.said(run.id) == ["[[say Long ago.]]", "Long ago."]


async def test_with_hermes_away_the_facts_show_and_the_words_say_why_not(record, room, hermes22):
    run = await room.turn("Hello")
    await hermes22.stop()
    assert (await record.get(f"exchanges/{run.id}"))["status"] == "completed"
    words = await record.words(run.id)
    assert words["state"] == "unreachable" and "Hermes" in words["reason"]
