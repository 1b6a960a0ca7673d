"""Starting and stopping: readiness, ports, limits, and all that a command starts."""

import asyncio
import shlex
import socket
import sys

import pytest

from chips_hermes.base import redact
from chips_hermes.features.processes import keeper, starter
from chips_hermes.sandbox.waiting import until
from tests.processes.helping import after, free_port, pid_in, runs, server

DETACH = f"{shlex.quote(sys.executable)} -c " + shlex.quote(
    "import os, sys; os.fork() and os._exit(0); os.setsid(); os.execvp(sys.argv[1], sys.argv[1:])"
)


async def test_a_server_is_started_listed_and_stopped(agent):
    port = free_port()
    started = await agent.start(server(port), "web", port=port)
    assert (started["ok"], started["status"], started["reclaimed"]) == (True, "running", ())
    socket.create_connection(("127.0.0.1", port)).close()
    (row,) = (await agent.call("list"))["processes"]
    assert (row["pid"], row["port"], row["cwd"]) == (started["pid"], port, str(agent.folder))
    stopped = await agent.call("stop", id="web")
    assert (stopped["status"], stopped["port_free"]) == ("stopped", True)
    assert not runs(started["pid"])
    assert await agent.call("stop", id="web") == stopped


async def test_a_server_on_ipv6_loopback_alone_is_ready(agent):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no ::1")
    port = free_port()
    assert (await agent.start(server(port, "::1"), port=port))["ok"]


@pytest.mark.parametrize("declared", [True, False])
async def test_the_agents_own_holder_of_a_port_is_stopped_first(agent, declared):
    port = free_port()
    first = await agent.start(server(port), "old", port=port if declared else None)
    assert (await agent.call("wait_ready", port=port))["ok"]
    second = await agent.start(server(port), "new", port=port)
    assert (second["ok"], second["reclaimed"], runs(first["pid"])) == (True, ("old",), False)
    assert await agent.statuses() == {"old": "stopped", "new": "running"}


async def test_a_strangers_port_is_named_and_nothing_is_stopped_or_started(agent):
    with socket.create_server(("127.0.0.1", 0)) as stranger:
        port = stranger.getsockname()[1]
        refused = await agent.start("touch ran", port=port)
    assert (refused["ok"], refused["error"]) == (False, "port-in-use")
    assert "(pid " in refused["holder"]
    assert await agent.statuses() == {}


async def test_another_agents_process_is_named_and_out_of_reach(agent, other):
    port = free_port()
    theirs = await other.start(server(port), "web", port=port)
    refused = await agent.start(server(port), port=port)
    assert (refused["error"], refused["holder"][-4:]) == ("port-in-use", "/web")
    assert "There is no process" in (await agent.call("stop", id="web"))["error"]
    assert runs(theirs["pid"])


async def test_of_two_agents_that_want_a_port_at_once_one_gets_it(agent, other):
    port = free_port()
    both = await asyncio.gather(*(each.start(server(port), port=port) for each in (agent, other)))
    assert [each.get("error") for each in both] == [None, "port-in-use"]


async def test_one_that_is_not_ready_in_time_is_left_running(agent):
    port = free_port()
    late = await agent.start(after("go", server(port)), port=port, timeout=0.05)
    assert (late["ok"], late["error"], late["status"]) == (False, "port-timeout", "starting")
    (agent.folder / "go").touch()
    assert (await agent.call("wait_ready", port=port))["ok"]
    assert await agent.statuses() == {"job": "running"}


async def test_a_url_is_ready_once_it_answers_without_a_fault(agent):
    port = free_port()
    (agent.folder / "unwell").touch()
    await agent.start(server(port), ready_url=f"http://localhost:{port}/health", timeout=0)
    await agent.call("wait_ready", port=port)
    assert (await agent.call("wait_ready", id="job", timeout=0))["error"] == "port-timeout"
    (agent.folder / "unwell").unlink()
    assert (await agent.call("wait_ready", id="job"))["ok"]


