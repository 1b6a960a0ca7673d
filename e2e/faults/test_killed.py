"""The bridge dies, or is told to end, and is started again."""

import signal

import pytest

from chips_hermes.sandbox.waiting import until

START = "POST /v1/runs "


def starts(relay):
    return sum(request.startswith(START) for request in relay.requests)


async def test_its_turn_carries_on_and_the_queue_follows_in_order(
    bridge, room, model, marks, replies
):
    hold = model.hold()
    room.say(f"{marks.leave('a')} {hold} [[say One.]]")
    room.say(f"{marks.leave('b')} [[say Two.]]")
    await hold.reached()
    await bridge.kill()
    room.say(f"{marks.leave('c')} [[say Three.]]")
    await bridge.start()
    hold.release()
    assert await replies(3) == ["One.", "Two.", "Three."]
    assert marks.left == ["a", "b", "c"]


async def test_an_open_card_still_works_and_an_answer_given_meanwhile_is_applied(
    bridge, room, marks
):
    room.say(f"[[run {marks.guarded('a')}]] [[run {marks.guarded('b')}]] [[say Done.]]")
    run = await room.next_run()
    first = await run.next_card()
    await bridge.kill()
    await bridge.start()
    first.approve()
    second = await run.next_card()
    assert marks.guarded("b") in second.text
    assert marks.left == ["a"]
    await bridge.kill()
    second.approve()
    await bridge.start()
    await run.ended()
    assert (run.reply, marks.left) == ("Done.", ["a", "b"])
    assert [card.outcome for card in run.cards] == ["executed", "executed"]


async def test_a_stop_given_meanwhile_is_applied(bridge, room, relay, marks):
    room.say(f"[[run {marks.guarded('a')}]] {marks.leave('b')} [[say Done.]]")
    run = await room.next_run()
    await run.next_card()
    await bridge.kill()
    run.stop()
    await bridge.start()
    assert (await room.turn("[[say Next.]]")).reply == "Next."
    assert any("/stop " in request for request in relay.requests)
    assert (run.reply, marks.left) == ("", [])


async def test_a_run_that_was_asked_for_but_not_recorded_is_found_again(
    bridge, room, relay, model, marks, replies
):
    trap, hold = relay.trap(START, "withhold the answer"), model.hold()
    room.say(f"{marks.leave('a')} {hold} [[say Found.]]")
    await trap.sprung()
    await bridge.kill()
    await bridge.start()
    hold.release()
    assert (await replies(1), marks.left) == (["Found."], ["a"])

    relay.trap(START, "lose the answer")
    room.say(f"{marks.leave('b')} [[say Found again.]]")
    assert (await replies(2), marks.left) == (["Found.", "Found again."], ["a", "b"])


async def test_a_request_of_unknown_fate_is_repeated_only_where_that_is_harmless(
    bridge, room, relay, any_hermes, marks
):
    trap = relay.trap(START, "lose the request")
    room.say(f"{marks.leave('a')} [[say Done.]]")
    await trap.sprung()
    await bridge.kill()
    await bridge.start()
    run = await (await room.next_run()).ended()
    if await any_hermes.supports("runs_idempotency"):
        assert (run.reply, marks.left, starts(relay)) == ("Done.", ["a"], 2)
    else:
        assert "may have started" in run.error
        assert (run.retryable, marks.left, starts(relay)) == (True, [], 1)
    assert (await room.turn("[[say Next.]]")).reply == "Next."


@pytest.mark.parametrize("any_hermes", ["real"], indirect=True)
async def test_sigterm_ends_it_while_both_sides_are_silent_and_a_finished_run_is_collected(
    chips, bridge, room, relay, model, marks, replies
):
    hold = model.hold()
    room.say(f"{hold} {marks.leave('a')} [[say Done.]]")
    await hold.reached()
    await relay.streaming()
    relay.stall_streams()
    chips.trouble.half_open()
    assert await bridge.stop(signal.SIGTERM) == 0
    hold.release()
    await until(lambda: marks.left, "the command to run")
    await bridge.start()
    assert (await replies(1), marks.left) == (["Done."], ["a"])
