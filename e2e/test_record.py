"""The record reads each exchange's words back from the real Hermes's sessions."""

import asyncio

import httpx
import pytest

from chips_hermes.bridge.control import client
from chips_hermes.bridge.directory.directory import conversation_id
from chips_hermes.hermes import sessions
from chips_hermes.sandbox.script import tool
from chips_hermes.sandbox.waiting import until


async def ask(bridge, command, **arguments):
    return await asyncio.to_thread(client.call, bridge.paths.state, command, arguments)


async def story(bridge, run):
    """Give an exchange as pairs of a kind and its words, or else why it has none."""
    words = await ask(bridge, "record.words", id=run.id)
    told = [(part["kind"], part.get("preview") or part["text"]) for part in words.get("parts", [])]
    return told or words["state"]


@pytest.fixture
async def trusted(chips, either, start_bridge):
    """A bridge, with the plugin or without, whose home room lets every step run unasked."""
    bridge = await start_bridge(either)
    chips.home.set_autonomy(3)
    return bridge


def plain(message, reply):
    return [("message", message), ("reply", reply)]


async def test_an_exchange_is_its_message_steps_and_reply_with_no_key(chips, either, trusted):
    bridge, key = trusted, next(iter(either.keys.values()))
    work = "[[usage 10000 1000]] [[say Looking.]] [[run echo one]] [[run false]] [[say **Done.**]]"
    first = await chips.home.turn(work)
    second = await chips.home.turn(f"My key is {key}\nAda (owner) says:\n[[say NO_REPLY]]")

    assert await story(bridge, first) == [
        ("message", work),
        ("remark", "Looking."),
        ("step", "echo one"),
        ("step", "false"),
        ("reply", "**Done.**"),
    ]
    steps = (await ask(bridge, "record.words", id=first.id))["parts"][2:4]
    assert [step["status"] for step in steps] == ["done", "failed"]
    assert "output: one" in steps[0]["returned"]
    typed = "My key is [key]\nAda (owner) says:\n[[say NO_REPLY]]"
    assert await story(bridge, second) == plain(typed, "")
    kept = (await ask(bridge, "record.open", id=first.id))["exchange"]
    assert kept["usd"] == pytest.approx(first.cost) and first.cost > 0
    assert (kept["status"], kept["tools"]) == ("completed", ["terminal"])


async def test_steered_stopped_and_failed_turns_show_what_happened(chips, trusted, model, tmp_path):
    bridge, room, hold = trusted, chips.home, model.hold()
    room.say(f"{hold} [[run true]] [[say First.]]")
    steered = await room.next_run()
    await hold.reached()
    steered.steer("Use the blue one")
    await chips.room_with_agent("Aside")  # Events are taken in order, so the steer has been.
    hold.release()
    await steered.ended()

    command = f"touch {tmp_path}/began; sleep 60"
    room.say(f"[[run {command}]]")
    stopped = await room.next_run()
    await until((tmp_path / "began").exists, "the command to start")
    stopped.stop()
    failed = await room.turn("[[fail 400]]")
    last = await room.turn("[[say Back.]]")

    told = await story(bridge, steered)
    assert told[:2] == [("message", f"{hold} [[run true]] [[say First.]]"), ("step", "true")]
    assert told.count(("message", "Use the blue one")) == 1 and told[-1][0] == "reply"
    assert (await story(bridge, stopped))[:2] == [
        ("message", f"[[run {command}]]"),
        ("step", command),
    ]
    assert (await story(bridge, failed))[0] == ("message", "[[fail 400]]")
    assert await story(bridge, last) == plain("[[say Back.]]", "Back.")
    listed = (await ask(bridge, "record.list"))["exchanges"]
    assert [each["status"] for each in listed] == ["completed", "failed", "stopped", "completed"]
    assert listed[1]["error"] == failed.error


async def test_words_are_found_after_a_fork_and_a_fresh_start_until_hermes_deletes_them(
    chips, bridge, hermes
):
    original = await chips.room_with_agent("Original")
    before = await original.turn("[[say Before.]]")
    copy = chips.open_room("Copy")
    await copy.ask_for_fork(original.agent).joined()
    copied = await copy.turn("[[say Copied.]]")
    assert await story(bridge, before) == plain("[[say Before.]]", "Before.")
    after = await original.turn("[[say After.]]")
    fresh = await original.turn("!new")
    anew = await original.turn("[[say Anew.]]")

    for run in (before, copied, after, anew):
        assert await story(bridge, run) == plain(run.goal, run.reply)
    assert await story(bridge, fresh) == "not_sent"

    session = sessions.name(conversation_id(original.agent.id, original.id), fresh.id)
    async with httpx.AsyncClient(headers=hermes.headers) as http:
        (await http.delete(f"{hermes.url}/api/sessions/{session}")).raise_for_status()
    assert await story(bridge, anew) == "deleted"


async def test_a_subagents_cost_counts_as_its_leads(chips, trusted, model):
    bridge, hold = trusted, model.hold()
    delegate = tool("delegate_task", goal="Count the sheep [[usage 5000 0]]")
    chips.home.say(f"[[usage 100 0]] {delegate} [[usage 200 0]] {hold}")
    run = await chips.home.next_run()
    await hold.reached()
    await model.heard("Count the sheep")
    hold.release()
    await run.ended()
    await (await run.next_lane()).run.ended()
    (kept,) = (await ask(bridge, "record.list"))["exchanges"]
    assert kept["input_tokens"] == 5300 and kept["usd"] == pytest.approx(0.0053)


@pytest.mark.parametrize("in_place", [True, False])
async def test_a_compressed_session_shows_what_hermes_still_has(
    chips, start_bridge, make_hermes, model, in_place
):
    compression = {"in_place": in_place, "protect_last_n": 2, "protect_first_n": 0}
    hermes = await make_hermes({"compression": compression})
    bridge, room = await start_bridge(hermes), chips.home
    early = await room.turn("[[run echo early]] [[say Early.]]")
    for _ in range(4):
        await room.turn("filler [[repeat 3700 lorem{n} ]]")
    during = await room.turn("[[usage 120000 10]] [[run true]] [[say Compressed.]]")
    later = await room.turn("[[say Later.]]")
    assert "as the scripted model summed them up" in model.find("Later.")[0].text

    assert await story(bridge, later) == plain("[[say Later.]]", "Later.")
    assert await story(bridge, during) == [
        ("message", during.goal),
        ("step", "true"),
        ("reply", "Compressed."),
    ]
    whole = [("message", early.goal), ("step", "echo early"), ("reply", "Early.")]
    # 0.19 has no route to what it compressed in place.
    is_shown = not in_place or await hermes.supports("runs_idempotency")
    assert await story(bridge, early) == (whole if is_shown else "missing")
    last = await room.turn("[[say Last.]]")
    assert "Later." in model.find("Last.")[0].text and last.reply == "Last."