async def test_a_phrase_is_found_through_colours_and_in_pieces(agent):
    command = r"printf '\033[32mRea'; " + after("go", r"printf 'dy\033[0m (now)'; sleep 600")
    assert not (await agent.start(command, ready_log="ready (now)", timeout=0.1))["ok"]
    (agent.folder / "go").touch()
    assert (await agent.call("wait_ready", id="job"))["ok"]


async def test_one_that_exits_first_gives_its_last_lines_and_the_room_nothing_more(agent, room):
    failed = await agent.start("echo no module; exit 3", port=free_port(), timeout=300)
    assert (failed["ok"], failed["status"], failed["exit_code"]) == (False, "crashed", 3)
    assert failed["output"] == "no module"
    await room.turn("[[say Next.]]")
    assert [reply.text for reply in room.replies[1:]] == ["Next."]


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ({"id": "../up"}, "id: must be a plain name"),
        ({"id": "a\n"}, "id: must be a plain name"),
        ({"cwd": "missing"}, "There is no folder"),
        ({"cwd": "x" * 999}, "There is no folder"),
        *(({"port": port}, "port: must be a whole") for port in (0, 65536, -1, "http", True, 1.5)),
        ({"ready_url": "http://example.invalid/"}, "ready_url: must be on this machine"),
        ({"ready_url": "http://localhost@example.invalid/"}, "ready_url: must be on this machine"),
        ({"ready_url": "file:///etc/passwd"}, "ready_url: must be on this machine"),
        ({"command": " "}, "command: is empty"),
        ({"command": "a\0b"}, "command: cannot hold a NUL"),
        ({"timeout": 301}, "timeout: "),
    ],
)
async def test_bad_arguments_are_named_and_start_nothing(agent, arguments, said):
    refused = await agent.call("start", **{"command": "sleep 600"} | arguments)
    assert not refused["ok"]
    assert refused["error"].startswith(said)
    assert agent.registry.folders() == []


async def test_an_id_is_made_up_and_a_running_one_is_not_taken(agent):
    made = [await agent.call("start", command="A=1 sleep 600", timeout=0) for _ in range(2)]
    assert [each["id"] for each in made] == ["sleep", "sleep-2"]
    assert "already running" in (await agent.start("sleep 600", "sleep"))["error"]
    await agent.call("stop", id="sleep")
    await agent.start("sleep 600", "sleep", timeout=0)
    assert len(agent.registry.folders()) == 2


async def test_an_agent_may_have_only_so_many_running(agent, monkeypatch):
    monkeypatch.setattr(starter, "MOST_RUNNING", 2)
    tries = await asyncio.gather(*(agent.start("sleep 600", f"p{n}", timeout=0) for n in range(3)))
    assert [each["ok"] for each in tries] == [True, True, False]
    assert "may have 2 processes" in tries[2]["error"]


async def test_a_call_that_comes_again_after_a_restart_starts_nothing_more(agent, bridge):
    first = await agent.start("echo $$ >> pids; sleep 600", call="same")
    await bridge.restart()
    assert await agent.start("echo $$ >> pids; sleep 600", call="same") == first
    assert await pid_in(agent.folder / "pids") == first["pid"]


@pytest.mark.parametrize("steps", [1, 3, 10])
async def test_a_cancelled_start_leaves_a_tracked_process_or_none(agent, room, steps):
    starting = asyncio.create_task(agent.start(after("go", "exit 4"), ready_log="never"))
    for _ in range(steps):
        await asyncio.sleep(0)
    starting.cancel()
    await asyncio.wait([starting])
    assert await agent.statuses() == {"job": "starting"}
    (agent.folder / "go").touch()
    assert "exit code 4" in (await room.next_reply()).text


@pytest.mark.slow
async def test_one_that_ignores_sigterm_is_killed(agent):
    started = await agent.start("trap '' TERM; echo up; sleep 600", ready_log="up")
    assert (await agent.call("stop", id="job"))["status"] == "stopped"
    assert (runs(started["pid"]), agent.process().ending.code) == (False, 137)


