"""The stand-in Hermes 0.22, held to recordings of the real one and to what it is known to do."""

import asyncio
import json
import sys

import httpx
import pytest

from chips_hermes.base.net import http_client
from chips_hermes.sandbox.script import tool
from chips_hermes.sandbox.waiting import until

LOOK = "[[say Let me look.]] "
REMOVE = "[[run rm -rf ./build]]"
VARYING = {"run_id", "timestamp", "duration", "request_id", "created_at", "updated_at"}
VARYING |= {"subagent_id", "child_session_id", "delegation_id", "started_at", "title"}


@pytest.fixture
async def api(hermes22):
    async with http_client(hermes22.url, hermes22.key) as client:
        yield client


async def begin(api, words, session="room", key=None, **more):
    body = {"input": words, "session_id": session, **more}
    started = await api.post("/v1/runs", json=body, headers={"Idempotency-Key": key} if key else {})
    assert started.status_code == 202
    return f"/v1/runs/{started.json()['run_id']}"


async def follow(api, run, after=None):
    headers = {} if after is None else {"Last-Event-ID": str(after)}
    async with api.stream("GET", f"{run}/events", headers=headers) as stream:
        stream.raise_for_status()
        async for line in stream.aiter_lines():
            if line.startswith("data: "):
                yield json.loads(line[6:])


async def finish(api, run, after=None, on=None, then=None):
    """All of a run's events. At the event `on`, POST `then`, a route and a body."""
    events = []
    async for event in follow(api, run, after):
        events.append(event)
        if event["event"] == on:
            (await api.post(f"{run}/{then[0]}", json=then[1])).raise_for_status()
    return events


async def play(api, words, session="room", **more):
    return await finish(api, await begin(api, words, session, **more))


async def reach(api, run, state):
    while (status := (await api.get(run)).json())["status"] != state:
        await asyncio.sleep(0.01)
    return status


def steady(value):
    """Less what differs from run to run, and the advice that Hermes adds for the model."""
    if isinstance(value, dict):
        return {k: None if k in VARYING else steady(v) for k, v in value.items()}
    if isinstance(value, str):
        return value.split(" Do NOT retry")[0].split('", "status": "blocked')[0].split("deleg_")[0]
    return [steady(each) for each in value] if isinstance(value, list) else value


def recorded(shared, name):
    text = (shared / "hermes-0.22" / name).read_text()
    if name.endswith(".json"):
        return json.loads(text)
    return [json.loads(line[6:]) for line in text.splitlines() if line.startswith("data: ")]


@pytest.mark.parametrize(
    ("name", "words", "on", "then"),
    [
        ("tool", LOOK + "[[run echo hello]] [[say It printed hello.]]", None, None),
        (
            "approved",
            LOOK + REMOVE + "[[say Removed.]]",
            "approval.request",
            ("approval", {"choice": "once"}),
        ),
        (
            "denied",
            LOOK + REMOVE + "[[say Left alone.]]",
            "approval.request",
            ("approval", {"choice": "deny"}),
        ),
        (
            "steered",
            LOOK + "[[run sleep 1]] [[say Slept.]]",
            "tool.started",
            ("steer", {"input": "Go left."}),
        ),
        ("stopped", LOOK + "[[run sleep 9]]", "tool.started", ("stop", {})),
        ("failed", "[[fail 401]]", None, None),
    ],
)
async def test_a_stream_is_as_recorded(api, shared, name, words, on, then):
    events = await finish(api, await begin(api, words), on=on, then=then)
    assert steady(events) == steady(recorded(shared, f"{name}.sse"))


async def test_a_late_sub_agent_reports_to_the_session_as_recorded(api, shared, model):
    gate = model.hold()
    model.queue(
        "count the files",
        LOOK + tool("delegate_task", goal="count the files") + "[[say Delegated.]]",
    )
    model.queue("count the files", str(gate))
    events = await play(api, "Have someone count the files.")
    assert steady(events) == steady(recorded(shared, "subagent.sse"))
    gate.release()
    expected = recorded(shared, "messages-after-subagent.json")["data"]
    while len(rows := (await api.get("/api/sessions/room/messages")).json()["data"]) < 5:
        await asyncio.sleep(0.01)
    assert [(r["role"], r["display_kind"]) for r in rows] == [
        (r["role"], r["display_kind"]) for r in expected
    ]
    assert steady(rows[-1]["content"]) == steady(expected[-1]["content"])


