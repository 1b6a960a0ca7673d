"""Reminders, repeating jobs and late sub-agents. Every job here is run by the real Hermes."""

import json
import math
import sqlite3
import time
from contextlib import closing
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from chips_hermes.base.net import http_client
from chips_hermes.sandbox.hermes import ScratchHermes
from chips_hermes.sandbox.script import say, tool
from chips_hermes.sandbox.waiting import block_on, until
from e2e.firing import CRON, TICK, fire

ZONE = ZoneInfo("Pacific/Chatham")  # Where no test machine is.


class Cron:
    """Hermes's jobs, as somebody outside Chips sees them."""

    def __init__(self, http):
        self.http = http

    async def jobs(self):
        answer = await self.http.get("/api/jobs?include_disabled=true")
        return {job["name"]: job for job in answer.json()["jobs"]}

    async def fire(self, name):
        await fire(self.http, (await self.jobs())[name]["id"])

    async def sessions(self, job):
        answer = await self.http.get("/api/sessions?source=cron&limit=200")
        return [each for each in answer.json()["data"] if job in each["id"]]


@pytest.fixture(scope="module")
def hermes(tmp_path_factory, model, hermes_bin):
    """These tests' own, since 0.19 declines every consent once it has run a job."""
    hermes = ScratchHermes(tmp_path_factory.mktemp("hermes"), model, None, ["research"])
    block_on(hermes.start())
    yield hermes
    block_on(hermes.close())


@pytest.fixture
async def cron(hermes):
    async with http_client(hermes.url, hermes.key) as http:
        cron = Cron(http)
        before = await cron.jobs()
        yield cron
        for name, job in (await cron.jobs()).items():
            if name not in before:
                await http.delete(f"/api/jobs/{job['id']}")


@pytest.fixture
def ann(chips):
    return chips.person("member", "Ann", ZONE.key)


def create(name, prompt="", schedule=None, **more):
    """By default a one-off job that is due at once."""
    schedule = schedule or datetime.now(ZONE).isoformat()
    return tool(CRON, action="create", name=name, prompt=prompt, schedule=schedule, **more)


def tomorrow():
    """The schedule of a one-off job. A bare "1d" repeats on some releases."""
    return (datetime.now(ZONE) + timedelta(days=1)).isoformat()


def later(room):
    """What was posted on no run, but for the bridge's hello."""
    unasked = [each for each in room.replies if "run_id" not in each.event]
    return [each for each in unasked if not each.text.startswith("Hello")]


def texts(room):
    return [each.text for each in later(room)]


async def heard(room, phrase, timeout=None):
    return await room.until(
        lambda: next((each for each in later(room) if phrase in each.text), None), timeout, phrase
    )


def owed(bridge):
    """The bridge's record of what it still watches."""
    kinds = ("turn", "subagent", "cost", "job")
    query = " UNION ALL ".join(f"SELECT '{kind}', body FROM reminders_{kind}s" for kind in kinds)
    with closing(sqlite3.connect(bridge.paths.database)) as db:
        return [json.loads(body) | {"kind": kind} for kind, body in db.execute(query)]


async def claimed(bridge, count):
    def seen():
        return sum(bool(each.get("schedule")) for each in owed(bridge)) == count

    await until(seen, f"the bridge to watch {count} jobs")


def stored(hermes):
    return json.loads((hermes.home / "cron" / "jobs.json").read_text())["jobs"]


def stored_paused(hermes, name):
    return any(job["name"] == name and not job["enabled"] for job in stored(hermes))


def unheard(bridge, hermes):
    """What is owed, less the jobs that are over and heard, which Hermes may go on listing."""
    over = {
        job["id"]: datetime.fromisoformat(job["last_run_at"]).timestamp()
        for job in stored(hermes)
        if job["state"] == "completed"
    }
    return [each for each in owed(bridge) if each["since"] < over.get(each["id"], math.inf)]


