"""A real Hermes that loses a race as it starts, answers nothing, and is killed."""

APOLOGY = 'explainer:\n  no_reply_prefix: "Keine Antwort: "\n'
# A plugin that makes the gateway's first two runs fail as the race does.
RACE = """
def register(ctx):
    from gateway.platforms.api_server import APIServerAdapter

    create, left = APIServerAdapter._create_agent, [1, 1]

    def racing(*args, **kwargs):
        if left and left.pop():
            raise ImportError("cannot import name 'AIAgent' from 'run_agent'")
        return create(*args, **kwargs)

    APIServerAdapter._create_agent = racing
"""


async def test_one_gateway_through_a_false_start_an_empty_answer_and_a_kill(
    chips, make_hermes, start_bridge, model, marks
):
    config = {"display": {"language": "de"}, "plugins": {"enabled": ["race"]}}
    hermes = await make_hermes(config, start=False)
    race, locales = hermes.home / "plugins" / "race", hermes.home / "locales"
    for folder in (race, locales):
        folder.mkdir(parents=True)
    (race / "plugin.yaml").write_text("name: race\n")
    (race / "__init__.py").write_text(RACE)
    (locales / "de.yaml").write_text(APOLOGY)
    hermes.install_plugin()
    await hermes.start()
    await start_bridge(hermes)
    chips.set_autonomy(3, cap=3)
    room = chips.home

    run = await room.turn(f"{marks.leave('first')} [[say Done.]]")
    assert (run.reply, marks.left) == ("Done.", ["first"])
    assert (hermes.home / "logs" / "errors.log").read_text().count("ImportError: cannot") == 2

    run = await room.turn("[[say]]")
    assert ("empty answer" in run.error, run.messages) == (True, [])

    (race / "__init__.py").write_text("def register(ctx): pass")
    hold = model.hold()
    room.say(f"Pay the invoice {marks.leave('paid')} {hold} [[say Paid.]]")
    run = await room.next_run()
    await hold.reached()
    await room.until(lambda: run.steps)
    await hermes.kill()
    await hermes.start()
    assert (await run.ended()).state == "failed"
    model.queue("What time is it?", "[[say Noon.]]")
    assert (await room.turn("What time is it?")).reply == "Noon."
    told = (await model.heard("What time is it?")).message.rpartition("[Chips, ")[2]
    assert "is over" in told
    assert "> Run · echo paid" in told