async def test_a_run_its_session_and_its_messages_are_as_recorded(api, shared, model):
    words = "[[run echo hello]] [[say It printed hello.]]"
    model.queue(words, LOOK + words)
    run = await begin(api, words, "tool")
    await finish(api, run)
    for path, name in [(run, "run-completed.json"), ("/api/sessions/tool", "session.json")]:
        assert steady((await api.get(path)).json()) == steady(recorded(shared, name))
    ours, theirs = (
        (await api.get("/api/sessions/tool/messages")).json(),
        recorded(shared, "messages.json"),
    )
    for row in ours["data"] + theirs["data"]:
        row.update(id=None, tool_call_id=bool(row["tool_call_id"]))
        for call in row["tool_calls"] or ():
            call.update((name, bool(call[name])) for name in ("id", "call_id", "response_item_id"))
    assert steady(ours) == steady(theirs)


async def test_an_ask_with_no_stream_is_in_the_status_as_recorded(api, shared):
    status = await reach(api, await begin(api, REMOVE, "approved"), "waiting_for_approval")
    assert steady(status) == steady(recorded(shared, "run-waiting.json"))


async def test_it_claims_only_what_the_real_one_does(api, shared):
    ours = (await api.get("/v1/capabilities")).json()
    theirs = recorded(shared, "capabilities.json")
    assert {"runs_idempotency", "run_steer"} <= ours["features"].keys()
    assert ours.pop("features").items() <= theirs["features"].items()
    assert ours.items() <= theirs.items()


async def test_a_session_remembers_tool_calls_unless_history_is_sent(api, model):
    await play(api, "[[run echo plum]]")
    await play(api, "second")
    await play(api, "third", conversation_history=[{"role": "user", "content": "only this"}])
    assert [m["role"] for m in (await model.heard("second")).history][2] == "tool"
    assert (await model.heard("third")).history == [{"role": "user", "content": "only this"}]


async def test_a_fork_and_its_original_keep_their_own_messages(api):
    await play(api, "before")
    forks = [
        await api.post(f"/api/sessions/{s}/fork", json={"id": "copy"})
        for s in ("room", "room", "mute")
    ]
    assert [each.status_code for each in forks] == [201, 409, 404]
    await play(api, "to the original")
    await play(api, "to the copy", "copy")
    for session, last in [("room", "to the original"), ("copy", "to the copy")]:
        rows = (await api.get(f"/api/sessions/{session}/messages")).json()["data"]
        assert [row["content"] for row in rows[::2]] == ["before", last]


async def test_messages_come_by_500_and_the_latest_first(api, hermes22):
    hermes22.settings.execute = False
    await play(api, "[[and]]".join(["[[run true]]"] * 600))
    latest = (await api.get("/api/sessions/room/messages")).json()["data"]
    rest = (await api.get("/api/sessions/room/messages?offset=500")).json()["data"]
    oldest = (await api.get("/api/sessions/room/messages?limit=9999")).json()["data"]
    assert (len(latest), latest[-1]["content"], len(rest)) == (500, "Noted.", 103)
    assert oldest == (rest + latest)[:500]
    assert len(hermes22.commands) == 600


async def test_a_session_is_archived_and_deleted_but_not_during_a_run(api, model):
    gate = model.hold()
    run = await begin(api, str(gate))
    assert (await api.delete("/api/sessions/room")).status_code == 409
    gate.release()
    await finish(api, run)
    assert (await api.patch("/api/sessions/room", json={"colour": 1})).status_code == 400
    assert len((await api.get("/api/sessions")).json()["data"]) == 1
    assert (await api.patch("/api/sessions/room", json={"archived": True})).json()["session"][
        "archived"
    ]
    assert (await api.get("/api/sessions")).json()["data"] == []
    assert (await api.delete("/api/sessions/room")).json()["deleted"]
    assert (await api.get("/api/sessions/room")).status_code == 404