@pytest.mark.slow
async def test_each_job_that_the_scheduler_fires_comes_back_once_where_it_was_asked(
    chips, bridge, hermes, model, cron, ann
):
    home, desk = chips.home, await chips.room_with_agent("Desk")
    await desk.turn("[[say Ready.]]")
    report = bridge.folder("Desk") / "report.txt"
    report.write_text("All well.")
    (hermes.home / "scripts").mkdir(exist_ok=True)
    (hermes.home / "scripts" / "disk.sh").write_text("echo 'Disk is 91% full.'")
    outside = {"name": "outside", "prompt": say("Not for Chips."), "schedule": "every 1d"}
    stranger = (await cron.http.post("/api/jobs", json=outside)).json()["job"]["id"]
    await cron.http.post(f"/api/jobs/{stranger}/run")

    await home.turn(create("call", say("Call the dentist.")) + tool(CRON, action="list"), by=ann)
    await desk.turn(
        create("quiet", say("[SILENT]"))
        + create("broken @all", "[[fail 400]]")
        + create("long", "[[say # Log\\n]][[repeat 6000 {n} one line.\\n]]")
        + create("file", say(f"Here it is.\nMEDIA:{report}"))
        + create("disk", script="disk.sh", no_agent=True)
        + tool(CRON, action="update", job_id="outside", name="outside")
    )
    reminder = await heard(home, "dentist", TICK)
    await until(lambda: not unheard(bridge, hermes), "every job to be heard", TICK)
    await model.heard("Not for Chips.")
    await bridge.restart()
    await home.turn("What did you remind me of?")
    await desk.turn("[[say Still here.]]")

    assert texts(home) == ["@Ann Call the dentist."]
    assert (reminder.by, reminder.event["mentions"]) == (chips.main, [ann.id])
    request = await model.heard("What did you remind me of?")
    assert "> @Ann Call the dentist." in request.message
    assert "Hermes reads a cron expression in its own zone (now UTC" in request.system

    assert {each.by for each in later(desk)} == {desk.agent}
    long = [text for text in texts(desk) if "one line." in text]
    assert len(long) == 2 and long[0].startswith("@You\n\n# Log\n")
    assert sum(text.count("one line.") for text in long) == 6000
    failed, disk, file = sorted(
        (each for each in later(desk) if each.text not in long),
        key=lambda each: ("failed" not in each.text, each.text),
    )
    assert "`broken ＠all` failed" in failed.text and "HTTP 400: scripted failure" in failed.text
    assert disk.text == "@You Disk is 91% full."
    assert (file.text, [each.wire()["filename"] for each in file.files]) == (
        "@You Here it is.",
        ["report.txt"],
    )


async def test_a_job_arrives_once_over_http_alone_wherever_the_bridge_was_killed(
    chips, start_bridge, hermes, model, cron, ann, tmp_path
):
    elsewhere = {"HERMES_HOME": str(tmp_path), "API_SERVER_KEY": hermes.key}
    bridge = await start_bridge(hermes, {"url": hermes.url}, env=elsewhere)
    room, gate = chips.home, model.hold()
    jobs = create("tea", say("Tea."), tomorrow()) + create("bad", "[[fail 400]]", tomorrow())
    room.say(f"{gate} {jobs} [[say Set.]]", by=ann)
    run = await room.next_run()
    await gate.reached()
    await bridge.kill()  # It sees no step of the turn, and no firing.
    gate.release()
    await model.heard("[[say Set.]]", step=2)
    await cron.fire("tea")
    await cron.fire("bad")

    chips.trouble.swallow(lambda event: "Tea." in event.get("text", ""))
    await bridge.start()
    await run.ended()
    await until(lambda: any("Tea." in e.get("text", "") for e in chips.sent), "the post to be sent")
    await bridge.kill()  # It has stored the post, which Chips never got.
    assert "@Ann Tea." not in texts(room)
    await bridge.start()
    await heard(room, "Tea.")
    await heard(room, "failed")
    await bridge.kill()
    await bridge.start()
    await room.turn("[[say Still here.]]")

    failure, tea = sorted(texts(room))
    assert tea == "@Ann Tea."
    assert "(Pacific/Chatham), the job `bad` failed. " in failure and "Ask me again" in failure
    # Over HTTP, only a job that Hermes still lists has its reason.
    why = "scripted failure" if "bad" in await cron.jobs() else "It came to no answer."
    assert why in failure
    assert unheard(bridge, hermes) == []


