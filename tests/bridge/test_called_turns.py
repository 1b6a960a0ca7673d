"""A feature calls for a turn, and shows a card, with no message behind either."""

from chips_hermes.chips import ids
from chips_hermes.chips.outgoing import (
    Action,
    ApprovalExecuted,
    ApprovalRequest,
    Preview,
    RunStarted,
)
from chips_hermes.sandbox.waiting import until
from chips_hermes.turn.request import Request


def call(bridge, room, words, **fields):
    turn, now = ids.derive("run", words), bridge.parts.runtime.clock.now()
    request = Request(turn=turn, at=now, goal="A step", words=words, origin="tests", **fields)
    bridge.parts.turns.add(bridge.conversation(room), request)
    return turn


async def outcome_of(bridge, turn):
    await until(lambda: bridge.parts.history.outcome(turn), "the turn to end")
    return bridge.parts.history.outcome(turn)


async def test_its_outcome_is_stored_and_calling_twice_is_one_turn(bridge, room, hermes22):
    turn = call(bridge, room, "[[say The result.]]")
    await outcome_of(bridge, turn)
    await bridge.restart()
    call(bridge, room, "[[say The result.]]")
    outcome = await outcome_of(bridge, turn)
    assert (outcome.origin, outcome.status, outcome.reply) == ("tests", "completed", "The result.")
    failed = await outcome_of(bridge, call(bridge, room, "[[fail 400]]"))
    assert failed.status == "failed" and "could not finish" in failed.error
    assert len(hermes22.posted("/v1/runs")) == 2


async def test_a_session_of_its_own_and_the_rooms_hear_nothing_of_each_other(bridge, room, model):
    await room.turn("said-in-the-room")
    await outcome_of(bridge, call(bridge, room, "said-in-the-step", session="chips-a-step"))
    assert "said-in-the-room" not in (await model.heard("said-in-the-step")).text
    await room.next_run()
    await room.turn("said-after")
    after = (await model.heard("said-after")).text
    assert "said-in-the-room" in after and "said-in-the-step" not in after


async def test_a_chat_turns_words_are_not_kept_in_its_outcome(bridge, room):
    run = await room.turn("[[say Private.]]")
    outcome = await outcome_of(bridge, run.id)
    assert (outcome.origin, outcome.status, outcome.reply) == ("chat", "completed", "")


async def test_a_card_that_is_no_turns_is_answered_to_its_owner_after_a_restart(bridge, room):
    run_id, card_id, decisions = ids.derive("run", "gate"), ids.derive("apr", "gate"), []
    conversation, of_run = bridge.conversation(room), {"run_id": run_id, "approval_id": card_id}
    bridge.parts.outbox.send(
        conversation, RunStarted(idempotency_key="started", run_id=run_id, goal="A gate")
    )
    card = ApprovalRequest(
        idempotency_key="card",
        action=Action(kind="shell.exec", input={"command": "publish"}),
        risk=("destructive",),
        question="Publish it?",
        effect="It is published.",
        preview=Preview(body="publish"),
        expires_at=bridge.parts.runtime.clock.now() + 600,
        **of_run,
    )
    bridge.parts.cards.show("tests", conversation, card)
    shown = await (await room.next_run()).next_card()
    await bridge.stop()
    shown.approve()

    def decided(conversation, decision):
        decisions.append((conversation, decision.decision))
        done = ApprovalExecuted(idempotency_key="done", outcome="executed", **of_run)
        bridge.parts.outbox.send(conversation, done)

    bridge.setups.append(lambda parts: parts.cards.own("tests", decided))
    await bridge.start()
    await shown.executed()
    assert decisions == [(conversation, "approved")]
