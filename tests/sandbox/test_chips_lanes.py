"""The stand-in Chips: where a task is routed, when it is not, and what its lead is told."""

import pytest

from chips_hermes.sandbox.chips import Refused
from chips_hermes.sandbox.chips.wire import new_id


async def send_task(bare, run, to, key=None, **fields):
    task = {"task_id": new_id("lane"), "to": to.id, "goal": "Count"}
    task["on_behalf_of"] = bare.chips.owner.id
    return await bare.send("task", key, run_id=run.id, **task | fields)


async def own_lane(bare, run):
    await send_task(bare, run, run.agent, home=run.room.id)
    return await run.next_lane()


async def take(bare, lane):
    await bare.send("run.started", run_id=lane.run.id, space_id=lane.run.room.id, goal="Count")


async def test_a_lane_of_ones_own_is_in_each_ack_and_comes_back_as_a_request(chips, bare):
    run = await bare.start()
    task = {"task_id": new_id("lane"), "home": run.room.id, "label": "Counter"}
    assert not chips.rows["Lanes"]
    acks = [await send_task(bare, run, run.agent, key, **task) for key in ("a", "a", "b")]
    (lane,) = run.lanes
    where = {"lane_id": lane.id, "run_id": lane.run.id, "space_id": run.room.id}
    assert [ack["lane"] for ack in acks] == [where] * 3
    assert (await bare.caught_up()).count("run.requested") == 1
    assert (lane.taken, lane.label, run.room.runs) == (False, "Counter", [run])
    assert chips.rows["Lanes"]


async def test_the_lead_hears_each_move_and_the_cost_at_the_end(bare):
    lane = await own_lane(bare, await bare.start())
    await take(bare, lane)
    (await bare.ask(lane.run)).deny()
    cost = {"usd": 0.25, "estimated": True}
    for _ in range(2):
        await bare.send("usage", run_id=lane.run.id, scope="lane", model="m", cost=cost)
    await bare.send("run.completed", run_id=lane.run.id, summary="Seven")
    heard = [await bare.hear("lane.updated") for _ in range(3)]
    assert [news["state"] for news in heard] == ["waiting", "running", "completed"]
    assert [news.get("cost_usd") for news in heard] == [None, None, 0.5]
    assert (heard[-1]["summary"], heard[-1]["delivery"]) == ("Seven", "queued_to_lead")
    assert "run_id" not in heard[-1]


async def test_a_lane_is_completed_with_no_start_and_only_usage_is_its_cost(bare):
    lane = await own_lane(bare, await bare.start())
    cost = {"usd": 1, "estimated": True}
    await bare.send("run.completed", run_id=lane.run.id, summary="Seven", cost=cost)
    (news,) = lane.updates
    assert (news["state"], "cost_usd" in news) == ("completed", False)


@pytest.mark.parametrize(
    ("spoil", "why"),
    [
        (lambda chips: {"on_behalf_of": chips.main.id}, "is not a person here"),
        (lambda chips: {"on_behalf_of": chips.person("admin").id}, "is not in this space"),
        (lambda chips: {"to": "Scout"}, "no harness or agent Scout"),
        (lambda chips: {"to": chips.owner.id}, "no harness or agent"),
        (lambda chips: {"home": chips.home.id}, "not a space the specialist is in"),
        (lambda chips: {"home": new_id("spc")}, "not a space of yours"),
    ],
)
async def test_a_task_that_cannot_be_routed_is_acked_and_becomes_a_step(chips, bare, spoil, why):
    run = await bare.start()
    task = {"task_id": new_id("lane"), "goal": "Count", "on_behalf_of": chips.owner.id}
    task |= {"to": chips.other_agent("Scout").id} | spoil(chips)
    ack = await bare.send("task", run_id=run.id, **task)
    assert (ack["frame"], "lane" in ack, run.lanes) == ("ack", False, [])
    step = await bare.hear("step.log")
    assert (step["step_id"], step["status"]) == (task["task_id"] + "-flattened", "done")
    assert why in step["title"]


async def test_a_lane_id_is_its_leads_own(chips, bare):
    theirs = chips.others.delegate(chips.other_agent("Scout"), chips.main, "Count")
    run = await bare.start()
    assert "lane" not in await send_task(bare, run, run.agent, task_id=theirs.id)
    assert "another lead" in run.steps[0].title


async def test_only_depth_bounds_a_chain_within_one_harness(bare):
    run = await bare.start()
    for _ in range(3):
        run = (await own_lane(bare, run)).run
    assert "lane" not in await send_task(bare, run, run.agent)
    assert "4 deep" in run.steps[0].title


