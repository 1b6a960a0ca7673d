"""A reply that takes long to read holds up no other room."""

import asyncio
import threading

from chips_hermes.turn import markdown


async def test_another_room_is_answered_while_a_long_reply_is_parsed(chips, room, monkeypatch):
    other = await chips.room_with_agent("Other")
    parsing, may_go_on, blocks = threading.Event(), threading.Event(), markdown.blocks

    def slowly(lines):
        assert threading.current_thread() is not threading.main_thread()
        parsing.set()
        may_go_on.wait()
        return blocks(lines)

    monkeypatch.setattr(markdown, "blocks", slowly)
    room.say("[[say | n | name |\\n|--|--|\\n]][[repeat 6000 | {n} | a row |\\n]]")
    run = await room.next_run()
    try:
        assert await asyncio.to_thread(parsing.wait, 60)
        assert (await other.turn("[[say Here.]]")).reply == "Here."
    finally:
        may_go_on.set()
    await run.ended()
    assert [message.text[:12] for message in run.messages] == ["| n | name |"] * 2
