"""A turn, from a person's words to its ending."""

import pytest

from chips_hermes.sandbox import model as scripted
from chips_hermes.sandbox.script import say, tool


@pytest.fixture
async def either(any_hermes, start_bridge):
    return await start_bridge(any_hermes)


async def test_a_turn_shows_thinking_steps_cost_and_a_reply(chips, either, model):
    hold = model.hold()
    chips.home.say(f"[[say Let me look.]] [[run echo hi]] {hold} [[say All is well.]]")
    run = await chips.home.next_run()
    await chips.home.until(lambda: "Let me look." in run.thinking)
    hold.release()
    await run.ended()
    assert (run.state, run.reply, run.summary) == ("done", "All is well.", "All is well.")
    assert not any("All is well" in thought for thought in run.thinking)
    assert [(s.kind, s.title, s.status) for s in run.steps] == [("shell", "Run · echo hi", "done")]
    (usage,) = run.usage
    assert (usage["model"], usage["input_tokens"]) == (scripted.NAME, 2400)


async def test_each_turn_is_billed_only_what_it_added(room):
    first = await room.turn("[[usage 10000 1000]]")
    second = await room.turn("[[usage 30000 0]]")
    assert (first.cost, second.cost) == (pytest.approx(0.012), pytest.approx(0.03))


async def test_a_subagent_is_a_step_whose_cost_is_its_lanes(chips, either, any_hermes, model):
    delegate = tool("delegate_task", goal="Count the sheep [[usage 5000 0]]")
    hold = model.hold()
    chips.home.say(f"[[usage 100 0]] {delegate} [[usage 200 0]] {hold}")
    run = await chips.home.next_run()
    # A Hermes as new as this flag tells of the sub-agent itself.
    steps = 2 if await any_hermes.supports("runs_idempotency") else 1
    await chips.home.until(lambda: sum(step.status == "done" for step in run.steps) == steps)
    hold.release()
    await run.ended()
    assert {(step.kind, step.status) for step in run.steps} == {("handoff", "done")}
    assert (await (await run.next_lane()).run.ended()).cost > 0
    assert [usage["input_tokens"] for usage in run.usage] == [300]


async def test_a_step_says_that_smart_approval_let_it_through(chips, start_bridge, hermes22, model):
    hermes22.settings.smart_approvals, model.verdict = True, "APPROVE"
    await start_bridge(hermes22)
    run = await chips.home.turn("[[run rm -rf nothing-here]]")
    assert run.cards == []
    assert "smart approval" in run.steps[0].summary


async def test_a_room_remembers_what_tools_returned_across_a_restart(chips, either, model):
    await chips.home.turn("[[run echo $((6 * 7))00]] [[say Counted.]]")
    await either.restart()
    await chips.home.turn("What was it?")
    history = str((await model.heard("What was it?")).history)
    assert history.count("Counted.") == 2  # In the script, and as the reply.
    assert "4200" in history


async def test_a_long_history_is_kept_within_the_window_and_the_room_is_told(hermes, room, model):
    if await hermes.supports("runs_idempotency"):
        pytest.skip("this Hermes loads a session's history by itself")
    for number in range(5):
        await room.turn(f"Turn number {number}. [[repeat 6000 long word ]]")
    await room.turn("And now?")
    history = str((await model.heard("And now?")).history)
    assert len(history) < 128_000 * 2
    assert "Turn number 4" in history
    assert "Turn number 0" not in history
    assert sum("no longer have its oldest turns" in each.text for each in room.replies) == 1


async def test_the_model_is_told_all_that_chips_hands_over_in_order(chips, bridge, model):
    room, sam = await chips.room_with_agent("Desk"), chips.person("member", "Sam")
    room.add(sam)
    aside = room.say("The code is heron", to=[sam])
    room.say("Read it", by=sam, to=[room.agent], reply_to=aside, files={"a.txt": "x"})
    await (await room.next_run()).ended()
    request = await model.heard("Read it")
    path = str(bridge.folder("Desk") / "incoming" / "a.txt")
    told = ["You are Desk.", "> The code is heron", "is a reply to", path, "Sam (member) says:"]
    places = [request.message.index(words) for words in told]
    assert places == sorted(places)
    for words in ("Markdown", str(bridge.folder("Desk")), "MEDIA:", "All who are here read"):
        assert words in request.system
    assert "All who are here read" not in request.message


async def test_a_voice_note_with_no_words_is_a_turn(room, model):
    room.say("", files={"voice.m4a": b"sound"}, transcript="Call the plumber")
    run = await (await room.next_run()).ended()
    assert run.goal == "Call the plumber"
    assert model.find("> Call the plumber")


async def test_a_message_that_is_edited_or_deleted_before_its_turn_counts_as_it_is_now(
    chips, bridge
):
    room = chips.home
    await bridge.stop()
    room.say("[[say Deleted first.]]").delete()
    room.say("[[say Wrong.]]").edit("[[say Right.]]")
    room.say("[[say Deleted in the queue.]]").delete()
    room.say("[[say Last.]]")
    await bridge.start()
    await room.until(lambda: room.runs and room.runs[-1].reply == "Last.")
    assert [run.reply for run in room.runs] == ["", "Right.", "Last."]
    assert "was deleted" in room.runs[0].error


async def test_no_reply_is_a_pass(room):
    run = await room.turn("[[say **NO_REPLY**]]")
    assert (run.state, run.passed, run.messages) == ("done", True, [])


