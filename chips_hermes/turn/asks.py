"""Approvals. Nothing but a yes from Chips, to the card that shows it, ever allows an action.

    QUEUED -> SHOWN -> DECIDED -> ANSWERING -> ALLOWED -> (outcome reported)

Where Hermes gives its asks no ids, an answer goes to the oldest. So one card is shown at a time,
it expires a little before Hermes stops waiting, a yes is never sent late, and when the order is
in doubt the whole line is denied.
"""

import math

from chips_hermes.chips import ids
from chips_hermes.chips.outgoing import (
    ApprovalRequest,
    Post,
)
from chips_hermes.hermes.events import SAME_MOMENT, Asked, Responded
from chips_hermes.turn import cards, holds, steps
from chips_hermes.turn.effects import Answer
from chips_hermes.turn.happenings import Answered, Decided
from chips_hermes.turn.move import Move
from chips_hermes.turn.state import Ask, Stage, Step, Turn

TOO_LATE = "Hermes was no longer waiting for this answer."
_UNSEEN = f"Hermes was given the yes. {steps.UNSEEN}"
_CANNOT_SHOW = (
    "Hermes asked to do something that could not be shown here in full, so it was denied. "
    "Ask again if you want it done."
)
_RETRY = 0.25
_OPEN = (Stage.QUEUED, Stage.SHOWN)


def on_asked(move: Move, asked: Asked) -> None:
    turn = move.turn
    if asked.request_id:
        if asked.request_id in turn.known_asks:
            return
        turn.known_asks = [*turn.known_asks[-49:], asked.request_id]
    elif asked.polled:
        if asked.timestamp <= turn.newest_ask + SAME_MOMENT:
            return
        if asked.command:  # Then only one call is open, and it is this one.
            for earlier in list(turn.asks):
                _settle(move, earlier)
    turn.newest_ask = max(turn.newest_ask, asked.timestamp)
    allowed = holds.take_yes_for(turn, asked.command)
    turn.asks.append(
        Ask(
            id=allowed or ids.derive("apr", turn.id, move.number()),
            stage=Stage.DECIDED if allowed else Stage.QUEUED,
            yes=bool(allowed),
            asked=asked,
            step=_step_behind(turn, asked),
            beside=[step.id for step in turn.steps],
            doomed=any(ask.doomed and not ask.over for ask in turn.asks),
        )
    )


def on_decided(move: Move, decided: Decided) -> None:
    if holds.on_decided(move, decided):
        return
    ask = _find(move.turn, decided.approval)
    if ask and ask.stage is Stage.SHOWN:
        ask.stage, ask.yes = Stage.DECIDED, decided.decision == "approved"
        if not ask.yes:
            _mark_denied(move.turn, ask, decided.decision == "expired")
    if decided.decision != "denied" and not (ask and ask.yes):
        edited = decided.decision == "edited"
        why = "Hermes cannot run an edited action, so it was denied." if edited else TOO_LATE
        cards.report(move, decided.approval, "skipped", why)


def on_answered(move: Move, answered: Answered) -> None:
    turn, ask = move.turn, _find(move.turn, answered.approval)
    if ask is None or ask.stage is not Stage.ANSWERING:
        return
    if answered.result in ("gone", "early") and not ask.asked.request_id:
        turn.owed = max(turn.owed - 1, 0)
    ask.repeated |= answered.result == "unknown"
    if answered.result in ("early", "unknown") and not ask.over:
        ask.stage, ask.retry_at = Stage.DECIDED, move.now + _RETRY
    elif not ask.yes:
        turn.asks.remove(ask)
    elif answered.result == "taken" or ask.repeated:
        ask.stage = Stage.ALLOWED
        if ask.over or ask.outcome or ask.step is None:
            _settle(move, ask)
    elif ask.asked.request_id or ask.over:
        _settle(move, ask, answering=False)
    else:
        ask.stage, ask.doomed = Stage.DECIDED, True  # It may still stand in Hermes's line.


def on_responded(move: Move, event: Responded) -> None:
    """An answer that the bridge did not give was given in Hermes."""
    turn = move.turn
    waiting = [ask for ask in turn.asks if ask.stage is not Stage.ALLOWED and not ask.over]
    if event.request_id:
        settled = [ask for ask in waiting if ask.asked.request_id == event.request_id]
    elif turn.owed:
        turn.owed -= 1
        return
    else:
        settled = waiting[: max(event.resolved, 1)]
    for ask in settled:
        if ask.stage is not Stage.ANSWERING:
            _settle(move, ask, allowed=event.choice != "deny")


def on_step_closed(move: Move, step: Step, failed: bool) -> None:
    for ask in list(move.turn.asks):
        if ask.step == step.id:
            ask.outcome = "failed" if failed else "executed"
        if step.id in ask.beside:
            ask.beside.remove(step.id)
            if not ask.beside or (ask.stage is Stage.ALLOWED and ask.outcome):
                _settle(move, ask)


def on_blind(move: Move) -> None:
    """No more will be heard of the steps that are open."""
    for ask in list(move.turn.asks):
        ask.step, ask.beside = None, []
        if ask.stage is Stage.ALLOWED:
            _settle(move, ask)


