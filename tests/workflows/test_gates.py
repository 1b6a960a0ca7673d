"""A gate in a room: its card, whose answer counts, and its deadline."""

import pytest

from chips_hermes.errors import BridgeError
from tests.workflows.designs import agent, gate, output

DRAFT = agent("a", prompt="[[say The draft.]]")


async def waiting(flows, room, **fields):
    run = await flows.start(DRAFT, gate("g", "a", "Publish?", **fields), output("o", "g"))
    return run, await next_card(room)


async def next_card(room):
    return (await (await room.next_run()).ended()).cards[0]


async def test_a_card_shows_the_draft_and_lasts_across_a_restart(flows, bridge, room, hermes22):
    run, card = await waiting(flows, room, context="For {{ out.a.word_count }} words.")
    assert card.text.splitlines() == [
        "Publish?",
        'Approve goes on with the answer "yes". Deny ends the run.',
        *("For 2 words.", "", "The draft."),
    ]
    assert card.matters and card.expires_in > 3 * 24 * 3600 - 60
    assert hermes22.statuses() == ["completed"] and "waits for an answer" in card.run.summary
    await bridge.stop()
    card.approve()
    await bridge.start()
    assert (await flows.reaches(run, "done"))["answers"] == {"g": "yes"}
    assert ((await room.next_reply()).text, await card.executed()) == ("The draft.", "executed")


async def test_deny_publishes_nothing_whatever_the_options(flows, room):
    run, card = await waiting(flows, room, options=["ship", "edit"])
    assert f"!workflow approve {run} g edit" in card.text
    card.deny()
    assert (await flows.reaches(run, "rejected"))["deliveries"] == []


async def test_deny_sends_its_reason_back_to_the_step_to_redo(flows, room, model):
    run, card = await waiting(flows, room, options=["ship", "revise"], redo={"revise": "a"})
    card.deny("Make it rhyme.")
    (await next_card(room)).approve()
    record = await flows.reaches(run, "done")
    assert (record["attempts"], record["answers"]) == ({"a": 2}, {"g": "ship"})
    assert "> The draft." in (await model.heard("Make it rhyme.")).text


async def test_an_answer_elsewhere_settles_the_gate_once(flows, room):
    run, card = await waiting(flows, room)
    await flows.call("approve", run=run, gate="g", answer="YES")
    assert (await room.next_reply()).text == "The draft."
    with pytest.raises(BridgeError, match="answered already"):
        await flows.call("approve", run=run, gate="g", answer="no")
    card.approve()
    assert "answered already" in (await room.next_reply()).text
    assert await card.executed() == "skipped"
    assert len((await flows.reaches(run, "done"))["deliveries"]) == 1


async def test_a_rules_yes_does_not_count_and_the_room_is_offered_the_command(flows, room, chips):
    chips.set_autonomy(3, cap=3)
    run, card = await waiting(flows, room)
    assert (card.decided_by, await card.executed()) == ("rule", "skipped")
    assert f"`!workflow approve {run} g yes`" in (await room.next_reply()).text
    await flows.reaches(run, "awaiting_approval")
    room.say(f"!workflow approve {run} g yes")
    await flows.reaches(run, "done")
    assert (await room.next_reply()).text == "The draft."


async def test_only_an_approver_answers_by_command(flows, room, chips):
    member, admin = chips.person("member"), chips.person("admin")
    run, _ = await waiting(flows, room)
    room.say(f"!workflow approve {run} g yes", by=member)
    assert "Only my owner" in (await room.next_reply()).text
    room.add(admin)
    named, card = await waiting(flows, room, approvers=["admin"])
    assert card.approvers == [admin.id]
    room.say(f"!workflow approve {named} g yes", by=member)
    assert "approvers are: role:admin" in (await room.next_reply()).text
    room.say(f"!workflow approve {named} g yes", by=admin)
    assert (await flows.reaches(named, "done"))["steps"]["g"]["answered_by"] == admin.id


async def test_a_guests_yes_does_not_count_even_if_named_and_allowed(flows, bridge, room, chips):
    bridge.configure({"allow": ["owner", "guest"]})
    await bridge.restart()
    guest = chips.person("guest")
    room.add(guest)
    run, card = await waiting(flows, room, approvers=[guest.id, "owner"])
    card.approve(by=guest)
    assert "never a guest" in (await room.next_reply()).text
    (await next_card(room)).approve()
    assert (await flows.reaches(run, "done"))["steps"]["g"]["answered_by"] == chips.owner.id


async def test_a_gate_fails_by_itself_at_its_deadline_and_a_late_answer_is_told(flows, room, clock):
    run, card = await waiting(flows, room, timeout_minutes=60)
    clock.advance(3600)
    assert "approval timed out" in (await (await room.next_run()).ended()).error
    card.approve()
    assert "too late" in (await room.next_reply()).text and await card.executed() == "skipped"
    assert (await flows.reaches(run, "failed"))["error"]["msg"] == "approval timed out"


async def test_escalate_asks_the_owner_for_as_long_again(flows, room, clock, chips):
    room.add(admin := chips.person("admin"))
    run, card = await waiting(
        flows, room, timeout_minutes=10, on_timeout="escalate", approvers=["admin"]
    )
    clock.advance(600)
    second = await next_card(room)
    assert (card.approvers, second.approvers) == ([admin.id], [chips.owner.id])
    assert 590 < second.expires_in <= 600
    second.approve()
    await flows.reaches(run, "done")


async def test_a_card_that_chips_expires_is_asked_anew(flows, room):
    run, card = await waiting(flows, room)
    card.expire()
    (await next_card(room)).approve()
    await flows.reaches(run, "done")