async def test_a_stream_resumes_1000_events_back_and_says_when_it_cannot(api):
    run = await begin(api, "[[stream 1500 1000000]]")
    await reach(api, run, "completed")
    assert [event["seq"] for event in await finish(api, run, after=1499)] == [1500, 1501]
    gap, first, *_ = await finish(api, run, after=3)
    assert (gap["event"], gap["requested_seq"]) == ("replay.truncated", 3)
    assert gap["oldest_retained_seq"] == first["seq"] == 503


async def test_an_old_stream_with_no_reader_is_swept(api, hermes22):
    hermes22.settings.stream_lifetime = 0
    run = await begin(api, "hello")
    assert (await api.get(f"{run}/events")).status_code == 404
    assert (await reach(api, run, "completed"))["output"] == "Noted."


async def test_an_answer_goes_only_to_the_ask_that_it_names(api, hermes22):
    run = await begin(api, REMOVE + "[[run rm -rf ./other]]")
    first = (await reach(api, run, "waiting_for_approval"))["approval"]["request_id"]
    yes = {"choice": "once", "request_id": first}
    assert (await api.post(f"{run}/approval", json=yes)).status_code == 200
    await reach(api, run, "waiting_for_approval")
    assert (await api.post(f"{run}/approval", json=yes)).status_code == 409
    assert hermes22.commands == ["rm -rf ./build"]


async def test_an_ask_that_nobody_answers_is_a_no(api, hermes22):
    assert hermes22.settings.approval_timeout == 300
    hermes22.settings.approval_timeout = 0.01
    events = await play(api, REMOVE)
    assert (events[2]["error"], "timed out" in events[2]["preview"]) == (True, True)
    assert hermes22.commands == []


async def test_smart_approval_says_in_the_preview_what_it_let_through(api, hermes22, model):
    hermes22.settings.smart_approvals, model.verdict = True, "APPROVE"
    assert "auto-approved by smart approval" in (await play(api, REMOVE))[1]["preview"]


async def test_a_key_makes_a_run_happen_once_even_across_a_crash(api, hermes22, model):
    gate = model.hold()
    words = f"[[run echo once]] {gate}"
    run, unkeyed = await begin(api, words, key="k"), await begin(api, str(gate), "other")
    await gate.reached(2)
    await hermes22.kill()
    with pytest.raises(httpx.TransportError):
        await api.get("/health")
    await hermes22.start()
    assert await begin(api, words, key="k") == run
    assert (await api.get(run)).json()["status"] == "interrupted"
    assert [(await api.get(path)).status_code for path in (unkeyed, f"{run}/events")] == [404, 404]
    other = await api.post("/v1/runs", json={"input": "else"}, headers={"Idempotency-Key": "k"})
    assert (other.status_code, hermes22.commands) == (409, ["echo once"])


async def test_a_steer_that_no_step_took_comes_back(api, model):
    gate = model.hold()
    run = await begin(api, str(gate))
    await gate.reached()
    await api.post(f"{run}/steer", json={"input": "Go left."})
    gate.release()
    assert (await finish(api, run))[-1]["pending_steer"] == "Go left."
    assert (await api.post(f"{run}/steer", json={"input": "Late."})).status_code == 409
    assert (await api.post(f"{run}/stop")).json()["status"] == "completed"


async def test_the_eleventh_run_at_once_is_refused(api, model):
    for number in range(10):
        await begin(api, "[[hold all]]", f"room-{number}")
    refused = await api.post("/v1/runs", json={"input": "one more"})
    assert (refused.status_code, refused.headers["Retry-After"]) == (429, "1")


async def test_a_shutdown_interrupts_a_run(api, hermes22):
    reading = asyncio.create_task(play(api, "[[hold for ever]]"))
    await hermes22.streaming()
    await hermes22.stop()
    assert [event["event"] for event in await reading] == ["run.interrupted"]


async def test_a_sub_agent_that_ends_in_time_reports_its_cost(api, model):
    gate = model.hold()
    run = await begin(api, tool("delegate_task", goal="[[say Seven.]]") + str(gate))
    async for event in follow(api, run):
        if event["event"] == "subagent.complete":
            gate.release()
            done = event
    assert (done["summary"], done["cost_usd"]) == ("Seven.", 0.0125)


