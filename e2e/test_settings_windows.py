"""The context window's gauge, its limit and Compact now, on the real Hermes."""

import pytest

from chips_hermes.sandbox.chips import ALL_BUT_THE_DIAL
from chips_hermes.sandbox.model import SUMMARY

SUMMED_UP = SUMMARY.splitlines()[-1]


@pytest.fixture
async def plugged(plugged_hermes, start_bridge):
    return await start_bridge(plugged_hermes, capabilities=ALL_BUT_THE_DIAL)


async def fill(room):
    """About 35,000 tokens, far short of Hermes's own limit."""
    for number in range(10):
        await room.turn(f"Topic {number}. [[usage 50000 10]] [[repeat 2000 word{number}, ]]")


async def test_without_the_plugin_only_a_turn_of_one_model_call_is_a_reading(
    chips, any_hermes, start_bridge
):
    await start_bridge(any_hermes)
    window = chips.main.context_window
    await chips.home.turn("[[usage 7000 10]] [[run true]] [[usage 7100 10]] [[say Two calls.]]")
    await chips.home.turn("[[usage 8000 25]] [[say One call.]]")
    copy = await window.sent()
    assert (copy["used"], copy["window"], window.copies) == (8025, 128_000, 1)
    assert not copy["compacts"] and "chips-hermes setup" in copy["why_not"]
    assert not copy["editable"] and copy["limit"]["at"] == 75


async def test_compact_now_has_hermes_sum_up_the_conversation_and_posts_nothing(
    chips, plugged, model
):
    room, window = chips.home, chips.main.context_window
    await fill(room)
    await window.sent(lambda copy: copy["used"] == 50_010 and copy["compacts"])
    model.queue("being compacted", "[[usage 21000 5]] [[say NO_REPLY]]")
    gate = model.hold()
    room.say(f"{gate} [[usage 50000 10]] [[say Busy.]]")
    await gate.reached()

    change = window.compact()
    assert await change.answered() == "taken" and window.copy["compacting"] == "queued"
    gate.release()
    last = (await window.sent(lambda copy: "compacting" not in copy))["last"]
    assert (change.state, last["by"], last["from"], last["to"]) == ("done", "asked", 50_010, 21_005)

    assert room.replies[-1].text == "Busy."
    await room.turn("afterwards")
    request = await model.heard("afterwards")
    # A summary may quote what people wrote, which has each word once.
    assert SUMMED_UP in request.text and "word3, word3," not in request.text
    assert "word9, word9," in request.text
    assert request.text.count("Topic 9.") == 1
    assert len(request.text) < len((await model.heard("Busy.")).text) * 0.6


async def test_a_lower_limit_makes_hermes_compact_that_agent_by_itself(chips, plugged, model):
    room, window = chips.home, chips.main.context_window
    await fill(room)
    assert not any(SUMMED_UP in request.text for request in model.requests)
    limit = (await window.sent(lambda copy: copy["editable"]))["limit"]
    assert (limit["at"], limit["choices"]) == (75, [30, 40, 50, 60, 70, 75])

    assert await window.change(30).answered() == "saved"
    assert window.copy["limit"]["at"] == 30
    await room.turn("afterwards [[usage 20000 10]]")
    assert SUMMED_UP in (await model.heard("afterwards")).text
    last = (await window.sent(lambda copy: "last" in copy))["last"]
    assert (last["by"], last["from"], last["to"]) == ("itself", 50_010, 20_010)
