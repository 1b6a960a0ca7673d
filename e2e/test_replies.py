"""All that the model meant for the room arrives, and nothing else passes for an answer."""

import pytest

from chips_hermes.sandbox.script import say, tool

ANSWER = "\n".join(f"{number}. The step that comes next." for number in range(1, 31))
NOTE = tool("memory", action="add", target="memory", content="Likes lists.")


@pytest.fixture(params=["hermes", "plugged_hermes"])
def either_hermes(request, hermes_bin):
    return request.getfixturevalue(request.param)


async def test_an_answer_beside_a_tool_call_is_posted_once(chips, start_bridge, either_hermes):
    await start_bridge(either_hermes)
    chips.set_autonomy(3, cap=3)
    look, plan = "[[say Let me look.]] [[run true]]", tool("todo|todo_list")
    for script, reply in [
        (look + say(ANSWER) + NOTE + say("Noted too."), f"{ANSWER}\n\nNoted too."),
        (look + say("It is 42.") + plan + say("NO_REPLY"), "It is 42."),
        (say(ANSWER) + plan + say(ANSWER), ANSWER),
        (look + say("Yes."), "Yes."),
    ]:
        run = await chips.home.turn(script)
        assert (run.state, [message.text for message in run.messages]) == ("done", [reply])


async def test_an_answer_beside_a_tool_call_outlasts_a_killed_bridge(bridge, room, model):
    hold = model.hold()
    room.say(f"{say(ANSWER)} [[run true]] {hold} [[say Tidied.]]")
    run = await room.next_run()
    await hold.reached()
    await bridge.kill()
    hold.release()
    await bridge.start()
    await run.ended()
    assert [message.text for message in run.messages] == [f"{ANSWER}\n\nTidied."]


async def test_an_answer_is_posted_though_the_model_then_fails(room):
    run = await room.turn(f"{say(ANSWER)} [[run true]] [[fail 400]]")
    assert (run.state, run.reply) == ("failed", ANSWER)


async def test_a_call_that_is_written_out_fails_the_turn(room, model):
    record = '<tool_record note="data">\ncalled: terminal {}\nreturned: ok\n</tool_record>'
    for answer in (
        f"{record}\n\nDeployed.",
        'On it.\n<minimax:tool_call>\n<invoke name="terminal">',
        '<tool_call>{"name": "terminal"}</tool_call>\nDeployed.',  # Hermes takes this one out.
    ):
        run = await room.turn(say(answer))
        assert (run.state, run.messages) == ("failed", [])
        assert "did not run" in run.error
    await room.turn("Well?")
    assert "written out as words" in (await model.heard("Well?")).message
    example = "Like this:\n```\n<tool_call>{}</tool_call>\n```"
    assert (await room.turn(say(example))).reply == example


async def test_the_room_is_told_of_an_answer_that_was_cut_off(room):
    run = await room.turn("[[say It began well, and ]] [[cut]]")
    assert (run.state, run.reply.startswith("It began well")) == ("failed", True)
    assert "Ask it to go on" in run.error


async def test_a_marker_does_not_show_beside_hermess_word_of_a_failed_write(bridge, room):
    edit = tool("patch", path=f"{bridge.folder()}/gone.md", old_string="a", new_string="b")
    run = await room.turn(edit + say("Edited.\nNO_REPLY"))
    assert run.reply.startswith("Edited.\n\n⚠️")
    assert "NO_REPLY" not in run.reply