async def test_hundreds_of_missed_firings_are_a_few_posts_that_say_when(
    chips, bridge, hermes, model, cron, ann
):
    room = chips.home
    await room.turn(create("watch", say("Reading now."), "every 1d"), by=ann)
    await claimed(bridge, 1)
    await bridge.kill()
    job, first = (await cron.jobs())["watch"]["id"], time.time() - 1800
    with closing(sqlite3.connect(hermes.home / "state.db", timeout=30)) as db, db:
        for number in range(450):  # The newest 300 had nothing to say.
            session, at = f"cron_{job}_20200101_{number:06}", first + number
            words = f"Reading {number}." if number < 150 else "[SILENT]"
            db.execute(
                "INSERT INTO sessions (id, source, started_at, ended_at) VALUES (?, 'cron', ?, ?)",
                (session, at, at),
            )
            db.executemany(
                "INSERT INTO messages (session_id, role, content, timestamp, finish_reason) "
                "VALUES (?, ?, ?, ?, ?)",
                [(session, "user", "Read.", at, None), (session, "assistant", words, at, "stop")],
            )
    await cron.fire("watch")
    await bridge.start()
    await heard(room, "Reading now.")

    left_out, *late, newest = texts(room)
    assert "146 earlier runs" in left_out
    assert [text.rpartition("\n")[2] for text in late] == [f"Reading {n}." for n in range(146, 150)]
    then = datetime.fromtimestamp(first + 146, ZONE)
    assert f"at {then:%H:%M} (Pacific/Chatham), when the job `watch` ran" in late[0]
    assert newest == "@Ann Reading now."

    await cron.fire("watch")
    await room.turn(tool(CRON, action="list"), by=ann)
    await room.until(lambda: len(later(room)) > 6)
    assert texts(room)[6:] == ["@Ann Reading now."]


async def test_an_hour_in_hermess_zone_is_told_in_the_persons(chips, bridge, cron, ann):
    room = chips.home
    await room.turn(
        create("theirs", "Ring.", tomorrow())
        + create("often", "Ring.", "every 1d")
        + create("morning", "Ring.", "0 9 1 7 *"),
        by=ann,
    )
    await claimed(bridge, 3)
    told = await heard(room, "`morning`")
    due = datetime.fromisoformat((await cron.jobs())["morning"]["next_run_at"]).astimezone(ZONE)
    assert f"Jul at {due:%H:%M} (Pacific/Chatham)" in told.text and f"{due:%H:%M}" != "09:00"

    await room.turn(tool(CRON, action="remove", job_id="theirs"), by=ann)
    await claimed(bridge, 2)
    assert later(room) == [told]


async def test_a_rooms_jobs_stay_its_own_wait_while_it_is_archived_and_go_when_it_is_deleted(
    chips, bridge, hermes, cron
):
    room = await chips.room_with_agent("Plans")
    await room.turn(
        create("Marmalade daily", say("Marmalade report."), "every 1d")
        + create("Marmalade once", say("Buy marmalade."), tomorrow())
    )
    await claimed(bridge, 2)
    made = [job["id"] for name, job in (await cron.jobs()).items() if "Marmalade" in name]
    other = chips.open_room("Copy")
    await other.ask_for_fork(room.agent).joined()
    await other.turn(tool(CRON, action="list"))

    room.archive()
    await until(lambda: stored_paused(hermes, "Marmalade daily"), "the job to be paused")
    await cron.fire("Marmalade once")
    assert texts(room) == []
    assert "armalade" not in json.dumps(owed(bridge))
    room.unarchive()
    await heard(room, "Buy marmalade.")
    await until(lambda: not stored_paused(hermes, "Marmalade daily"), "the job to be resumed")
    await cron.fire("Marmalade daily")
    await room.turn(tool(CRON, action="list"))
    await heard(room, "Marmalade report.")
    assert (len(later(room)), later(other)) == (2, [])
    assert all([await cron.sessions(job) for job in made])

    room.erase(agent_too=True)

    def no_word_is_left():
        stored = b"".join(path.read_bytes() for path in bridge.paths.state.glob("*.db*"))
        return stored and b"armalade" not in stored

    await until(lambda: not owed(bridge), "the room's jobs to be erased")
    await until(no_word_is_left, "the bridge to forget the room")
    assert not [name for name in await cron.jobs() if "Marmalade" in name]
    assert not any([await cron.sessions(job) for job in made])
    assert not any((hermes.home / "cron" / "output" / job).exists() for job in made)


