"""The control socket."""

import asyncio
import json
import sqlite3
import stat

import pytest

from chips_hermes.bridge.control import client
from chips_hermes.bridge.control.findings import Problem
from chips_hermes.bridge.control.server import Command
from chips_hermes.errors import BridgeError
from chips_hermes.sandbox.waiting import until
from chips_hermes.startup import running_bridge


class Divide(Command):
    name = "divide"
    by: int


async def divide(command, asker):
    return {"share": 12 / command.by, "asker": asker}


async def test_status_asks_the_bridge_and_does_not_open_its_state(bridge, room, model, monkeypatch):
    hold = model.hold()
    room.say(f"{hold} first")
    room.say("second")
    await hold.reached()
    await until(lambda: len(bridge.sql("SELECT 1 FROM queue")) == 2, "both to be stored")
    monkeypatch.delattr(sqlite3, "connect")
    report = await asyncio.to_thread(running_bridge.report, bridge.paths)
    assert (report["running"], report["state"], report["state_error"]) == (True, "ok", None)
    assert (report["rooms"], report["turns"], report["queued"]) == (1, 1, 1)


async def test_status_has_the_same_fields_with_no_bridge(bridge):
    running = await asyncio.to_thread(running_bridge.report, bridge.paths)
    await bridge.stop()
    stopped = running_bridge.report(bridge.paths)
    assert stopped.keys() == running.keys()
    assert (stopped["running"], stopped["rooms"]) == (False, 1)
    assert not client.path_in(bridge.paths.state).exists()


async def test_status_counts_no_lane_or_workflow_step_as_a_room(bridge, room):
    with bridge.parts.runtime.db.transaction():
        bridge.parts.sides.open("step", beside=bridge.conversation(room))
    assert (await bridge.call("status"))["rooms"] == 1


async def test_the_socket_is_the_users_alone(bridge):
    folder = client.path_in(bridge.paths.state).parent
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700
    folder.chmod(0o755)
    with pytest.raises(client.NotListening):
        await bridge.call("status")
    folder.chmod(0o700)


async def test_a_features_command_is_typed_and_is_told_who_asks(bridge):
    bridge.parts.control.add(Divide, divide)
    assert await bridge.call("divide", by=4) == {"share": 3, "asker": "cli"}
    assert (await bridge.parts.control.run("divide", {"by": 6}, "room"))["asker"] == "room"
    for arguments, said in (
        ({"by": "many"}, 'cannot take "by"'),
        ({"by": 1, "more": 2}, 'cannot take "more"'),
        ({"by": 0}, "fault of its own"),
    ):
        with pytest.raises(BridgeError, match=said):
            await bridge.call("divide", **arguments)
    with pytest.raises(BridgeError, match='no command "multiply"'):
        await bridge.call("multiply")


@pytest.mark.parametrize("line", [b"status", b"[]", b"\xff\xfe", b"[" * 100_000, b'{"command": 7}'])
async def test_a_request_that_makes_no_sense_gets_an_error_with_a_fix(bridge, line):
    reader, writer = await asyncio.open_unix_connection(client.path_in(bridge.paths.state))
    writer.write(line + b"\n")
    error = json.loads(await reader.readline())["error"]
    writer.close()
    assert error["fix"] and "fault of its own" not in error["cause"]
    assert (await bridge.call("status"))["failed"] == 0


async def test_a_socket_that_was_cleaned_away_comes_back(bridge, clock):
    path = client.path_in(bridge.paths.state)
    path.unlink()
    clock.advance(60)
    await until(path.exists, "the socket")
    assert (await bridge.call("status"))["rooms"] == 1


async def test_a_features_check_reaches_doctor_and_one_that_raises_hides_no_other(bridge):
    bridge.parts.doctor_checks.append(lambda: 1 / 0)
    bridge.parts.doctor_checks.append(lambda: [Problem("warn", "Low.", "Fill it.")])
    faulty, found = (await bridge.call("doctor"))["problems"]
    assert faulty[0] == "fail" and found == ["warn", "Low.", "Fill it."]