async def test_a_model_that_it_offers_is_honoured_with_its_effort(api, model):
    name = (await api.get("/api/model/options")).json()["providers"][-1]["models"][-1]
    events = await play(api, "hello", model=name, model_options={"reasoning_effort": "high"})
    asked = await model.heard("hello")
    assert events[-1]["runtime"]["model"] == asked.model == "scripted-large"
    assert asked.body["reasoning_effort"] == "high"


async def test_a_profile_has_its_own_key_and_sessions(api, hermes22, model):
    codes = [(await api.get(f"/p/{name}/v1/models")).status_code for name in ("research", "nope")]
    assert codes == [401, 404]
    async with http_client(f"{hermes22.url}/p/research", hermes22.keys["research"]) as research:
        assert (await research.get("/v1/models")).json()["data"][0]["id"] == "research"
        await play(research, "hello")
    assert "research profile" in (await model.heard("hello")).system
    assert (await api.get("/api/sessions/room")).status_code == 404


async def test_only_health_needs_no_key(hermes22):
    async with http_client(hermes22.url) as keyless:
        assert (await keyless.get("/health")).json()["version"].startswith("0.22")
        assert (await keyless.get("/health/detailed")).status_code == 401


@pytest.mark.parametrize(("fault", "again"), [("drop_streams", 200), ("sweep_streams", 404)])
async def test_a_stream_is_cut_on_demand(api, hermes22, model, fault, again):
    gate = model.hold()
    run = await begin(api, str(gate))
    reading = asyncio.create_task(finish(api, run))
    await hermes22.streaming()
    await getattr(hermes22, fault)()
    with pytest.raises(httpx.TransportError):
        await reading
    gate.release()
    assert (await api.get(f"{run}/events")).status_code == again


async def test_every_stream_is_cut_after_so_many_events(api, hermes22):
    hermes22.faults.drop_after, seen = 2, []
    with pytest.raises(httpx.TransportError):
        async for event in follow(api, await begin(api, "hello")):
            seen.append(event["seq"])
    assert seen == [0, 1]


async def test_a_stalled_stream_keeps_the_ending_to_itself(api, hermes22, model):
    gate = model.hold()
    run = await begin(api, str(gate))
    reading = asyncio.create_task(finish(api, run))
    await hermes22.streaming()
    await hermes22.stall_streams()
    gate.release()
    assert (await finish(api, run))[-1]["event"] == "run.completed"
    assert not reading.done()
    reading.cancel()


async def test_nonsense_is_put_on_a_stream(api, hermes22, model):
    gate = model.hold()
    run = await begin(api, str(gate))
    await hermes22.inject("{not json")
    gate.release()
    assert "id: 0\ndata: {not json\n\n" in (await api.get(f"{run}/events")).text


async def test_a_run_may_start_though_its_post_is_refused_lost_or_cut(api, hermes22):
    faults, body = hermes22.faults, {"input": "[[run true]]"}
    faults.refuse("/v1/runs", 429)
    assert (await api.post("/v1/runs", json=body)).status_code == 429
    faults.cut_runs = 1
    with pytest.raises(httpx.TransportError):
        await api.post("/v1/runs", json=body)
    faults.unanswered_runs = 1
    lost = asyncio.create_task(api.post("/v1/runs", json=body))
    await until(lambda: len(hermes22.commands) == 2, "both commands")
    assert (lost.done(), len(hermes22.posted("/v1/runs"))) == (False, 3)
    lost.cancel()


async def test_as_a_process_it_takes_any_number_of_runs_and_tells_when_each_came(tmp_path):
    pipe = asyncio.subprocess.PIPE
    command = [sys.executable, "-m", "chips_hermes.sandbox.hermes22", str(tmp_path)]
    process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe)
    try:
        where = json.loads(await process.stdout.readline())
        async with http_client(where["url"], where["key"]) as api:
            for number in range(20):
                await begin(api, "[[hold all]]", f"room-{number}")
            times = [each["at"] for each in (await api.get("/stand-in/received")).json()]
        assert (len(times), times) == (20, sorted(times))
    finally:
        process.stdin.close()
        assert await process.wait() == 0