async def test_a_background_sub_agents_result_and_cost_arrive_once_though_the_bridge_was_off(
    chips, start_bridge, hermes22, model, ann
):
    bridge = await start_bridge(hermes22)
    room, gate = chips.home, model.hold()
    await room.turn("[[say Nothing to wait for.]]")
    assert owed(bridge) == []
    tasks = [
        {"goal": f"Count {gate} [[usage 777 7]] {say('Twelve files.')}"},
        {"goal": "Sort [[fail 500]]"},
    ]
    run = await room.turn(tool("delegate_task", tasks=tasks) + "[[say On it.]]", by=ann)
    await gate.reached()
    await bridge.kill()
    gate.release()
    await bridge.start()
    await heard(room, "Twelve files.")
    await until(lambda: not owed(bridge), "its cost to be read")
    await bridge.restart()
    await room.turn("[[say Still here.]]")

    lanes = [await lane.run.ended() for lane in run.lanes]
    billed = [usage for each in (run, *lanes) for usage in each.usage]
    (cost,) = [each for each in billed if each.get("input_tokens") == 777]
    assert cost["cost"]["usd"] == hermes22.settings.subagent_cost > 0
    (text,) = texts(room)
    assert text.startswith("@Ann My background task `Count ")
    assert "has ended:\n\nTwelve files.\n\nMy background task `Sort [[fail 500]]` failed" in text
    assert owed(bridge) == []


async def test_a_jobs_answer_takes_the_same_way_as_a_reply(chips, bridge, hermes, model, cron):
    answer = "\n".join(f"{number}. The news." for number in range(1, 31))
    shot = hermes.home / "cache" / "screenshots" / "page.png"
    shot.parent.mkdir(parents=True, exist_ok=True)
    files = f"![page]({shot})\nMEDIA:/gone/report.pdf"
    room = chips.home
    await room.turn(
        create("news", "The news job", tomorrow()) + create("deploy", "The deploy job", tomorrow())
    )
    await claimed(bridge, 2)
    model.queue(
        "The news job", f"{say(answer)} [[run echo x | tee {shot}; ls {shot}]] {say(files)}"
    )
    model.queue("The deploy job", say("<tool_record>called: terminal</tool_record>\nDeployed."))
    await cron.fire("news")
    await cron.fire("deploy")
    await bridge.restart()
    news = await heard(room, "30. The news.")
    assert news.text.endswith("`/gone/report.pdf` was not sent: there is no such file.")
    assert [each.wire()["filename"] for each in news.files] == ["page.png"]
    assert "did not run" in (await heard(room, "`deploy` failed")).text
    await room.turn("Is that all?")
    assert "report.pdf` was not sent" in (await model.heard("Is that all?")).message


async def test_a_new_link_pauses_the_old_rooms_jobs_and_says_so_once(chips, bridge, hermes, cron):
    await chips.home.turn(create("digest", say("News."), "every 1d"))
    await claimed(bridge, 1)
    await bridge.stop()
    await bridge.start(chips.link())
    await chips.connected()
    await heard(chips.home, "I have paused the job `digest`")
    assert (stored_paused(hermes, "digest"), owed(bridge)) == (True, [])


async def test_a_reminder_that_no_scheduler_will_run_is_told_at_once(
    chips, start_bridge, hermes, model
):
    bridge = await start_bridge(hermes, {"agents": [{"profile": "research"}]})
    await chips.home.turn("Remind me. " + create("tea", say("Tea."), tomorrow()))
    await claimed(bridge, 1)
    await chips.home.turn("[[say Anything else?]]")
    never_fires = not await hermes.supports("runs_idempotency")
    assert ["`tea`, but it will not run" in text for text in texts(chips.home)] == [
        True
    ] * never_fires
    assert ("never runs your" in (await model.heard("Remind me.")).system) is never_fires