async def test_an_empty_answer_ends_the_turn_with_what_to_do(chips, either):
    run = await chips.home.turn("[[say]]")
    assert (run.state, run.retryable, run.messages) == ("failed", True, [])
    assert "empty answer" in run.error


async def test_a_model_error_ends_the_turn_with_what_to_do(chips, either):
    run = await chips.home.turn("[[fail 400]]")
    assert run.state == "failed"
    assert "scripted failure" in run.error
    assert "hermes doctor" in run.error
    assert (await chips.home.turn("[[say Fine.]]")).reply == "Fine."


async def test_a_hermes_that_is_down_is_trouble_then_ok(chips, start_bridge, hermes22):
    await start_bridge(hermes22, env={"CHIPS_HERMES_WAIT": "1"})
    await chips.status("ok")
    await hermes22.kill()
    run = await chips.home.turn("Anyone there?")
    assert (run.state, run.retryable) == ("failed", True)
    assert "chips-hermes gateway start" in run.error
    await chips.status("trouble")
    assert "is not answering" in chips.harness.status["reason"]
    await hermes22.start()
    await chips.status("ok")


async def test_one_rooms_unreadable_session_holds_up_no_other(chips, start_bridge, hermes22):
    hermes22.settings.needs_history = True
    await start_bridge(hermes22)
    other = await chips.room_with_agent("Other")
    await chips.home.turn("First")
    session = hermes22.posted("/v1/runs")[0].body["session_id"]
    hermes22.faults.refuse(f"{session}/messages", 500, 1000)
    chips.home.say("Stuck")
    stuck = await chips.home.next_run()
    await chips.home.until(lambda: any("Waiting" in each for each in stuck.thinking))
    assert (await other.turn("[[say Fine.]]")).reply == "Fine."
    stuck.stop()


async def test_a_password_that_is_a_plain_word_mangles_no_reply(chips, start_bridge, hermes22):
    with (hermes22.home / ".env").open("a") as env:
        env.write("POSTGRES_PASSWORD=postgres\nOTHER_PASSWORD=Xy7-secret\n")
    await start_bridge(hermes22)
    run = await chips.home.turn(r"[[say Use postgresql, with \x58y7-secret.]]")
    assert run.reply == "Use postgresql, with [key]."


async def test_a_wait_that_is_no_number_is_refused_at_the_start(chips, make_bridge, hermes22):
    bridge = make_bridge(hermes22, env={"CHIPS_HERMES_WAIT": "10m"})
    done = await bridge.run("start", env={"CHIPS_JOIN_LINK": chips.link()})
    assert done.code == 1
    assert "CHIPS_HERMES_WAIT is not a number" in done.output


@pytest.mark.slow
async def test_trouble_is_noticed_with_no_message_to_show_it(chips, start_bridge, hermes22):
    await start_bridge(hermes22)
    await chips.status("ok")
    await hermes22.kill()
    await chips.status("trouble")


async def test_an_answer_past_the_limit_is_split_between_paragraphs(room):
    run = await room.turn(r"[[repeat 9000 No {n} with a bird 🐦.\n\n]]")
    assert len(run.messages) == 4
    assert all(message.text.rstrip().endswith("🐦.") for message in run.messages)
    assert run.reply.count(" with a bird 🐦.") == 9000


async def test_a_key_never_reaches_the_room(room, hermes):
    encoded = "".join(f"\\x{ord(each):02x}" for each in hermes.key)
    run = await room.turn(f"[[say The key is {encoded}]]")
    assert run.reply == "The key is [key]"


async def test_only_the_roles_in_allow_give_turns_and_the_rest_are_told_once(
    chips, start_bridge, hermes, model
):
    await start_bridge(hermes, {"allow": ["owner"]})
    room, member, hold = chips.home, chips.person("member"), model.hold()
    room.say("[[run touch mine]]", by=member)
    room.say("[[run touch mine]] again", by=member)
    room.say(f"{hold} [[say Yours.]]")
    run = await room.next_run()
    run.steer("[[say Hijacked.]]", "interrupt", by=member)
    hold.release()
    await run.ended()
    run.messages[0].correct("[[say Hijacked.]]", by=member)
    await room.turn("[[say Last.]]")
    assert [each.reply for each in room.runs] == ["Yours.", "Last."]
    assert sum('"allow"' in each.text for each in room.replies) == 1


async def test_a_guest_gives_no_turn_by_default(chips, room):
    room.say("Hello", by=chips.person("guest"))
    assert "owner" in (await room.next_reply()).text
    assert room.runs == []


async def test_not_right_is_answered_after_the_rooms_other_turns(room, model):
    first = await room.turn(say("It is seven."))
    hold = model.hold()
    model.queue("Not right?", "[[say It is eight.]]")
    room.say(f"{hold} [[say Busy.]]")
    first.messages[0].correct("Count again")
    room.say("[[say Queued.]]")
    await hold.reached()
    hold.release()
    replies = [(await (await room.next_run()).ended()).reply for _ in range(3)]
    assert replies == ["Busy.", "Queued.", "It is eight."]
    told = (await model.heard("Not right?")).message
    assert "> It is seven." in told
    assert told.endswith("Count again")


async def test_a_bare_thumbs_down_is_answered_again_and_a_thumbs_up_is_not(room, model):
    reply = (await room.turn("[[say It is seven.]]")).messages[0]
    reply.react("👍")
    reply.react("👎🏽")
    await (await room.next_run()).ended()
    assert "left no note" in (await model.heard("Not right?")).message
    await room.turn("Thanks")
    assert len(room.runs) == 3
