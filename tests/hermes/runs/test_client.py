"""Requests for runs, and what each kind of answer is taken to mean."""

import asyncio
import json
import time
from email.utils import formatdate

import httpx
import pytest

from chips_hermes.hermes import client as clients
from chips_hermes.hermes import runs
from chips_hermes.hermes.client import Away, NotTaken, Refused

START = {"input": "Héllo 👋", "session_id": "s"}


async def test_a_run_is_asked_for_with_the_key_and_only_a_given_idempotency_key(client, wire):
    route = wire.post("/v1/runs").respond(202, json={"run_id": "run_1"})
    assert await runs.start(client, START, "turn:0") == "run_1"
    await runs.start(client, START, None)
    keyed, plain = (call.request for call in route.calls)
    assert json.loads(keyed.content) == START
    assert keyed.headers["Authorization"] == "Bearer the-key"
    assert keyed.headers["Idempotency-Key"] == "turn:0"
    assert "Idempotency-Key" not in plain.headers


@pytest.mark.parametrize(
    ("outcome", "meaning"),
    [
        (httpx.ConnectError("refused"), NotTaken),
        (httpx.ConnectTimeout("slow"), NotTaken),
        (httpx.Response(429), NotTaken),
        (httpx.Response(503, json={"error": {"message": "Draining."}}), NotTaken),
        (httpx.Response(503, text="A proxy's page"), Away),
        (httpx.Response(500, json={"error": "Oh."}), Away),
        (httpx.Response(302, headers={"Location": "/login"}), Away),
        (httpx.ReadTimeout("slow"), Away),
        (httpx.RemoteProtocolError("cut"), Away),
        (httpx.Response(202, text="<html>"), Away),
        (httpx.Response(202, text="[" * 100_000), Away),
        (httpx.Response(202, json={"run_id": 7}), Away),
        (httpx.Response(400, json={"error": {"message": "No input."}}), Refused),
        (httpx.Response(401), Refused),
    ],
)
async def test_a_start_is_safe_to_repeat_only_if_hermes_cannot_have_acted(
    client, wire, outcome, meaning
):
    route = wire.post("/v1/runs").mock(side_effect=[outcome])
    with pytest.raises(meaning) as raised:
        await runs.start(client, START, None)
    assert (raised.type, route.call_count) == (meaning, 1)
    assert str(raised.value).startswith("Hermes at hermes.test")


@pytest.mark.parametrize(("header", "wait"), [("3", 3), ("86400", 60), ("soon", 0), ("-1", 0)])
async def test_a_busy_hermes_is_left_alone_as_long_as_it_asks_up_to_a_minute(
    client, wire, header, wait
):
    wire.post("/v1/runs").respond(429, headers={"Retry-After": header})
    with pytest.raises(NotTaken) as raised:
        await runs.start(client, START, None)
    assert (raised.value.busy, raised.value.wait) == (True, wait)


async def test_a_refused_key_is_named_by_its_source_alone(client, wire):
    wire.post("/v1/runs").respond(401, json={"error": {"message": "Bad key the-key"}})
    with pytest.raises(Refused, match=r"refused the key from ~/\.hermes/\.env") as raised:
        await runs.start(client, START, None)
    assert "the-key" not in str(raised.value)


@pytest.mark.parametrize(("method", "meaning"), [("GET", Refused), ("POST", Away)])
async def test_an_endless_answer_is_given_up_at_the_limit(client, wire, method, meaning):
    sent = []

    async def endless():
        while True:
            sent.append(2**20)
            yield b" " * 2**20

    wire.route().mock(httpx.Response(200, content=endless()))
    with pytest.raises(meaning, match="more than 64 MB"):
        await client.call(method, "/anything")
    assert sum(sent) == clients.LARGEST_ANSWER + 2**20


async def test_an_answer_that_never_ends_has_a_deadline(client, wire, monkeypatch):
    async def dripping():
        yield b"{"
        await asyncio.Event().wait()

    monkeypatch.setattr(clients, "ANSWER_WITHIN", 0.01)
    wire.route().mock(httpx.Response(200, content=dripping()))
    with pytest.raises(Away, match="stopped answering"):
        await client.call("GET", "/anything")


async def test_the_gateways_clock_is_read_from_its_answers(client, wire):
    for date, lead in [(formatdate(time.time() + 3600), 3600), ("never", 3600)]:
        wire.get("/health").respond(json={}, headers={"Date": date})
        await client.call("GET", "/health")
        assert client.clock_lead == pytest.approx(lead, abs=60)


async def test_an_answer_names_its_ask_where_it_can(client, wire):
    route = wire.post("/v1/runs/r/approval").respond(json={})
    assert await runs.answer(client, "r", "once", "ask-1")
    assert await runs.answer(client, "r", "deny", None, every=True)
    assert [json.loads(call.request.content) for call in route.calls] == [
        {"choice": "once", "request_id": "ask-1"},
        {"choice": "deny", "all": True},
    ]


@pytest.mark.parametrize("status", [404, 409])
async def test_a_run_that_is_over_takes_no_answer_steer_or_stop(client, wire, status):
    wire.route().respond(status)
    assert not await runs.answer(client, "r", "once", None)
    assert not await runs.steer(client, "r", "Left.")
    await runs.stop(client, "r")


async def test_a_runs_id_stays_one_part_of_the_path(client, wire):
    route = wire.route().respond(json={})
    await runs.stop(client, "../a?b")
    assert route.calls.last.request.url.raw_path == b"/v1/runs/%2E%2E%2Fa%3Fb/stop"


def test_abilities_come_from_the_gateways_own_list(shared):
    features = json.loads((shared / "hermes-0.22/capabilities.json").read_bytes())["features"]
    assert runs.Abilities.of(features) == runs.Abilities(True, True, True)
    assert runs.Abilities.of({"run_submission": True}) == runs.Abilities(False, False, False)
    forgetful = {"runs_idempotency": {"supported": True, "durable": False}}
    assert runs.Abilities.of(forgetful) == runs.Abilities(True, False, False)
