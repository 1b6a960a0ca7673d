"""Upgrading from the first release, which is taken from the repository and really run."""

import shutil
import signal
import sqlite3
import subprocess
import sys
import time
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from chips_hermes.base.net import http_client
from chips_hermes.hermes import plugin
from chips_hermes.sandbox.bridge import installed_command
from chips_hermes.sandbox.script import say, tool
from chips_hermes.sandbox.waiting import until
from e2e.checkout import CHECKOUT
from e2e.traces import shown, word
from tests.service.supervisors import Launchd, make_supervisor

__all__ = ["make_supervisor"]
pytestmark = pytest.mark.slow

RELEASE = "37202af"
SERVICE_FILES = ("chips_hermes", "launchd", "systemd")
BEAT = "This is your heartbeat"
SLOW = 180


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    """The folder that holds the release's source."""
    git = ["git", "-C", CHECKOUT]
    look = [*git, "cat-file", "-e", f"{RELEASE}^{{commit}}"]
    if not shutil.which("git") or subprocess.run(look, capture_output=True).returncode:
        pytest.skip(f"needs git and commit {RELEASE}, which a shallow clone lacks")
    folder = tmp_path_factory.mktemp("release")
    archive = subprocess.check_output([*git, "archive", RELEASE, *SERVICE_FILES])
    subprocess.run(["tar", "-xf", "-", "-C", folder], input=archive, check=True)
    return folder


def command_from(source):
    first = f"import sys; sys.path.insert(0, {str(source)!r})"
    return [sys.executable, "-P", "-c", f"{first}; from chips_hermes.cli import main; main()"]


def stored(bridge, query, *values):
    """Run a statement on the bridge's state, and give its first value."""
    with closing(sqlite3.connect(bridge.paths.database)) as state, state:
        return next((row[0] for row in state.execute(query, values).fetchall()), None)


def said(room):
    return [run.reply for run in room.runs]


def unasked(room):
    return [reply.text for reply in room.replies if "run_id" not in reply.event]


def call(offered, tool_name, /, **arguments):
    """Give the marker for a call. 0.22 has these tools behind `tool_call`, and renames one."""
    if tool_name in offered:
        return tool(tool_name, **arguments)
    name = {"cronjob": "cronjob_manage"}.get(tool_name, tool_name)
    return tool("tool_call", calls=[{"name": name, "arguments": arguments}])


async def run_outside_chips(hermes, script):
    async with http_client(hermes.url, hermes.key) as http:
        started = await http.post("/v1/runs", json={"input": script, "session_id": word("outside")})
        events = await http.get(f"/v1/runs/{started.json()['run_id']}/events", timeout=SLOW)
    assert "run.completed" in events.text


async def warm_up(hermes):
    """Give Hermes its first run. 0.22 at times fails that one, and the release does not retry."""
    async with http_client(hermes.url, hermes.key) as client:
        run = (await client.post("/v1/runs", json={"input": "Warm up."})).json()["run_id"]
        await client.get(f"/v1/runs/{run}/events", timeout=SLOW)


