"""The real Hermes on the scripted model. Where a test runs on both, the stand-in must agree."""

import asyncio
import json
import random
import socket
import subprocess
import sys
import uuid

import psutil
import pytest
from httpx_sse import aconnect_sse

from chips_hermes.base.net import http_client
from chips_hermes.sandbox import consent
from chips_hermes.sandbox.hermes import ScratchHermes
from chips_hermes.sandbox.loopback import HOST, free_port
from chips_hermes.sandbox.script import tool
from chips_hermes.sandbox.waiting import until


async def play(hermes, words, choice="once", profile="default"):
    prefix = "" if profile == "default" else f"/p/{profile}"
    async with http_client(hermes.url + prefix, hermes.keys[profile]) as client:
        started = await client.post(
            "/v1/runs", json={"input": words, "session_id": uuid.uuid4().hex}
        )
        run = f"/v1/runs/{started.json()['run_id']}"
        events = []
        async with aconnect_sse(client, "GET", f"{run}/events") as stream:
            async for each in stream.aiter_sse():
                if not each.data:  # A comment, once the stream has had an id.
                    continue
                events.append(json.loads(each.data))
                if events[-1]["event"] == "approval.request":
                    await client.post(f"{run}/approval", json={"choice": choice})
        return events


def named(events, name):
    return [event for event in events if event["event"] == name]


async def test_hermes_runs_the_scripted_command_and_reports_usage(any_hermes, model):
    events = await play(any_hermes, "[[say Let me look.]] [[run pwd]] [[say Two\\nlines.]]")
    assert events[-1]["output"] == "Two\nlines."
    assert events[-1]["usage"]["input_tokens"] == 2400
    assert named(events, "message.delta")[0]["delta"] == "Let me look."
    assert str(any_hermes.work) in (await model.heard("pwd", step=1)).results[0]


async def test_two_calls_are_made_in_one_step(any_hermes, model):
    await play(any_hermes, "[[think Both.]] [[run echo one]] [[and]] [[run echo two]]")
    assert [len(request.results) for request in model.find("echo one")] == [0, 2]


async def test_a_scripted_failure_fails_the_run(any_hermes):
    events = await play(any_hermes, "[[fail 401]]")
    assert events[-1]["event"] == "run.failed"
    assert "401" in events[-1]["error"]


@pytest.mark.parametrize(("choice", "said"), [("once", '"published'), ("deny", "not published")])
async def test_the_mcp_tool_asks_for_consent(consents, any_hermes, choice, said):
    events = await play(any_hermes, tool(consent.TOOL, what="the report") + "[[result]]", choice)
    [ask] = named(events, "approval.request")
    assert (ask["command"], ask["pattern_key"]) == ("Publish the report?", "mcp_elicitation")
    assert said in events[-1]["output"]


async def test_a_profile_answers_with_its_own_soul(any_hermes, model):
    await play(any_hermes, "who is this", profile="research")
    assert "You are the research profile." in (await model.heard("who is this")).system


async def test_two_consents_are_asked_at_once(consents, any_hermes):
    words = tool(consent.TOOL, what="this") + "[[and]]" + tool(consent.SECOND_TOOL, what="that")
    async with http_client(any_hermes.url, any_hermes.key) as client:
        run = (await client.post("/v1/runs", json={"input": words})).json()["run_id"]
        asked = set()
        async with aconnect_sse(client, "GET", f"/v1/runs/{run}/events") as stream:
            async for each in stream.aiter_sse():
                if '"approval.request"' in each.data:
                    asked.add(each.json()["command"])
                    for _ in asked if len(asked) == 2 else ():
                        await client.post(f"/v1/runs/{run}/approval", json={"choice": "deny"})
    assert asked == {"Publish this?", "Publish that?"}


async def test_a_queued_script_plays_through_its_steps_and_only_once(any_hermes, model):
    model.queue("Not right", "[[run echo again]] [[say Second try.]]")
    outputs = [(await play(any_hermes, "Not right?"))[-1]["output"] for _ in range(2)]
    assert outputs == ["Second try.", "Noted."]


async def test_a_hold_keeps_the_run_going_until_it_is_released(any_hermes, model):
    gate = model.hold()
    playing = asyncio.create_task(play(any_hermes, f"{gate} [[repeat 30000 w{{n}} ]]"))
    await gate.reached()
    assert not playing.done()
    gate.release()
    assert (await playing)[-1]["output"].split() == [f"w{n}" for n in range(30000)]


async def test_a_killed_hermes_comes_back_at_the_same_address(make_hermes):
    hermes = await make_hermes()
    first = hermes.pid
    await hermes.kill()
    assert not psutil.pid_exists(first)
    await hermes.start()
    assert (await play(hermes, "[[say Back.]]"))[-1]["output"] == "Back."


async def test_a_gateway_says_which_features_it_supports(any_hermes):
    assert await any_hermes.supports("run_stop")
    assert not await any_hermes.supports("time_travel")


async def test_a_scratch_home_is_not_where_hermes_would_take_it_for_a_persons_own(tmp_path, model):
    hermes = ScratchHermes(tmp_path, model)
    assert not hermes.home.is_relative_to(hermes.env["HOME"])
    await hermes.close()


def test_a_port_that_nothing_listens_on_yet_is_not_given_out_twice(monkeypatch):
    port, other = free_port(), 0  # Port 0 can always be bound.
    draws = iter([port, other])
    monkeypatch.setattr(random.SystemRandom, "randrange", lambda *_: next(draws))
    assert free_port() == other
    socket.create_server((HOST, port)).close()


PARENT = """
import os, pathlib, sys
from chips_hermes.sandbox.child import Child
command = [sys.executable, "-c", "import subprocess as s; s.run(['sleep', '99'], process_group=0)"]
child = Child(command, os.environ, pathlib.Path(), pathlib.Path("log"))
print(child.pid, flush=True)
input()
"""


async def test_a_child_and_its_own_children_end_when_the_parent_is_killed(tmp_path):
    with subprocess.Popen(
        [sys.executable, "-c", PARENT],
        cwd=tmp_path,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
    ) as parent:
        child = psutil.Process(int(parent.stdout.readline()))
        family = [child, *await until(child.children, "the grandchild")]
        parent.kill()
    await until(lambda: not any(map(is_alive, family)), "the family to end", 20)


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
