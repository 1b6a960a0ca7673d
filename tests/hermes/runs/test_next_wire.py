"""The next runs API's answers, in the shapes that upstream's source gives them."""

import json

import pytest

from chips_hermes.hermes import events, follow, runs
from chips_hermes.hermes.client import Away, NotTaken, Postponed
from tests.hermes.runs.test_follow import DONE, EVENTS, RUN, frames, in_turn, kinds, sse

ASK = {"kind": "approval", "prompt_id": "p", "execution_generation": 0, "command": "rm -r a"}
RACE = {"event": "run.failed", "error": "cannot import name 'AIAgent'"}


@pytest.fixture
def heard():
    return []


@pytest.fixture
def follower(client, heard):
    return follow.Follower(client, "s", "ref 1.0", heard.append, heard.append, 60, lambda: 30)


@pytest.mark.parametrize(
    ("code", "meaning"),
    [
        ("admission_queued", Postponed),
        ("idempotency_key_in_flight", Away),
        ("runtime_draining", NotTaken),
    ],
)
async def test_a_503_means_what_its_code_says(client, wire, code, meaning):
    wire.post("/v1/runs").respond(503, json={"error": {"message": code, "code": code}})
    with pytest.raises(Away) as raised:
        await runs.start(client, {"input": "Hello"}, "key")
    assert raised.type is meaning


async def test_an_answer_has_exactly_three_fields_and_may_come_too_late(client, wire):
    route = wire.post(f"{RUN}/approval").respond(json={"status": "already_resolved"})
    assert not await runs.answer(client, "r", "deny", "p", every=True, generation=0)
    sent = json.loads(route.calls.last.request.content)
    assert sent == {"request_id": "p", "execution_generation": 0, "choice": "deny"}


async def test_a_listed_ask_is_raised_once_and_settled_when_it_leaves_the_list(
    follower, wire, heard
):
    listed = [ASK | {"timeout_s": 9}, 7, {"kind": "sudo", "prompt_id": "q"}]
    waiting = {"status": "waiting_for_approval", "pending_controls": listed}
    running = {"status": "running", "pending_controls": []}
    wire.get(EVENTS).respond(404)
    wire.get(RUN).mock(side_effect=in_turn(waiting, waiting, running, DONE))
    await follower.follow("r", fresh=False)
    assert kinds(heard) == ["StreamLost", "Asked", "Responded"]
    _, ask, settled = heard
    assert (ask.request_id, ask.execution_generation, ask.patience) == ("p", 0, 9)
    assert settled.request_id == "p"


async def test_a_run_that_is_left_for_the_next_gateway_is_followed_there(follower, wire, heard):
    wire.get(EVENTS).mock(sse(frames({"event": "run.queued", "seq": 0})))
    states = [{"status": name, "pending_controls": []} for name in ("queued", "running")]
    wire.get(RUN).mock(side_effect=in_turn(*states, DONE))
    assert (await follower.follow("r", fresh=True)).output == "Polled."
    assert [each.waiting for each in heard if isinstance(each, events.Queued)] == [True, False]


async def test_a_rejected_run_has_failed(follower, wire):
    wire.get(EVENTS).respond(404)
    wire.get(RUN).respond(json={"status": "rejected", "pending_controls": []})
    assert (await follower.follow("r", fresh=True)).status == "failed"


@pytest.mark.parametrize(
    ("stream", "false_start"),
    [
        ([RACE], True),
        ([RACE | {"seq": 0}], True),
        ([RACE | {"seq": 4}], False),
        ([{"event": "message.delta", "delta": "I"}, RACE], False),
        ([], False),
    ],
)
async def test_only_a_whole_stream_shows_a_false_start(follower, wire, stream, false_start):
    wire.get(EVENTS).mock(sse(frames(*stream)))
    wire.get(RUN).respond(json=RACE | {"status": "failed"})
    assert (await follower.follow("r", fresh=True)).is_false_start == false_start
