"""Approvals. An action is allowed only by a yes to the card that shows it, or by a waiver.

    QUEUED -> SHOWN -> DECIDED -> ANSWERING -> ALLOWED -> (outcome reported)

Where Hermes gives its asks no ids, an answer goes to the oldest. So one card is shown at a time,
it expires a little before Hermes stops waiting, a yes is never sent late, and when the order is
in doubt the whole line is denied.
"""

import math

from chips_hermes.chips import ids
from chips_hermes.chips.outgoing import Outcome, Post
from chips_hermes.hermes.events import SAME_MOMENT, Asked, Responded
from chips_hermes.hermes_plugin import reserved
from chips_hermes.turn import cards, steering, steps, tool_gates
from chips_hermes.turn.effects import AnswerApproval, SendAnswer
from chips_hermes.turn.inputs import AboutToAnswer, Answered, Decided
from chips_hermes.turn.state import Approval, Stage, Step, Turn
from chips_hermes.turn.transition import Transition

TOO_LATE = "Hermes was no longer waiting for this answer."
_UNSEEN = f"Hermes was given the yes. {steps.UNSEEN}"
_CANNOT_SHOW = (
    "Hermes asked to do something that could not be shown here in full, so it was denied. "
    "Ask again if you want it done."
)
_RETRY = 0.25
_OPEN = (Stage.QUEUED, Stage.SHOWN)


def on_asked(transition: Transition, asked: Asked) -> None:
    turn = transition.turn
    if asked.request_id:
        if asked.request_id in turn.run.known_asks:
            return
        turn.run.known_asks = [*turn.run.known_asks[-49:], asked.request_id]
    elif asked.polled:
        if asked.timestamp <= turn.run.newest_ask + SAME_MOMENT:
            return
        if asked.command:  # Then only one call is open, and it is this one.
            for earlier in list(turn.run.approvals):
                _settle(transition, earlier)
    turn.run.newest_ask = max(turn.run.newest_ask, asked.timestamp)
    allowed = tool_gates.take_yes_for(turn, asked.command)
    turn.run.approvals.append(
        Approval(
            id=allowed or ids.derive("apr", turn.id, transition.number()),
            stage=Stage.DECIDED if allowed else Stage.QUEUED,
            yes=bool(allowed),
            asked=asked,
            step=_step_behind(transition, asked),
            beside=[step.id for step in turn.run.steps],
            deny_all=any(ask.deny_all and not ask.over for ask in turn.run.approvals),
        )
    )


def on_decided(transition: Transition, decided: Decided) -> None:
    if tool_gates.on_decided(transition, decided):
        return
    ask = _find(transition.turn, decided.approval)
    if ask and ask.stage is Stage.SHOWN:
        yes = decided.decision == "approved"
        for_a_person = _is_reserved(transition, ask) or transition.terms.needs_a_person(
            flagged=True
        )
        if again := cards.ask_again(
            transition, decided, matters=ask.matters, flagged=True, for_a_person=for_a_person
        ):
            ask.id, ask.stage, ask.strict = again, Stage.QUEUED, True
            return
        ask.stage, ask.yes = Stage.DECIDED, yes
        if not yes:
            _mark_denied(transition.turn, ask, decided.decision == "expired")
        elif ask.rule:
            cards.keep_yes(transition, ask.rule, ask.asked.command, decided.scope)
    if decided.reason:
        steering.on_reason(transition, decided.approval, decided.reason)
    if decided.decision != "denied" and not (ask and ask.yes):
        edited = decided.decision == "edited"
        why = "Hermes cannot run an edited action, so it was denied." if edited else TOO_LATE
        cards.report(transition, decided.approval, "skipped", why)


def on_about_to_answer(transition: Transition, about: AboutToAnswer) -> None:
    """Make the last check before an answer is sent, and permit it if it still holds."""
    turn, answer, since = transition.turn, about.answer, about.waiting_since
    ask = _find(turn, answer.approval)
    if ask is None or ask.stage is not Stage.ANSWERING:
        return
    unnamed = answer.request_id is None
    could_stray = unnamed and ((since or 0) > answer.newest or transition.now >= answer.by)
    taken_back = ask.yes and (turn.stopped or turn.run.halting_since or ask.over)
    if unnamed and answer.strict and since is None:
        on_answered(transition, Answered(ask.id, "gone"))
    elif could_stray or taken_back:
        on_answered(transition, Answered(ask.id, "early"))
    else:
        transition.do(SendAnswer("once" if ask.yes else "deny"))