async def test_all_that_the_release_left_going_carries_on_once_with_its_plugin_still_loaded(
    chips, make_hermes, start_bridge, model, release, tmp_path
):
    hermes = await make_hermes(start=False)
    hermes.install_plugin()
    shutil.rmtree(plugin.folder(hermes.home))
    shutil.copytree(release / "chips_hermes" / "plugin", plugin.folder(hermes.home))
    await hermes.start()
    await warm_up(hermes)
    bridge = await start_bridge(hermes, command=command_from(release))
    chips.set_autonomy(2)
    busy, asking, unsent, plans = [
        await chips.room_with_agent(title) for title in ("Busy", "Asking", "Unsent", "Plans")
    ]
    marks = tmp_path / "marks"

    def mark(name):
        return f"echo {name} >> {marks}"

    # A reminder, a fork and a heartbeat.
    await plans.turn("before-the-fork")
    offered = (await model.heard("before-the-fork")).tools
    in_an_hour = (datetime.now(UTC) + timedelta(hours=1)).isoformat()
    tea = {"name": "tea", "prompt": say("Tea is ready."), "schedule": in_an_hour}
    await plans.turn(call(offered, "cronjob", action="create", **tea))
    await until(
        lambda: stored(bridge, """SELECT 1 FROM facts WHERE value LIKE '%"schedule": "once%'"""),
        "the release to watch the reminder",
    )
    copy = chips.open_room("Copy")
    await copy.ask_for_fork(plans.agent).joined()
    await chips.main.heartbeat.sent()
    assert await chips.main.heartbeat.change(True, 60).answered() == "saved"

    # A turn that is going, with two behind it.
    going = model.hold()
    busy.say(f"[[run {mark('one')}]] {going} [[run {mark('one-more')}]] [[say One.]]")
    await going.reached()
    busy.say(f"[[run {mark('two')}]] [[say Two.]]")
    busy.say(f"[[run {mark('three')}]] [[say Three.]]")
    await until(lambda: stored(bridge, "SELECT count(*) FROM queue") == 3, "the queue")

    # An open card.
    asking.say(f"[[run rm -rf {tmp_path}/scratch; {mark('approved')}]] [[say Removed.]]")
    asked = await asking.next_run()
    card = await asked.next_card()

    # A whole answer that Chips has not had.
    last = model.hold()
    unsent.say(f"{last} [[say Sent late.]]")
    late = await unsent.next_run()
    await last.reached()
    await chips.go_away()
    last.release()
    await until(
        lambda: stored(bridge, "SELECT 1 FROM outbox WHERE key = ?", f"{late.id}:end"), "its ending"
    )

    await bridge.kill()
    assert stored(bridge, "PRAGMA user_version") == 1
    assert card.pending and not late.messages and marks.read_text().split() == ["one"]
    an_hour_passes = "UPDATE facts SET value = json_set(value, ?, ?) WHERE name = ?"
    stored(bridge, an_hour_passes, f"$.{chips.main.id}.due", time.time(), "setting:heartbeats")
    model.queue(BEAT, "[[say Beat.]]")
    await run_outside_chips(hermes, call(offered, "cronjob", action="run", job_id="tea"))
    await chips.come_back()
    bridge.command = installed_command()
    await bridge.start()
    assert stored(bridge, "PRAGMA user_version") == 2

    assert (await late.ended()).reply == "Sent late."
    assert (await chips.home.next_reply()).text == "Beat."
    going.release()
    await busy.until(lambda: sum(bool(run.ended_at) for run in busy.runs) == 3)
    card.approve()
    await asked.ended()
    assert "before-the-fork" in (await shown(model, copy)).text
    await plans.until(lambda: unasked(plans))

    # Only the plugin asks a question, or starts a command in the agent's folder.
    question = call(offered, "chips_ask", question="Which one?", options=["Tea", "Coffee"])
    plans.say(f"{question} [[run pwd]] [[result]]")
    await plans.until(lambda: len(plans.runs) == 3)
    (await plans.runs[2].next_question()).answer("Tea")
    assert str(bridge.folder("Plans")) in (await plans.runs[2].ended()).reply

    # Another start finds nothing left to do again.
    await bridge.restart()
    for room in (busy, asking, unsent, chips.home):
        await room.turn("[[say Next.]]")
    assert said(busy) == ["One.", "Two.", "Three.", "Next."]
    assert said(asking) == ["Removed.", "Next."]
    assert (asked.cards, card.outcome) == ([card], "executed")
    assert said(unsent) == ["Sent late.", "Next."]
    assert said(chips.home) == ["Beat.", "Next."] and len(model.find(BEAT)) == 1
    assert (unasked(plans), unasked(copy)) == (["@You Tea is ready."], [])
    assert [agent.forked_from for agent in chips.agents].count(plans.agent) == 1
    assert marks.read_text().split() == ["one", "one-more", "two", "three", "approved"]
    assert stored(bridge, "SELECT count(error) FROM tasks") == 0


async def test_the_release_is_put_back_after_an_upgrade_that_migrated_and_answers_nothing_twice(
    chips, hermes, make_bridge, make_supervisor, model, release, tmp_path
):
    for name in SERVICE_FILES:
        shutil.copytree(CHECKOUT / name, tmp_path / name)
    with (tmp_path / "chips_hermes" / "bridge" / "control" / "report.py").open("a") as report:
        report.write("Report.connected = lambda self: None\n")  # So it never counts as started.
    await warm_up(hermes)
    bridge = make_bridge(hermes, command=command_from(release))
    supervisor = make_supervisor(Launchd, bridge.home)
    bridge.env["PATH"] = supervisor.path
    kept = await bridge.run("keep", chips.link(), timeout=SLOW)
    assert kept.code == 0, kept.output
    room, service = chips.home, supervisor.file.read_text()
    await room.next_reply()

    going, words = model.hold(), [word(each) for each in ("going", "queued", "meanwhile")]
    room.say(f"{words[0]} {going} [[say One.]]")
    await going.reached()
    room.say(f"{words[1]} [[say Two.]]")
    await until(lambda: stored(bridge, "SELECT count(*) FROM queue") == 2, "the queue")

    bridge.command = command_from(tmp_path)
    upgrade = bridge.spawn("keep")
    await until(lambda: stored(bridge, "PRAGMA user_version") == 2, "the migration", SLOW)
    await chips.connected()
    going.release()
    room.say(f"{words[2]} [[say Three.]]")
    await until(
        lambda: stored(bridge, "SELECT 1 FROM inbox WHERE instr(body, ?)", words[2]),
        "the new copy to hear a message, and leave it",
    )
    assert said(room) == [""]
    supervisor.signal(signal.SIGKILL)

    assert await upgrade.wait(SLOW) == 1
    assert f'These carry on after it:\n  {chips.main.name}: "{words[0]}' in upgrade.output
    assert "The service from before was put back." in upgrade.output
    assert supervisor.file.read_text() == service
    await room.until(lambda: sum(bool(run.ended_at) for run in room.runs) == 3)
    room.say("[[say Next.]]")
    await room.until(lambda: room.runs[-1].ended_at and room.runs[-1].reply == "Next.")
    assert said(room) == ["One.", "Two.", "Three.", "Next."]
    assert [len(model.find(f"says:\n{each}")) for each in words] == [1, 1, 1]
    assert stored(bridge, "PRAGMA user_version") == 1
