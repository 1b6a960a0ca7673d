"""An answer that was given beside a tool call while the stream was down."""

from chips_hermes.sandbox.script import say

ANSWER = "\n".join(f"{number}. The step that comes next." for number in range(1, 31))


async def test_an_answer_that_no_stream_carried_is_posted(bridge, room, relay, model):
    hold = model.hold()
    room.say(f"[[run true]] {hold} {say(ANSWER)} [[run true]] [[say Tidied.]]")
    run = await room.next_run()
    await hold.reached()
    await room.until(lambda: [step for step in run.steps if step.status == "done"])
    relay.cut()
    hold.release()
    await run.ended()
    assert [message.text for message in run.messages] == [f"{ANSWER}\n\nTidied."]
