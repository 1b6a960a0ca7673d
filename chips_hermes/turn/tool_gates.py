"""Calls that the plugin holds until a person answers: cards, and questions.

The plugin asks again after a restart of the bridge, so an answer is kept until its call has ended.
"""

from chips_hermes.chips import ids, text
from chips_hermes.chips.outgoing import (
    Option,
    Outcome,
    Prompt,
    QuestionAsk,
)
from chips_hermes.hermes.plugin_events import CallEnded, Gated, Questioned
from chips_hermes.turn import cards
from chips_hermes.turn.effects import Allow
from chips_hermes.turn.inputs import Decided, Replied
from chips_hermes.turn.state import Gate, Question, Turn
from chips_hermes.turn.steps import UNSEEN
from chips_hermes.turn.transition import Transition

Verdict = dict[str, object]

_MARGIN = 1.0
_READS = (".read", ".view", ".list", ".search")  # How the kind of each read ends.
_NO = {
    "expired": "nobody gave it in time",
    "edited": "it was answered with an edit, which cannot be run",
    "unshown": "it is too long to show",
}
_UNFIT = "Give a question of up to 2,000 characters, and 2 to 4 options of up to 200 each."


def on_gated(transition: Transition, gated: Gated) -> None:
    if gated.call not in transition.run.gates:
        _open(transition, gated, ids.derive("apr", transition.turn.id, gated.call), strict=False)


def _open(transition: Transition, gated: Gated, id_: str, *, strict: bool) -> None:
    card = cards.card_for_call(gated, strict=strict)
    if card and not cards.fits(id_, card):
        card = None
    matters = bool(card and card.matters)
    transition.run.gates[gated.call] = Gate(
        id=id_,
        matters=matters,
        flagged=(gated.masked or gated.input.get("command", "")) if gated.danger else "",
        rule=None if matters else rule_for(gated),
        decision=None if card else "unshown",
        lenient=gated if card else None,
    )
    if card:
        step = next((step.id for step in transition.run.steps if step.call == gated.call), None)
        cards.show(transition, id_, card, step, gated.deadline - _MARGIN)


def rule_for(gated: Gated) -> str | None:
    """Name what a standing yes covers: this tool, or this very command. Nothing that matters."""
    if cards.risks_of(gated) or cards.is_reserved(gated):
        return None
    if gated.danger:
        card = cards.card_for_call(gated)
        return cards.rule_for_flagged(card) if card else None
    exactly = gated.digest if gated.kind in ("shell.exec", "code.exec") else ""
    return ids.derive("rule", gated.tool, gated.kind, exactly)


def on_decided(transition: Transition, decided: Decided) -> bool:
    """Take an answer. False if it is not about a call that the plugin holds."""
    gate = next((g for g in transition.run.gates.values() if g.id == decided.approval), None)
    if gate is None:
        return False
    if gate.decision is not None:
        return True
    if gate.lenient and _asked_again(transition, decided, gate, gate.lenient):
        return True
    gate.decision, gate.reason, gate.lenient = decided.decision, decided.reason, None
    if gate.decision not in ("approved", "denied"):
        cards.report(transition, gate.id, "skipped", "It was not allowed as shown.")
    elif gate.decision == "approved" and gate.rule:
        if gate.flagged:
            cards.keep_yes(transition, gate.rule, gate.flagged, decided.scope)
        elif decided.scope != "once" and not decided.chips_keeps:
            transition.do(Allow(gate.rule))
    return True


def _asked_again(transition: Transition, decided: Decided, gate: Gate, gated: Gated) -> bool:
    flagged, reads = bool(gated.danger), gated.kind.endswith(_READS)
    for_a_person = cards.is_reserved(gated) or transition.terms.needs_a_person(
        flagged=flagged, reads=reads
    )
    again = cards.ask_again(
        transition, decided, matters=gate.matters, flagged=flagged, for_a_person=for_a_person
    )
    if again:
        _open(transition, gated, again, strict=True)
    return bool(again)


