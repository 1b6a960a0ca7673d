"""Following a run: the streams recorded from 0.22, and each way that a stream can be lost."""

import asyncio
import json
import time
from itertools import chain, repeat

import httpx
import pytest

from chips_hermes.hermes import events, follow, stream

RUN, EVENTS, MESSAGES = "/v1/runs/r", "/v1/runs/r/events", "/api/sessions/s/messages"
ASKED = {"role": "user", "content": "[ref 1.0] Tidy up."}
ANSWERED = {"role": "assistant", "content": "Tidied.", "finish_reason": "stop"}
DONE = {"status": "completed", "output": "Polled."}
WAITING = {"status": "waiting_for_approval", "last_event": "approval.request", "updated_at": 5.0}


def sse(content):
    return httpx.Response(200, headers={"Content-Type": "text/event-stream"}, content=content)


def frames(*fields):
    return "".join(f"data: {json.dumps(each)}\n\n" for each in fields)


def in_turn(*bodies):
    """Each once, and then the last for good."""
    return (httpx.Response(200, json=body) for body in chain(bodies, repeat(bodies[-1])))


def calling(*calls):
    made = [
        {"id": f"call_{number}", "function": {"name": name, "arguments": json.dumps(arguments)}}
        for number, (name, arguments) in enumerate(calls)
    ]
    return {"role": "assistant", "tool_calls": made}


def gateway(active, pid=1):
    return {"pid": pid, "readiness": {"checks": {"background_queues": {"active_api_runs": active}}}}


def kinds(heard):
    return [type(each).__name__ for each in heard]


@pytest.fixture
def recording(shared):
    return lambda name: (shared / "hermes-0.22" / name).read_text()


@pytest.fixture
def heard():
    return []


@pytest.fixture
def follower(client, heard):
    return follow.Follower(client, "s", "ref 1.0", heard.append, heard.append, 60, lambda: None)


@pytest.mark.parametrize(
    ("name", "status", "words", "steps"),
    [
        ("tool", "completed", "It printed hello.", "ToolStarted ToolCompleted"),
        ("approved", "completed", "Removed.", "ToolStarted Asked Responded ToolCompleted"),
        ("denied", "completed", "Left alone.", "ToolStarted Asked Responded ToolCompleted"),
        ("steered", "completed", "Noted.", "ToolStarted ToolCompleted"),
        ("subagent", "completed", "Delegated.", "ToolStarted SubagentStarted ToolCompleted"),
        ("stopped", "cancelled", "", "ToolStarted ToolCompleted"),
        ("failed", "failed", "HTTP 401: scripted failure", ""),
    ],
)
async def test_a_recorded_stream_gives_its_steps_and_its_ending(
    follower, wire, heard, recording, name, status, words, steps
):
    wire.get(EVENTS).mock(sse(recording(f"{name}.sse")))
    ended = await follower.follow("r", fresh=True)
    assert (ended.status, ended.output or ended.error) == (status, words)
    assert [kind for kind in kinds(heard) if kind != "Words"] == steps.split()


async def test_a_stream_cut_at_any_point_is_resumed_and_nothing_is_heard_twice(
    client, wire, recording
):
    whole = recording("approved.sse")
    wire.get(RUN).respond(json={"status": "running"})
    for cut in range(0, whole.index('"run.completed"'), 61):
        heard = []
        follower = follow.Follower(client, "s", "", heard.append, heard.append, 60, lambda: None)
        route = wire.get(EVENTS).mock(side_effect=[sse(whole[:cut]), sse(whole)])
        ended = await follower.follow("r", fresh=True)
        assert ([each.seq for each in heard], ended.output) == ([1, 2, 3, 4, 5, 6, 8], "Removed.")
        last = whole[:cut].count("}\n\n") - 1
        resumed_at = route.calls.last.request.headers.get("Last-Event-ID")
        assert resumed_at == (str(last) if last >= 0 else None)


async def test_a_swept_stream_is_polled_and_its_ask_is_raised_once(
    follower, wire, heard, recording
):
    waiting, done = (json.loads(recording(f"run-{name}.json")) for name in ("waiting", "completed"))
    wire.get(EVENTS).respond(404)
    wire.get(RUN).mock(side_effect=in_turn(waiting, waiting, done))
    ended = await follower.follow("r", fresh=False)
    assert kinds(heard) == ["StreamLost", "Asked"]
    ask = heard[1]
    assert (ask.command, ask.request_id) == ("rm -rf ./build", waiting["approval"]["request_id"])
    assert (ended.output, ended.usage.input_tokens) == ("It printed hello.", 2400)


@pytest.mark.parametrize(
    ("calls", "command"),
    [
        ([("terminal", {"command": "rm -rf a"}), ("terminal", {"command": "b"})], "rm -rf a"),
        ([("mcp_bank_pay", {"sum": 1})], 'mcp_bank_pay {"sum": 1}'),
        ([("mcp_bank_pay", {}), ("mcp_mail_send", {})], ""),
        ([("delegate_task", {"goal": "Tidy."})], ""),
        ([], ""),
    ],
)
async def test_an_ask_with_no_details_is_read_from_the_session_and_never_guessed(
    follower, wire, heard, calls, command
):
    wire.get(EVENTS).respond(404)
    wire.get(RUN).mock(side_effect=in_turn(WAITING, WAITING, WAITING, DONE))
    wire.get(MESSAGES).respond(json={"data": [ASKED, calling(*calls)]})
    await follower.follow("r", fresh=False)
    assert [(each.command, each.deadline) for each in heard[1:]] == [(command, 65)]


