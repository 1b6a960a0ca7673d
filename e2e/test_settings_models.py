"""Each agent's model and effort, as the model receives them."""

import pytest

ROUTES = {"deep": {"model": "scripted-large"}}


def ids(rows):
    return [row["id"] for row in rows]


async def asked_with(room, model, words):
    await room.turn(words)
    request = await model.heard(words)
    return request.model, request.body.get("reasoning_effort")


@pytest.fixture
async def routed(make_hermes):
    config = {"platforms": {"api_server": {"extra": {"model_routes": ROUTES}}}}
    hermes = await make_hermes(config, start=False)
    hermes.install_plugin()
    await hermes.start()
    return hermes


async def test_on_the_real_hermes_a_route_and_an_effort_are_one_agents_and_outlast_a_restart(
    chips, routed, start_bridge, model
):
    bridge = await start_bridge(routed)
    room = await chips.room_with_agent("Thinker")
    setting = room.agent.model
    copy = await setting.sent()
    assert (copy["model"], copy["own"]) == ("scripted", False)
    assert ids(copy["choices"]) == ["scripted", "deep"]

    _, usual = await asked_with(room, model, "at the start")  # Hermes may name an effort itself.
    assert usual != "high"

    assert await setting.change("deep", "high").answered() == "saved"
    assert (setting.copy["model"], setting.copy["effort"]) == ("deep", "high")
    assert await asked_with(room, model, "first") == ("scripted-large", "high")
    assert await asked_with(chips.home, model, "second") == ("scripted", usual)
    await bridge.restart()
    assert await asked_with(room, model, "third") == ("scripted-large", "high")

    assert await setting.change(None).answered() == "saved"
    config = routed.home / "config.yaml"
    changed = config.read_text().replace("default: scripted", "default: scripted-2")
    config.write_text(changed.replace("\nagent:\n", "\nagent:\n  reasoning_effort: low\n"))
    await setting.sent(lambda copy: (copy["model"], copy.get("effort")) == ("scripted-2", "low"))
    assert await asked_with(room, model, "fourth") == ("scripted-2", "low")


async def test_with_one_model_and_no_plugin_it_is_read_only_and_says_what_would_help(
    chips, hermes, start_bridge
):
    if await hermes.supports("model_options"):
        pytest.skip("this Hermes takes an effort with no plugin, so there is always a choice")
    await start_bridge(hermes)
    copy = await chips.main.model.sent()
    assert copy["choices"] == [{"id": "scripted", "label": "scripted", "efforts": []}]
    assert not copy["editable"] and "model_routes" in copy["why_read_only"]


async def test_a_hermes_that_lists_its_options_needs_no_plugin_and_refuses_what_it_lacks(
    chips, hermes22, start_bridge, model
):
    await start_bridge(hermes22, {"agents": [{"name": "Ada", "model": "scripted-large"}]})
    setting = chips.main.model
    assert (await setting.sent())["default"]["model"] == "scripted-large"
    assert await asked_with(chips.home, model, "first") == ("scripted-large", None)
    assert await setting.change("scripted", "low").answered() == "saved"

    for wrong in ({"model": "other", "effort": "low"}, {"model": "scripted", "effort": ["low"]}):
        assert await setting._ask("model.change", "model", **wrong).answered() == "failed"
    assert await asked_with(chips.home, model, "second") == ("scripted", "low")