def on_answered(transition: Transition, answered: Answered) -> None:
    turn, ask = transition.turn, _find(transition.turn, answered.approval)
    if ask is None or ask.stage is not Stage.ANSWERING:
        return
    if answered.result in ("gone", "early") and not ask.asked.request_id:
        turn.run.pending_acks = max(turn.run.pending_acks - 1, 0)
    ask.repeated |= answered.result == "unknown"
    if answered.result in ("early", "unknown") and not ask.over:
        ask.stage, ask.retry_at = Stage.DECIDED, transition.now + _RETRY
    elif not ask.yes:
        turn.run.approvals.remove(ask)
    elif answered.result == "taken" or ask.repeated:
        ask.stage = Stage.ALLOWED
        if ask.over or ask.outcome or ask.step is None:
            _settle(transition, ask)
    elif ask.asked.request_id or ask.over:
        _settle(transition, ask, answering=False)
    else:
        ask.stage, ask.deny_all = Stage.DECIDED, True  # It may still stand in Hermes's line.


def on_refused(transition: Transition, approval: str) -> None:
    """Close an ask whose answer Hermes would not read. The caller has the run stopped."""
    ask = _find(transition.turn, approval)
    if ask is None or ask.stage is not Stage.ANSWERING:
        return
    transition.run.approvals.remove(ask)
    if ask.yes:
        _report_unsent(transition, ask, "Hermes refused the answer, so nothing was allowed.")


def on_responded(transition: Transition, event: Responded) -> None:
    """Settle the asks that someone answered in Hermes itself."""
    turn = transition.turn
    waiting = [ask for ask in turn.run.approvals if ask.stage is not Stage.ALLOWED and not ask.over]
    if event.request_id:
        settled = [ask for ask in waiting if ask.asked.request_id == event.request_id]
    elif turn.run.pending_acks:
        turn.run.pending_acks -= 1
        return
    else:
        settled = waiting[: max(event.resolved, 1)]
    for ask in settled:
        if ask.stage is not Stage.ANSWERING:
            _settle(transition, ask, allowed=event.choice != "deny")


def on_step_closed(transition: Transition, step: Step, failed: bool) -> None:
    for ask in list(transition.run.approvals):
        if ask.step == step.id:
            ask.outcome = "failed" if failed else "executed"
        if step.id in ask.beside:
            ask.beside.remove(step.id)
            if not ask.beside or (ask.stage is Stage.ALLOWED and ask.outcome):
                _settle(transition, ask)


def on_blind(transition: Transition) -> None:
    """Stop waiting for the open steps, of which no more will be heard."""
    for ask in list(transition.run.approvals):
        ask.step, ask.beside = None, []
        if ask.stage is Stage.ALLOWED:
            _settle(transition, ask)


def on_resumed(transition: Transition) -> None:
    for ask in list(transition.run.approvals):
        on_answered(transition, Answered(ask.id, "unknown"))


def on_run_ended(transition: Transition, cut_short: bool) -> None:
    tool_gates.on_run_ended(transition, cut_short)
    for ask in list(transition.run.approvals):
        if cut_short and ask.step:
            ask.outcome = ask.outcome or "failed"
        _settle(transition, ask)


def due(turn: Turn) -> float | None:
    times = [
        ask.retry_at if ask.stage is Stage.DECIDED else _before(ask, 0.5)
        for ask in _in_play(turn)
        if ask.stage in (*_OPEN, Stage.DECIDED)
    ]
    return min(times, default=None)


def proceed(transition: Transition) -> None:
    for ask in _in_play(transition.turn):
        if ask.stage in _OPEN:
            if ask.deny_all or transition.run.halting_since or transition.now >= _before(ask, 0.5):
                _withdraw(transition, ask)
                _mark_denied(transition.turn, ask, expired=not transition.run.halting_since)
            elif ask.stage is Stage.QUEUED:
                _show(transition, ask)
        if ask.stage is Stage.DECIDED and transition.now >= ask.retry_at:
            _answer(transition, ask)


def _in_play(turn: Turn) -> list[Approval]:
    waiting = [ask for ask in turn.run.approvals if ask.stage is not Stage.ALLOWED]
    return [ask for ask in waiting if ask.asked.request_id or ask is waiting[0]]


def _before(ask: Approval, margins: float) -> float:
    return ask.asked.deadline - min(5, ask.asked.patience / 4) * margins