async def test_a_second_reader_of_an_unnumbered_stream_trusts_none_of_it(follower, wire, heard):
    wire.get(EVENTS).mock(sse(frames({"event": "tool.completed"})))
    wire.get(RUN).mock(side_effect=in_turn({"status": "running"}, DONE))
    assert (await follower.follow("r", fresh=False)).output == "Polled."
    assert kinds(heard) == ["StreamLost"]


async def test_a_silent_stream_is_left_once_the_run_has_moved_on(follower, wire, monkeypatch):
    async def silent():
        yield frames({"event": "tool.started"}).encode()
        await asyncio.Event().wait()

    monkeypatch.setattr(follow, "SILENCE", 0.01)
    wire.get(EVENTS).mock(sse(silent()))
    level = {"status": "running", "last_event": "tool.started"}
    route = wire.get(RUN).mock(side_effect=in_turn(level, {"status": []}, level, DONE))
    assert (await follower.follow("r", fresh=True)).output == "Polled."
    assert route.call_count == 5


async def test_the_limit_is_on_one_event_and_not_on_the_stream(follower, wire, heard, caplog):
    async def content():
        for _ in range(3):
            yield frames({"event": "tool.started", "x": "x" * (stream.LARGEST_EVENT // 2)}).encode()
        while True:
            yield b"data: " + b"x" * 2**20 + b"\n"

    caplog.set_level("INFO")
    wire.get(EVENTS).mock(sse(content()))
    wire.get(RUN).respond(json=DONE)
    assert (await follower.follow("r", fresh=True)).output == "Polled."
    assert kinds(heard) == ["ToolStarted"] * 3
    assert "more than 16 MB" in caplog.text


async def test_the_words_since_the_last_step_stand_in_for_a_missing_output(follower, wire):
    said = [{"event": "message.delta", "delta": each} for each in ("Let me look.", "It ", "is.")]
    said.insert(1, {"event": "tool.started"})
    wire.get(EVENTS).mock(sse(frames(*said, {"event": "run.completed"})))
    assert (await follower.follow("r", fresh=True)).output == "It is."


async def test_an_asks_deadline_is_by_this_machines_clock(follower, client, wire, heard):
    client.clock_lead = -3600
    ask = {"event": "approval.request", "command": "rm", "timestamp": time.time() - 3600}
    wire.get(EVENTS).mock(sse(frames(ask, {"event": "run.cancelled"})))
    await follower.follow("r", fresh=True)
    assert heard[0].deadline == pytest.approx(time.time() + 60, abs=30)


@pytest.mark.parametrize(
    ("session", "status", "output"),
    [
        ([ASKED, ANSWERED], "completed", "Tidied."),
        ([ASKED, calling(("terminal", {}))], "lost", ""),
        ([{"role": "user", "content": "An earlier turn."}, ANSWERED], "lost", ""),
    ],
)
async def test_a_run_that_hermes_forgot_is_lost_unless_its_session_holds_its_answer(
    follower, wire, session, status, output
):
    wire.get(MESSAGES).respond(json={"data": session})
    wire.route().respond(404)
    ended = await follower.follow("r", fresh=False)
    assert (ended.status, ended.output) == (status, output)


@pytest.mark.parametrize("outcome", [httpx.ConnectError("down"), httpx.Response(200, json={})])
async def test_a_hermes_that_says_nothing_of_use_is_reported_once_and_then_given_up(
    follower, wire, heard, outcome
):
    follower.patience = 0.1
    wire.route().mock(side_effect=repeat(outcome))
    assert (await follower.follow("r", fresh=True)).status == "unknown"
    assert [isinstance(each, Exception) for each in heard] == [True]


@pytest.mark.parametrize(
    ("health", "last", "status"),
    [
        (gateway(1), [ASKED, ANSWERED], "completed"),
        (gateway(0), [ASKED], "unknown"),
        (gateway(1, pid=2), [ASKED], "lost"),
    ],
)
async def test_a_run_with_no_id_is_traced_in_its_session(follower, wire, health, last, status):
    wire.get("/health/detailed").mock(side_effect=in_turn(gateway(1), gateway(1), health))
    wire.get(MESSAGES).mock(side_effect=in_turn({"data": []}, {"data": [ASKED]}, {"data": last}))
    assert (await follower.trace(lambda: None)).status == status


async def test_tracing_ends_whenever_the_runs_id_turns_up(follower, wire):
    wire.get("/health/detailed").respond(json=gateway(1))
    session = wire.get(MESSAGES).respond(json={"data": [ASKED]})
    assert await follower.trace(lambda: "r" if session.call_count == 2 else None) == "r"


def test_a_field_that_makes_no_sense_takes_its_default():
    fields = {"event": "tool.completed", "tool": 7, "duration": -1e308, "timestamp": float("nan")}
    assert events.read(fields) == events.ToolCompleted()