async def test_a_task_back_to_a_harness_in_the_chain_is_a_loop(chips, bare):
    scout, run = chips.other_agent("Scout"), await bare.start()
    await send_task(bare, run, scout)
    lane = await run.next_lane()
    with pytest.raises(Refused, match="already in this chain"):
        chips.others.delegate(scout, await bare.seat("second"), "Back", within=lane.run)


async def test_anothers_task_arrives_in_the_room_that_our_agent_is_in(chips, bare):
    scout, guest = chips.other_agent("Scout"), chips.person("guest")
    lane = chips.others.delegate(
        scout, chips.harness, "Count", on_behalf_of=guest, autonomy=3, constraints=["Quickly"]
    )
    asked = await bare.hear("run.requested")
    assert (asked["space_id"], asked["run_id"]) == (chips.home.id, lane.run.id)
    assert (asked["specialist_id"], asked["agent_id"]) == (bare.id, chips.main.id)
    assert (asked["on_behalf_of"], asked["requested_by"]) == (guest.id, scout.id)
    assert (asked["autonomy"], asked["constraints"]) == (3, ["Quickly"])
    assert [hop["participant_id"] for hop in asked["trail"]] == [guest.id, scout.harness.id]
    assert (len(chips.faults), chips.rows["Lanes"]) == (1, False)
    await take(bare, lane)
    await bare.send("run.completed", run_id=lane.run.id, summary="Seven")
    assert (lane.updates[-1]["summary"], chips.faults) == ("Seven", [])


async def test_a_free_agent_works_in_a_new_room_and_only_its_answer_comes_back(chips, bare):
    run = await bare.start()
    ack = await send_task(bare, run, chips.other_agent("Scout"))
    lane = await run.next_lane()
    assert ack["lane"]["space_id"] == lane.run.room.id != run.room.id
    chips.others.take(lane)
    assert lane.taken
    chips.others.step(lane, "Counting")
    chips.others.finish(lane, "Seven", cost=0.5, files={"sum.txt": "7"})
    assert (await bare.caught_up())[-2:] == ["task", "lane.updated"]
    done = bare.unread[-1]["event"]
    assert (done["summary"], done["cost_usd"]) == ("Seven", 0.5)
    url = done["attachments"][0]["url"].removeprefix(chips.url)
    assert await bare.call("GET", url) == (200, b"7")


async def test_a_lanes_error_does_not_reach_its_lead(chips, bare):
    run = await bare.start()
    await send_task(bare, run, chips.other_agent("Scout"))
    chips.others.fail(await run.next_lane(), "No abacus")
    news = await bare.hear("lane.updated")
    assert (news["state"], news["delivery"]) == ("failed", "failed")
    assert "abacus" not in str(news)


async def test_a_child_is_a_new_agent_in_a_new_room(chips, bare):
    run = await bare.start()
    await send_task(bare, run, run.agent, child={"label": "Counter"})
    child = await chips.agent("Counter")
    assert (await bare.hear("run.requested"))["space_id"] == child.room.id != run.room.id


@pytest.mark.parametrize("stop", [lambda run: run.stop(), lambda run: run.room.archive()])
async def test_a_stop_ends_every_open_lane_below_even_under_a_finished_one(bare, stop):
    run = await bare.start((await bare.seat("lead")).room)
    finished = await own_lane(bare, run)
    await take(bare, finished)
    below = await own_lane(bare, finished.run)
    await bare.send("run.completed", run_id=finished.run.id, summary="Seven")
    stop(run)
    cancels = [await bare.hear("run.cancel") for _ in range(2)]
    assert (cancels[1]["run_id"], cancels[1]["by"]) == (below.run.id, "system")
    assert (finished.state, below.state) == ("completed", "cancelled")


async def test_a_lane_outlives_its_lead_and_can_be_stopped_alone(chips, bare):
    run = await bare.start()
    lane = await own_lane(bare, run)
    await bare.send("run.failed", run_id=run.id, error="Gone")
    assert "left open" in chips.faults[0]
    lane.run.stop()
    assert (await bare.hear("lane.updated"))["state"] == "cancelled"


async def test_a_lanes_card_goes_to_its_person_where_the_owner_is_not(chips, bare):
    member = chips.person("member")
    await bare.register("free")
    free = await chips.agent("free")
    lane = chips.others.delegate(chips.other_agent("Scout"), free, "Count", on_behalf_of=member)
    await take(bare, lane)
    assert (await bare.ask(lane.run)).approvers == [member.id]