@pytest.mark.parametrize("hidden", ["", "env -i"])
async def test_a_stop_takes_a_child_that_has_left_the_group(agent, hidden):
    if hidden and sys.platform != "linux":
        pytest.skip("only Linux keeps track of an orphan that has dropped its variables")
    await agent.start(f"{DETACH} {hidden} /bin/sh -c 'echo $$ > pid; exec sleep 600'; sleep 600")
    stray = await pid_in(agent.folder / "pid")
    await agent.call("stop", id="job")
    assert not runs(stray)


async def test_a_server_that_was_put_in_the_background_is_still_tracked(agent):
    port = free_port()
    assert (await agent.start(f"{server(port)} &", port=port))["status"] == "running"
    assert (await agent.call("stop", id="job"))["port_free"]


async def test_a_crash_takes_what_the_command_left(agent):
    await agent.start("sleep 600 & echo $! > pid; " + after("go", "exit 1"))
    left = await pid_in(agent.folder / "pid")
    (agent.folder / "go").touch()
    await agent.told()
    assert not runs(left)


async def test_logs_rotate_and_three_are_kept(agent):
    await agent.start(
        "yes 0123456789 | head -c 22000000; echo; echo END; sleep 600", ready_log="END"
    )
    sizes = {path.name: path.stat().st_size for path in agent.process().folder.glob("log*")}
    assert set(sizes) == set(keeper.LOGS)
    assert keeper.LOG_SIZE - 70_000 < sizes["log.2"] <= max(sizes.values()) <= keeper.LOG_SIZE
    assert (await agent.call("logs", id="job", lines=1))["output"] == "END"


async def test_no_key_reaches_the_process_the_disk_or_what_is_shown(agent, hermes22):
    key, own = hermes22.keys["default"], "Zq8xw2Lp9Rt4Vb7Nm1Kd"
    agent.environment |= {"COPY": f"x{key}", "CHIPS_ANY": "1", "MY_OWN_TOKEN": own}
    (agent.folder / "key").write_text(key)
    pieces = "head -c 9 key; sleep 0.1; tail -c +10 key; echo"
    others = "printf 'gh%s_%s\\n' p A1b2C3d4E5f6G7h8I9j0; echo postgres://me:hunter$((1+1))@db"
    await agent.start(f"env; {pieces}; {others}; echo END; sleep 600", ready_log="END")
    output = (await agent.call("logs", id="job"))["output"]
    assert output.endswith("[key]\n[key]\npostgres://me:[key]@db\nEND")
    assert ("MY_OWN_TOKEN=[key]" in output, "COPY" in output, "CHIPS_" in output) == (1, 0, 0)
    stored = b"".join(path.read_bytes() for path in agent.process().folder.iterdir()).decode()
    stored += " ".join(agent.process().keeper().cmdline())
    assert not [secret for secret in (own, *redact.known()) if secret in stored]
    assert "holds a key" in (await agent.start(f"echo {key}", "other"))["error"]


async def test_a_backend_that_is_not_local_is_refused(agent, hermes22):
    with (hermes22.home / "config.yaml").open("a") as config:
        config.write("\nterminal:\n  backend: docker\n")
    connection = agent.bridge.parts.workplaces.connection_in(agent.conversation)
    await until(lambda: connection.terminal_backend == "docker", "the backend to change")
    for refused in (await agent.start("touch ran"), await agent.call("ping")):
        assert "terminal backend is docker" in refused["error"]
    assert agent.registry.folders() == []


async def test_a_servers_input_stays_open_and_a_commands_is_empty(agent):
    await agent.start("[ -p /dev/stdin ] && echo open; cat", "web", ready_log="open")

    await agent.start("cat")
    await agent.told()
    assert await agent.statuses() == {"web": "running", "job": "stopped"}
