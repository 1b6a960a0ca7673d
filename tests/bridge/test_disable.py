"""The config's `disable` leaves features out."""

import pytest

from chips_hermes.config import FEATURES
from chips_hermes.sandbox.chips import Refused
from chips_hermes.sandbox.waiting import until


@pytest.mark.parametrize("disable", [*([name] for name in FEATURES), list(FEATURES)], ids="+".join)
async def test_chat_works_without_a_feature(chips, make_bridge, disable):
    bridge = make_bridge({"disable": disable})
    await bridge.start()
    assert (await chips.home.turn("[[say Hello.]]")).reply == "Hello."
    assert (await bridge.call("doctor"))["problems"] == []


async def test_a_disabled_feature_does_nothing_and_finds_its_records_on_its_return(
    chips, bridge, room, clock, model
):
    heartbeat = chips.main.heartbeat
    await heartbeat.sent()
    assert await heartbeat.change(True, 60).answered() == "saved"
    bridge.configure({"disable": ["settings"]})
    await bridge.restart()
    with pytest.raises(Refused, match="No socket listed"):
        heartbeat.change(False, 60)
    clock.advance(7200)
    await room.turn("hello")
    assert not model.find("This is your heartbeat")

    model.queue("This is your heartbeat", "[[say Back.]]")
    bridge.configure({})
    await bridge.restart()
    await until(lambda: clock.advance(1) or model.find("This is your heartbeat"), "the beat")
    assert (await (await room.next_run()).ended()).reply == "Back."
