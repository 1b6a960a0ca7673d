"""What a person sees of an agent's work and does to it, with the plugin and without."""

import sqlite3
from contextlib import closing

import pytest

from chips_hermes.sandbox.chips import ALL_BUT_THE_DIAL, Refused
from chips_hermes.sandbox.script import tool
from chips_hermes.sandbox.waiting import until


@pytest.fixture
async def bridge(either, start_bridge):
    config = {"approvers": ["admin", "asker"]}
    return await start_bridge(either, config, capabilities=ALL_BUT_THE_DIAL)


async def begin(room, script, **how):
    room.say(script, **how)
    return await room.next_run()


def to_do(**statuses):
    todos = [{"id": name, "content": name, "status": status} for name, status in statuses.items()]
    return tool("todo|todo_list", todos=todos)


async def test_steps_say_what_came_of_them_and_the_to_do_list_is_the_plan(bridge, room):
    await room.turn("hello")
    notes = str(bridge.folder() / "notes.txt")
    script = [
        to_do(Write="in_progress", Check="pending"),
        tool("write_file", path=notes, content="one\ntwo\n"),
        tool("patch", path=notes, old_string="two", new_string="2\n3"),
        "[[run seq 400; echo No rule to make it; exit 2]]",
        to_do(Write="completed", Check="pending"),
    ]
    run = await room.turn(" ".join(script))
    steps = {step.title: (step.status, step.summary) for step in run.steps}
    assert steps["Write · notes.txt"] in (("done", "Wrote 2 lines"), ("done", "Wrote 8 bytes"))
    assert steps["Edit · notes.txt"] == ("done", "+2 -1 lines")
    assert [step.summary for step in run.steps if step.status == "failed"] == ["No rule to make it"]
    assert (steps["Write"][0], steps["Check"][0]) == ("done", "planned")


async def test_the_model_hears_why_it_was_told_no_by_one_who_may_say_so(chips, room, model):
    asker, admin, other = chips.person("member"), chips.person("admin"), chips.person("member")
    for person in (asker, admin, other):
        room.add(person)
    run = await begin(room, "[[run rm -rf ./build]] [[say Left alone.]]", by=asker)
    card = await run.next_card()
    assert set(card.approvers) == {chips.owner.id, admin.id, asker.id}
    with pytest.raises(Refused):
        card.approve(by=other)
    card.deny("use make clean", by=asker)
    assert (await run.ended()).state == "done"
    assert any("use make clean" in request.text for request in model.requests)


async def test_resume_carries_on_across_a_restart_and_runs_nothing_twice(
    bridge, room, model, tmp_path
):
    log = tmp_path / "log"
    model.queue("has now resumed it", f"[[run echo third >> {log}]] [[say All done.]]")
    script = f"[[run echo first >> {log}]] [[run echo second >> {log}; sleep 200]] [[say Never.]]"
    run = await begin(room, f"Count the ducks. {script}")
    await until(lambda: log.exists() and "second" in log.read_text(), "the second command")
    run.pause()
    await room.until(lambda: [step.status for step in run.steps] == ["done", "failed"])
    room.say("[[say Behind it.]]")
    await bridge.kill()
    await bridge.start()
    assert (run.state, run.messages, len(room.runs)) == ("paused", [], 1)
    run.resume()
    assert (await run.ended()).reply == "All done."
    assert (await (await room.next_run()).ended()).reply == "Behind it."
    assert log.read_text().split() == ["first", "second", "third"]
    told = await model.heard("has now resumed it")
    assert "Count the ducks" in told.text and "> Run · echo first" in told.message


async def test_a_pause_before_the_first_answer_keeps_the_request(room, model):
    hold = model.hold()
    run = await begin(room, f"Count the geese. {hold} [[say Seven.]]")
    await hold.reached()
    run.pause()
    run.resume()
    model.queue("has now resumed it", "[[say Seven.]]")
    told = await model.heard("has now resumed it")
    hold.release()
    assert (await run.ended()).reply == "Seven."
    assert "Count the geese" in told.text


async def test_a_stop_while_paused_ends_the_turn_without_a_word(
    chips, plugged_hermes, start_bridge, model
):
    bridge = await start_bridge(plugged_hermes)
    room, hold = chips.home, model.hold()
    run = await begin(room, f"{tool('read_file', path='none')} {hold} [[say Never.]]")
    await hold.reached()
    run.pause()
    with closing(sqlite3.connect(bridge.paths.database)) as state:
        holding = "SELECT 1 FROM active_turns WHERE json_extract(body, '$.run.index') = 1"
        await until(lambda: state.execute(holding).fetchall(), "its run to have stopped")
    run.stop()
    assert (await room.turn("[[say Next.]]")).reply == "Next."
    assert [reply.text for reply in room.replies][1:] == ["Next."]
    assert "was stopped" in model.find("[[say Next.]]")[0].message
