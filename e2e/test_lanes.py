"""Sub-agents and the tools for working together, in the real Hermes."""

import json

import httpx

from chips_hermes.sandbox.chips import ALL_BUT_THE_DIAL
from chips_hermes.sandbox.script import tool
from chips_hermes.sandbox.waiting import until


async def test_a_sub_agent_is_a_lane_with_its_own_steps_and_cost(chips, start_bridge, either):
    await start_bridge(either, capabilities=ALL_BUT_THE_DIAL)
    goal = "[[usage 5000 0]] [[run echo counted]] [[usage 7000 0]] [[say Seven.]]"
    run = await chips.home.turn(tool("delegate_task", goal=goal) + "[[say On it.]]")
    lane = await (await run.next_lane()).run.ended()
    assert (lane.state, lane.summary) == ("done", "Seven.")
    assert [(step.kind, step.summary) for step in lane.steps] == [("shell", "1 line of output")]
    assert sum(usage["input_tokens"] for usage in lane.usage) == 12000
    assert sum(usage["input_tokens"] for usage in run.usage) < 5000
    assert not any(step.kind == "shell" for step in run.steps)


async def test_a_sub_agent_that_began_while_the_bridge_was_away_gets_its_lane(
    chips, start_bridge, either, model
):
    bridge = await start_bridge(either, capabilities=ALL_BUT_THE_DIAL)
    before, within = model.hold(), model.hold()
    goal = f"{within} [[usage 7000 0]] [[say Seven.]]"
    chips.home.say(f"{before} {tool('delegate_task', goal=goal)} [[say On it.]]")
    run = await chips.home.next_run()
    await before.reached()
    await bridge.kill()
    before.release()
    await within.reached()
    await bridge.start()
    within.release()
    lane = await (await run.next_lane()).run.ended()
    await run.ended()
    assert (lane.state, lane.summary, len(run.lanes)) == ("done", "Seven.", 1)
    assert [usage.get("input_tokens") for usage in lane.usage + run.usage].count(7000) == 1


async def test_a_sub_agents_flagged_command_runs_after_one_yes(
    chips, plugged_hermes, start_bridge, model, tmp_path
):
    await start_bridge(plugged_hermes)
    (drafts := tmp_path / "drafts").mkdir()
    hold, goal = model.hold(), f"[[run rm -rf {drafts}]] [[say Gone.]]"
    chips.home.say(f"{tool('delegate_task', goal=goal)} {hold} [[say On it.]]")
    run = await chips.home.next_run()
    while f"rm -rf {drafts}" != (card := await run.next_card()).command:
        card.approve()
    card.approve()
    assert (await card.executed(), drafts.exists()) == ("executed", False)
    hold.release()
    await (await run.next_lane()).run.ended()
    await run.ended()


async def test_a_lane_counts_what_its_sub_agent_spent_while_the_bridge_was_away(
    chips, plugged_hermes, start_bridge, model
):
    bridge = await start_bridge(plugged_hermes, capabilities=ALL_BUT_THE_DIAL)
    away, back = model.hold(), model.hold()
    goal = (
        f"[[usage 1000 0]] [[run true]] {away} [[usage 5000 0]] [[run true]] "
        f"{back} [[usage 7000 0]] [[say Seven.]]"
    )
    chips.home.say(tool("delegate_task", goal=goal) + "[[say On it.]]")
    run = await chips.home.next_run()
    lane = (await run.next_lane()).run
    await away.reached()
    await chips.home.until(lambda: lane.usage)
    await bridge.kill()
    away.release()
    await back.reached()
    await bridge.start()
    back.release()
    await lane.ended()
    await run.ended()
    assert sum(usage["input_tokens"] for usage in lane.usage) == 13000
    assert sum(usage["input_tokens"] for usage in run.usage) < 5000


async def test_a_stopped_lanes_sub_agent_makes_no_more_calls(
    chips, plugged_hermes, start_bridge, model, tmp_path
):
    await start_bridge(plugged_hermes, capabilities=ALL_BUT_THE_DIAL)
    hold = model.hold()
    goal = f"Sweep up. {hold} [[run touch {tmp_path}/made]] [[say Swept.]]"
    chips.home.say(tool("delegate_task", goal=goal) + "[[say On it.]]")
    run = await chips.home.next_run()
    lane = await run.next_lane()
    await hold.reached()
    await chips.until(lambda: lane.taken)
    lane.run.stop()
    await (await chips.room_with_agent("Other")).turn("Heard after the Stop")
    hold.release()
    await until(
        lambda: any("stopped this task" in "".join(r.results) for r in model.requests), "it"
    )
    await run.ended()
    assert not (tmp_path / "made").exists()


async def test_one_agent_reviews_another_across_a_crash_and_no_other_chat_has_the_tools(
    chips, plugged_hermes, start_bridge, model
):
    agents = [{"name": "Ada"}, {"name": "Bo", "profile": "research"}]
    bridge = await start_bridge(plugged_hermes, {"agents": agents}, capabilities=ALL_BUT_THE_DIAL)
    await chips.agent("Bo")
    hold = model.hold()
    model.queue("says:\nDraft the ode", f"[[run echo drafted]] {hold} [[say A draft.]]")
    chips.home.say(tool("agent_run", agent="Bo", task="Draft the ode") + "[[result]]")
    run = await chips.home.next_run()
    await hold.reached()
    await bridge.kill()
    await bridge.start()
    hold.release()
    first = json.loads((await run.ended()).reply)
    assert (first["answer"], len(run.lanes)) == ("A draft.", 1)
    assert first["steps"] == ["Run · echo drafted (1 line of output)"]

    model.queue("says:\nMake it rhyme", "[[say It rhymes.]]")
    follow_up = tool("agent_resume", session=first["session"], text="Make it rhyme")
    search = tool("room_search", query="ode")
    assert "hits" in (await chips.home.turn(f"{follow_up} {search} [[result]]")).reply
    assert "A draft." in model.find("says:\nMake it rhyme")[-1].text

    async with httpx.AsyncClient(headers=plugged_hermes.headers, trust_env=False) as http:
        body = {"input": "An outsider speaks", "session_id": "someone-elses"}
        await http.post(f"{plugged_hermes.url}/v1/runs", json=body)
    outside, inside = await model.heard("An outsider speaks"), model.requests[0]
    assert "agent_run" in inside.tools + inside.deferred_tools
    assert "agent_run" not in json.dumps(outside.body["tools"])


async def test_a_sub_agent_that_began_unheard_and_died_with_hermes_gets_its_lane(
    chips, make_hermes, start_bridge, model
):
    hermes = await make_hermes(start=False)
    hermes.install_plugin()
    await hermes.start()
    bridge = await start_bridge(hermes, capabilities=ALL_BUT_THE_DIAL)
    before, within, after = model.hold(), model.hold(), model.hold()
    goal = f"[[run echo counted]] {within} [[say Never.]]"
    chips.home.say(f"{before} {tool('delegate_task', goal=goal)} {after} [[say Never.]]")
    run = await chips.home.next_run()
    await before.reached()
    await bridge.kill()
    before.release()
    await within.reached()
    await hermes.kill()
    await hermes.start()
    await bridge.start()
    assert (await run.ended()).state == "failed"
    (lane,) = await chips.home.until(lambda: chips.home.lanes)
    assert "turn that started it failed" in (await lane.run.ended()).error
