"""Hermes's stream drops, stalls, or carries nonsense."""

import json

import pytest

from chips_hermes.base.net import http_client
from chips_hermes.hermes.stream import LARGEST_EVENT

NONSENSE = [
    "not JSON {",
    "[]",
    "[" * 100_000,
    json.dumps({"event": ["run.completed"]}),
    json.dumps({"event": "from.the_future"}),
    json.dumps({"event": "message.delta", "delta": {"a": 1}}),
    json.dumps({"event": "tool.started", "tool": 7, "preview": "\ud83d", "timestamp": "now"}),
    json.dumps({"event": "tool.completed", "duration": -1e308, "error": "perhaps"}),
    json.dumps({"event": "subagent.complete", "input_tokens": -5, "cost_usd": float("inf")}),
]


def answer(status, body):
    return b"HTTP/1.1 %d Trap\r\nContent-Length: %d\r\n\r\n%s" % (status, len(body), body)


async def resumes_streams(hermes):
    """No flag tells, but a Hermes that does numbers its events."""
    async with http_client(hermes.url, hermes.key) as http:
        run = (await http.post("/v1/runs", json={"input": "Hello."})).json()["run_id"]
        return '"seq":' in (await http.get(f"/v1/runs/{run}/events")).text


@pytest.mark.parametrize("mishap", ["cut", "stall_streams"])
async def test_an_ask_raised_with_no_stream_becomes_a_card_that_shows_its_command(
    bridge, room, relay, any_hermes, model, marks, mishap
):
    hold = model.hold()
    room.say(f"{marks.leave('a')} {hold} [[run {marks.guarded('b')}]] [[say Done.]]")
    run = await room.next_run()
    await hold.reached()
    await room.until(lambda: [step for step in run.steps if step.status == "done"])
    getattr(relay, mishap)()
    hold.release()
    card = await run.next_card()
    assert (marks.guarded("b") in card.text, marks.left) == (True, ["a"])
    card.approve()
    await run.ended()
    assert (run.reply, card.outcome, marks.left) == ("Done.", "executed", ["a", "b"])
    # A resumed stream misses no step, and polling shows none.
    assert len(run.steps) == (2 if await resumes_streams(any_hermes) else 1)


async def test_a_yes_whose_answer_is_lost_allows_no_second_command(bridge, room, relay, marks):
    room.say(f"[[run {marks.guarded('a')}]] [[run {marks.guarded('b')}]] [[say Done.]]")
    run = await room.next_run()
    trap = relay.trap("POST .*/approval ", "lose the answer")
    (await run.next_card()).approve()
    await trap.sprung()
    (await run.next_card()).deny()
    await run.ended()
    assert (run.reply, marks.left) == ("Done.", ["a"])


async def test_nonsense_from_hermes_is_logged_and_the_reply_arrives(bridge, room, relay, model):
    hold = model.hold()
    room.say(f"{hold} [[say Done.]]")
    run = await room.next_run()
    await hold.reached()
    await relay.streaming()
    relay.inject(b"".join(b"data: %s\n\n" % each.encode() for each in NONSENSE) + b"\xff\x00\n\n")
    await bridge.wait_for("Hermes sent an event that cannot be read")
    await run.step_started()

    statuses = [answer(200, b"<html>"), answer(200, b'{"status": []}'), answer(500, b"{}")]
    traps = [relay.trap(r"GET /v1/runs/\w+ ", each) for each in statuses]
    relay.inject(b"data: " + b"x" * LARGEST_EVENT)
    await bridge.wait_for("sent an event of more than 16 MB")
    await traps[-1].sprung()
    hold.release()
    await run.ended()
    assert (run.state, run.reply) == ("done", "Done.")


async def test_nonsense_for_an_answer_to_a_start_leaves_no_turn_open(
    bridge, room, relay, any_hermes, marks
):
    relay.trap("POST /v1/runs ", answer(202, b'{"run_id": 7}'))
    run = await room.turn(f"{marks.leave('a')} [[say Done.]]")
    if await any_hermes.supports("runs_idempotency"):
        assert (run.reply, marks.left) == ("Done.", ["a"])
    else:
        assert ("may have started" in run.error, marks.left) == (True, [])