def _show(transition: Transition, ask: Approval) -> None:
    card = cards.card_for(ask.asked, transition.run.steps, strict=ask.strict)
    if card is None or not cards.fits(ask.id, card):
        ask.stage, ask.deny_all = Stage.DECIDED, not (ask.asked.command or ask.asked.request_id)
        transition.send(Post, f"{ask.id}:unshown", text=_CANNOT_SHOW)
        return
    ask.matters, ask.rule = card.matters, cards.rule_for_flagged(card)
    waiver = transition.terms.waiver(card.preview.body, ask.rule)
    if waiver and not _is_reserved(transition, ask):
        ask.stage, ask.yes, ask.waived = Stage.DECIDED, True, True
        steps.note_waiver(transition, ask.step, card.preview.body, waiver)
        return
    ask.stage = Stage.SHOWN
    cards.show(transition, ask.id, card, ask.step, _before(ask, 1))


def _is_reserved(transition: Transition, ask: Approval) -> bool:
    card = cards.card_for(ask.asked, transition.run.steps)
    return reserved.is_run_by(card.preview.body if card else ask.asked.command)


def _answer(transition: Transition, ask: Approval) -> None:
    turn, named = transition.turn, ask.asked.request_id
    by = _before(ask, 0.25)
    if not ask.repeated:
        ask.newest_then = turn.run.newest_ask
    # If the first yes did arrive, a second would go to an ask that was raised since.
    overtaken = ask.yes and turn.run.newest_ask > max(ask.newest_then, ask.asked.timestamp)
    if not named and (transition.now >= by or ask.deny_all or overtaken):
        for each in turn.run.approvals:
            each.deny_all = each.stage is not Stage.ALLOWED
    if ask.yes and (ask.deny_all or turn.run.halting_since):
        _report_unsent(transition, ask)
        ask.yes = False
    ask.stage = Stage.ANSWERING
    turn.run.pending_acks += not named
    transition.do(
        AnswerApproval(
            run=turn.run.id or "",
            approval=ask.id,
            request_id=named,
            every=ask.deny_all,
            newest=turn.run.newest_ask + SAME_MOMENT,
            strict=(ask.repeated or (ask.yes and not turn.run.watched)) and not ask.deny_all,
            by=math.inf if ask.deny_all else by,
            generation=ask.asked.execution_generation,
        )
    )


def _settle(
    transition: Transition, ask: Approval, *, allowed: bool = False, answering: bool = True
) -> None:
    """Close an ask that Hermes is past."""
    if ask.stage is Stage.ANSWERING and answering:
        ask.over = True
        return
    transition.run.approvals.remove(ask)
    if ask.stage is Stage.ALLOWED:
        _report(transition, ask, ask.outcome or "executed", None if ask.outcome else _UNSEEN)
    elif ask.yes:
        _report_unsent(transition, ask)
    else:
        _withdraw(transition, ask, allowed)


def _withdraw(transition: Transition, ask: Approval, allowed: bool = False) -> None:
    # A card that matters stays until a person answers it or it expires: that is Chips's rule.
    if ask.stage is Stage.SHOWN and not ask.matters and not transition.turn.stopped:
        cards.close(transition, ask.id, "approved" if allowed else "denied", "Settled in Hermes.")
        if allowed:
            cards.report(transition, ask.id, "executed", "It was allowed in Hermes.")
    ask.stage = Stage.DECIDED


def _report_unsent(transition: Transition, ask: Approval, why: str = TOO_LATE) -> None:
    if ask.repeated:
        _report(
            transition, ask, ask.outcome or "failed", "It is not known whether the yes arrived."
        )
    else:
        _report(transition, ask, "skipped", why)


def _report(transition: Transition, ask: Approval, outcome: Outcome, detail: str | None) -> None:
    if not ask.waived:
        cards.report(transition, ask.id, outcome, detail)


def _mark_denied(turn: Turn, ask: Approval, expired: bool) -> None:
    for step in turn.run.steps:
        if ask.beside == [step.id] and step.kind != "handoff":
            step.denied = "Nobody allowed it in time." if expired else "It was not allowed."


def _step_behind(transition: Transition, asked: Asked) -> str | None:
    turn = transition.turn
    bound = {ask.step for ask in turn.run.approvals}
    free = [step for step in turn.run.steps if step.id not in bound and step.tool != steps.SUBAGENT]
    start = steps.detail(transition, asked.command)[:30]
    exact = [step for step in free if step.masked and step.masked == asked.command]
    likely = exact or [step for step in free if start in step.title] or free
    return likely[0].id if likely else None


def _find(turn: Turn, approval: str) -> Approval | None:
    return next((ask for ask in turn.run.approvals if ask.id == approval), None)