def on_resumed(move: Move) -> None:
    for ask in list(move.turn.asks):
        on_answered(move, Answered(ask.id, "unknown"))


def on_run_ended(move: Move, cut_short: bool) -> None:
    holds.on_run_ended(move, cut_short)
    for ask in list(move.turn.asks):
        if cut_short and ask.step:
            ask.outcome = ask.outcome or "failed"
        _settle(move, ask)


def due(turn: Turn) -> float | None:
    times = [
        ask.retry_at if ask.stage is Stage.DECIDED else _before(ask, 0.5)
        for ask in _in_play(turn)
        if ask.stage in (*_OPEN, Stage.DECIDED)
    ]
    return min(times, default=None)


def proceed(move: Move) -> None:
    for ask in _in_play(move.turn):
        if ask.stage in _OPEN:
            if ask.doomed or move.turn.halting_since or move.now >= _before(ask, 0.5):
                _withdraw(move, ask)
                _mark_denied(move.turn, ask, expired=not move.turn.halting_since)
            elif ask.stage is Stage.QUEUED:
                _show(move, ask)
        if ask.stage is Stage.DECIDED and move.now >= ask.retry_at:
            _answer(move, ask)


def _in_play(turn: Turn) -> list[Ask]:
    waiting = [ask for ask in turn.asks if ask.stage is not Stage.ALLOWED]
    return [ask for ask in waiting if ask.asked.request_id or ask is waiting[0]]


def _before(ask: Ask, margins: float) -> float:
    return ask.asked.deadline - min(5, ask.asked.patience / 4) * margins


def _show(move: Move, ask: Ask) -> None:
    card = cards.card_for(ask.asked)
    if card is None:
        ask.stage, ask.doomed = Stage.DECIDED, not (ask.asked.command or ask.asked.request_id)
        move.send(Post, f"{ask.id}:unshown", text=_CANNOT_SHOW)
        return
    ask.stage, ask.matters = Stage.SHOWN, card.matters
    move.send(
        ApprovalRequest,
        ask.id,
        approval_id=ask.id,
        step_id=ask.step,
        expires_at=_before(ask, 1),
        **dict(card),
    )


def _answer(move: Move, ask: Ask) -> None:
    turn, named = move.turn, ask.asked.request_id
    by = _before(ask, 0.25)
    if not named and (move.now >= by or ask.doomed):
        for each in turn.asks:
            each.doomed = each.stage is not Stage.ALLOWED
    if ask.yes and (ask.doomed or turn.halting_since):
        _report_unsent(move, ask)
        ask.yes = False
    ask.stage = Stage.ANSWERING
    turn.owed += not named
    move.do(
        Answer(
            run=turn.run or "",
            approval=ask.id,
            yes=ask.yes,
            request_id=named,
            every=ask.doomed,
            newest=turn.newest_ask + SAME_MOMENT,
            strict=(ask.repeated or (ask.yes and not turn.watched)) and not ask.doomed,
            by=math.inf if ask.doomed else by,
        )
    )


def _settle(move: Move, ask: Ask, *, allowed: bool = False, answering: bool = True) -> None:
    """Hermes is past this ask."""
    if ask.stage is Stage.ANSWERING and answering:
        ask.over = True
        return
    move.turn.asks.remove(ask)
    if ask.stage is Stage.ALLOWED:
        cards.report(move, ask.id, ask.outcome or "executed", None if ask.outcome else _UNSEEN)
    elif ask.yes:
        _report_unsent(move, ask)
    else:
        _withdraw(move, ask, allowed)


def _withdraw(move: Move, ask: Ask, allowed: bool = False) -> None:
    # A card that matters stays until a person answers it or it expires: that is Chips's rule.
    if ask.stage is Stage.SHOWN and not ask.matters and not move.turn.stopped:
        cards.close(move, ask.id, "approved" if allowed else "denied", "Settled in Hermes.")
        if allowed:
            cards.report(move, ask.id, "executed", "It was allowed in Hermes.")
    ask.stage = Stage.DECIDED


def _report_unsent(move: Move, ask: Ask) -> None:
    if ask.repeated:
        cards.report(
            move, ask.id, ask.outcome or "failed", "It is not known whether the yes arrived."
        )
    else:
        cards.report(move, ask.id, "skipped", TOO_LATE)


def _mark_denied(turn: Turn, ask: Ask, expired: bool) -> None:
    for step in turn.steps:
        if ask.beside == [step.id] and step.kind != "handoff":
            step.denied = "Nobody allowed it in time." if expired else "It was not allowed."


def _step_behind(turn: Turn, asked: Asked) -> str | None:
    bound = {ask.step for ask in turn.asks}
    free = [step for step in turn.steps if step.id not in bound and step.tool != steps.SUBAGENT]
    start = " ".join(asked.command.split())[:30]
    likely = [step for step in free if start in step.title] or free
    return likely[0].id if likely else None


def _find(turn: Turn, approval: str) -> Ask | None:
    return next((ask for ask in turn.asks if ask.id == approval), None)
