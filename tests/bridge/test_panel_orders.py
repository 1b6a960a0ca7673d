"""What Overview's and Get started's routes insist on before they end a running bridge's turns."""

from contextlib import ExitStack
from unittest.mock import AsyncMock

import pytest

from chips_hermes.base import lock
from chips_hermes.bridge.control import client
from chips_hermes.errors import BridgeError
from chips_hermes.panel.jobs import Job
from chips_hermes.panel.routes import start
from chips_hermes.panel.routes.start import SetupPlan
from tests.panel.client import panel_client


@pytest.fixture
async def panel(bridge, tmp_path, monkeypatch):
    """A panel whose jobs are only noted in `.started`, since the bridge is this very process."""
    monkeypatch.setenv("PATH", str(tmp_path))
    async with panel_client(bridge.paths) as client:
        client.started = []

        def note(kind, arguments, env=None):
            client.started.append(arguments)
            return Job(kind=kind, number=0, running=True, exit_code=None, output="")

        monkeypatch.setattr(client.app.state.panel.jobs, "start", note)
        yield client


async def begin(room, model, words):
    hold = model.hold()
    room.say(f"{words} {hold}")
    await hold.reached()
    return hold


@pytest.mark.parametrize("deed", ["bridge.stop", "gateway.stop", "gateway.restart"])
async def test_a_yes_holds_only_for_the_turns_that_were_named(
    panel, chips, room, model, hermes22, deed
):
    async def stakes():
        query = {"deed": deed, "gateway": hermes22.url}
        return (await panel.get("/api/overview/stakes", params=query)).json()

    async def order(accepted):
        body = {"deed": deed, "gateway": hermes22.url, "accepted": accepted}
        return await panel.post("/api/overview/orders", json=body)

    assert (await order([])).json()["code"] == "unconfirmed"  # Even with no turn going.
    before = await stakes()
    assert before["turns"] == []

    hold = await begin(room, model, "Plan the trip")
    refused = await order(before["marks"])
    assert refused.status_code == 409 and "Plan the trip" in refused.json()["cause"]
    assert panel.started == []

    now = await stakes()
    [turn] = now["turns"]
    assert turn["agent"] == room.agent.name and turn["goal"].startswith("Plan the trip")
    assert (await order(now["marks"])).status_code == 200
    only = ["--yes", "--url", hermes22.url] if deed.startswith("gateway") else []
    assert panel.started == [[*deed.split("."), *only]]
    hold.release()
    await room.next_reply()


async def test_an_update_needs_a_yes_for_each_turn_on_this_machines_gateway(panel, room, model):
    hold = await begin(room, model, "Plan the trip")
    [turn] = (await panel.get("/api/hermes/update/ends")).json()["turns"]
    assert turn["agent"] == room.agent.name and turn["goal"].startswith("Plan the trip")
    for ending, status in (([], 409), ([turn["id"]], 200)):
        reply = await panel.post("/api/hermes/update", json={"ending": ending})
        assert reply.status_code == status
    assert panel.started == [["hermes", "update", "--yes"]]
    hold.release()
    await room.next_reply()


async def test_an_update_asks_again_once_the_bridge_cannot_say_what_it_ends(panel, monkeypatch):
    def no_answer(*_, **__):
        raise BridgeError("The bridge did not answer within 10 s.")

    monkeypatch.setattr(client, "call", no_answer)
    for unnamed, status in ((0, 409), (1, 200)):
        reply = await panel.post("/api/hermes/update", json={"ending": [], "unnamed": unnamed})
        assert reply.status_code == status


async def test_a_turn_on_another_gateway_is_not_at_stake(panel, room, model):
    hold = await begin(room, model, "Plan the trip")
    query = {"deed": "gateway.restart", "gateway": "http://127.0.0.1:1"}
    assert (await panel.get("/api/overview/stakes", params=query)).json()["turns"] == []
    hold.release()
    await room.next_reply()


async def test_a_bridge_that_was_started_by_hand_is_not_replaced(panel, bridge, chips, request):
    held = ExitStack()
    request.addfinalizer(held.close)
    held.enter_context(lock.hold(bridge.paths))  # As `start` does.
    setting = (await panel.get("/api/overview/bridge")).json()
    assert (setting["runner"], setting["key"]) == ("terminal", "held")
    body = {"deed": "bridge.restart", "accepted": ["bridge.restart"]}
    assert (await panel.post("/api/overview/orders", json=body)).json()["code"] == "terminal"
    body = {"link": chips.link(), "keep": False}
    assert (await panel.post("/api/start/join", json=body)).json()["code"] == "terminal"
    assert panel.started == []


async def test_joining_anew_needs_a_yes_for_the_turns_that_a_stopped_bridge_left(
    panel, bridge, chips, room, model
):
    await begin(room, model, "Plan the trip")
    await bridge.stop()
    body = {"link": chips.link(), "keep": False}
    assert (await panel.post("/api/start/join", json=body)).json()["code"] == "unconfirmed"
    marks = (await panel.get("/api/overview/stakes?deed=join")).json()["marks"]
    await panel.post("/api/start/join", json=body | {"accepted": marks})
    assert panel.started == [["bridge", "restart"]]


async def test_a_setup_that_restarts_the_gateway_needs_a_yes_for_its_turns(
    panel, room, model, hermes22, monkeypatch
):
    plan = SetupPlan(
        id="a", diff="+", restarts=[hermes22.url], restart_yourself=False, keyed_elsewhere=[]
    )
    # The stand-in is no process that `setup` would restart.
    monkeypatch.setattr(start, "read_json", AsyncMock(return_value=plan))
    hold = await begin(room, model, "Plan the trip")
    refused = await panel.post("/api/start/setup", json={"plan": "a"})
    assert refused.json()["code"] == "unconfirmed" and panel.started == []
    query = {"deed": "setup", "gateway": plan.restarts}
    marks = (await panel.get("/api/overview/stakes", params=query)).json()["marks"]
    await panel.post("/api/start/setup", json={"plan": "a", "accepted": marks})
    assert panel.started == [["setup", "--plan", "a"]]
    hold.release()
    await room.next_reply()
