"""A bridge that took over the Node bridge's key keeps its models, and is not taken for it."""

import json

from chips_hermes.chips import keys
from chips_hermes.chips.credentials import Credentials


async def test_chips_has_no_package_to_update_it_to(chips, bridge):
    assert not chips.harness.hellos[-1]["client"]["name"].startswith("chips-")
    assert chips.offers_update() is None
    assert chips.offers_update(installed_by_chips=True) is None


async def test_each_agent_keeps_its_model_until_the_config_names_another(
    chips, make_bridge, hermes22
):
    agents = [{"name": "Hermes"}, {"name": "Ada", "model": "configured"}]
    bridge = make_bridge({"agents": agents})
    await bridge.start()
    adas = chips.open_room("Plans", await chips.agent("Ada"))
    rooms = [chips.home, adas, *[await chips.room_with_agent(name) for name in ("Made", "Plain")]]
    await bridge.stop()
    for file in bridge.paths.state.glob(f"{bridge.paths.database.name}*"):
        file.unlink()
    key = Credentials(chips.url, chips.harness.token, chips.harness.id, chips.home.id, ())
    keys.save(bridge.paths.key, keys.Kept(key))
    picks = {"hermes:default:hermes": "one", adas.agent.id: "two", rooms[2].agent.id: "three"}
    (bridge.paths.config.parent / "sessions.json").write_text(json.dumps({"models": picks}))

    async def models():
        for room in rooms:
            await room.turn("Which model?")
        return [sent.body.get("model") for sent in hermes22.posted("/v1/runs")[-len(rooms) :]]

    await bridge.start()
    assert await models() == ["one", "two", "three", None]
    await bridge.stop()
    bridge.configure({"agents": [agents[0], {"name": "Ada", "model": "edited"}]})
    await bridge.start()
    assert await models() == ["one", "edited", "three", None]