def on_call_ended(transition: Transition, ended: CallEnded) -> None:
    if gate := transition.run.gates.pop(ended.call, None):
        outcome: Outcome = "failed" if ended.error else "executed"
        _close(transition, gate, outcome if ended.ran else "skipped", ended.error or None)


def on_run_ended(transition: Transition, cut_short: bool) -> None:
    for gate in transition.run.gates.values():
        _close(transition, gate, "failed" if cut_short else "executed", UNSEEN)
    transition.run.gates, transition.run.questions = {}, {}


def take_yes_for(turn: Turn, command: str) -> str | None:
    """The id of a card that allowed this very command as flagged, so Hermes need not ask again."""
    for call, gate in turn.run.gates.items():
        if command and gate.flagged == command and gate.decision == "approved":
            return turn.run.gates.pop(call).id
    return None


def verdict(turn: Turn, call: str) -> Verdict | None:
    gate = turn.run.gates.get(call)
    if gate is None or turn.stopped:
        return {"allow": False, "why": "the turn is over"}
    if gate.decision == "approved":
        return {"allow": True}
    if gate.reason:  # The first release's plugin reads only `why`.
        return {"why": f'the answer was no: "{text.one_line(gate.reason)}"', "has_reason": True}
    return {"why": _NO.get(gate.decision, "the answer was no")} if gate.decision else None


def on_questioned(transition: Transition, asked: Questioned) -> None:
    turn = transition.turn
    if asked.call in turn.run.questions:
        return
    question = Question(
        id=ids.derive("qst", turn.id, asked.call),
        options=list(asked.options),
        deadline=asked.deadline,
    )
    turn.run.questions[asked.call] = question
    labels_fit = all(0 < text.units(each.strip()) <= 200 for each in asked.options)
    fits = 0 < text.units(asked.question.strip()) <= 2000 and 2 <= len(asked.options) <= 4
    if not (fits and labels_fit):
        question.answer = {"error": _UNFIT}
        return
    show_question(transition, question, asked.question)


def show_question(transition: Transition, question: Question, words: str) -> None:
    options = [
        Option(value=_value(at, each), label=each.strip())
        for at, each in enumerate(question.options)
    ]
    transition.send(
        QuestionAsk,
        question.id,
        ask_id=question.id,
        questions=[Prompt(prompt=words.strip(), options=tuple(options))],
        expires_at=question.deadline - _MARGIN,
    )


def _value(number: int, label: str) -> str:
    """Readable by itself, for an answer that comes when its question is forgotten."""
    return text.clip(text.clean(f"{number + 1}. {label.strip()}"), 120)


def awaits(turn: Turn, question: str, now: float) -> bool:
    waiting = (each for each in turn.run.questions.values() if each.answer is None)
    going = not (turn.stopped or turn.run.halting_since)
    return going and any(each.id == question and now < each.deadline for each in waiting)


def on_replied(transition: Transition, replied: Replied) -> None:
    for question in transition.run.questions.values():
        if question.id == replied.question and question.answer is None:
            picked = [
                each
                for at, each in enumerate(question.options)
                if _value(at, each) in replied.values
            ]
            said = "\n".join(filter(None, [*picked, replied.words]))
            question.answer = {"answer": said} if said else {"timed_out": True}


def answer(turn: Turn, call: str) -> Verdict | None:
    question = turn.run.questions.get(call)
    if question is None or turn.stopped:
        return {"error": "The turn is over, so nobody can be asked."}
    return question.answer


def _close(transition: Transition, gate: Gate, outcome: Outcome, detail: str | None) -> None:
    if gate.decision == "approved":
        cards.report(transition, gate.id, outcome, detail)
    elif gate.decision is None and not gate.matters and not transition.turn.stopped:
        cards.close(transition, gate.id, "denied", "Hermes stopped waiting.")
