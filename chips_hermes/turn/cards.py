"""What an approval card says, and how it ends. Chips's rules trust the risks it declares."""

import re
import unicodedata
from collections.abc import Sequence
from typing import get_args

from chips_hermes.base.redact import strike
from chips_hermes.chips import ids
from chips_hermes.chips.outgoing import (
    Action,
    ApprovalExecuted,
    ApprovalRequest,
    ApprovalResolved,
    Card,
    Option,
    Outcome,
    Preview,
    Prompt,
    QuestionAsk,
    Risk,
)
from chips_hermes.chips.text import PREVIEW_LIMIT, clean, clip, in_brief, one_line, units
from chips_hermes.hermes.events import CONSENT, Asked
from chips_hermes.hermes.plugin_events import Gated
from chips_hermes.hermes_plugin import reserved
from chips_hermes.turn import risks
from chips_hermes.turn.effects import Allow, AllowedOnce
from chips_hermes.turn.inputs import Decided
from chips_hermes.turn.state import Step
from chips_hermes.turn.transition import Transition

_MASKED = re.compile(r"\*\*\*|[\w-]{4}\.\.\.[\w-]{4}|\[REDACTED")
_MAY_HIDE = "Hermes has masked a part of it as a secret, and that part could be a command."
_CAN_STAND = "After a yes, send !allow and you are not asked about this very command again."
_RESERVED = "It runs a command of the bridge's own, which only a person can allow."
_NO_RULE = "It is marked as a risk so that a person answers it, and no rule."
_ASKED_AGAIN = "This needs a person's yes, and a rule's is not enough. It is asked about again."
_INSTEAD = "Chips's rules said yes to this, but it needs a person's."
_LONGEST_QUESTION = 2000
_QUESTION = "qst"
YES, NO = "Allow it once", "Do not allow it"


def card_for(asked: Asked, steps: Sequence[Step] = (), *, strict: bool = False) -> Card | None:
    """Make the card for an ask of Hermes's, or None if the whole of it cannot be shown.

    The plugin tells, with a step, the words that Hermes's masking would hide. A `strict` card
    is one that no rule answers below level 3, whatever the command shows.
    """
    unmasked = {step.command for step in steps if step.masked and step.masked == asked.command}
    whole = visible(clean(next(iter(unmasked), asked.command)))
    if len(unmasked) > 1 or not whole.strip() or units(whole) > PREVIEW_LIMIT:
        return None
    why = one_line(asked.description)
    if asked.pattern_key == CONSENT:
        return Card(
            action=Action(kind="mcp.consent", input={"request": whole}, external=True),
            risk=("external",),
            question="Allow what an MCP server asks for?",
            effect=why or "The server goes ahead with it.",
            preview=Preview(body=whole),
        )
    hides_a_part = whole != asked.command or bool(_MASKED.search(whole))
    if reserved.is_run_by(whole):
        card = _saying(_RESERVED, _flagged(whole, why, strict=True))
    else:
        card = _flagged(whole, why, strict or hides_a_part)
    return _saying(_MAY_HIDE, card) if not unmasked and _MASKED.search(whole) else card


def _saying(words: str, card: Card) -> Card:
    return card.model_copy(update={"effect": clip(f"{words} {card.effect}", 500)})


def is_reserved(gated: Gated) -> bool:
    """Say whether only a person may allow a call. The first release's plugin does not tell."""
    command = gated.input.get("command", "") if gated.kind == "shell.exec" else ""
    return gated.reserved or reserved.is_run_by(command)


def risks_of(gated: Gated) -> tuple[Risk, ...]:
    """List the risks that a call shows.

    No rule may answer for a command that Chips cannot read whole, so a struck one is a credential.
    """
    command = gated.input.get("command", "")
    declared = set(gated.risk)
    if gated.struck or strike(command) != command:
        declared.add("credential")
    return tuple(risk for risk in get_args(Risk) if risk in declared)


def card_for_call(gated: Gated, *, strict: bool = False) -> Card | None:
    """Make the card for a held call. Unless it is for a person, it claims only risks that show."""
    card = _card_for_call(gated, strict or is_reserved(gated))
    return _saying(_RESERVED, card) if card and is_reserved(gated) else card


def _card_for_call(gated: Gated, strict: bool) -> Card | None:
    given = {name: visible(clean(value)) for name, value in gated.input.items()}
    command = given.get("command") if gated.kind == "shell.exec" else None
    rest = [
        f"{name}: {value}" for name, value in given.items() if command is None or name != "command"
    ]
    body = "\n".join(filter(None, [command, *rest])) or "(no arguments)"
    if units(body) > PREVIEW_LIMIT:
        return None
    if command and gated.danger:
        hides_a_part = command != gated.input["command"] or bool(risks_of(gated))
        flagged = _flagged(command, one_line(gated.danger), strict or hides_a_part)
        return flagged.model_copy(update={"preview": Preview(body=body)})
    if command is None and "command" in given:  # Chips would read it as a shell's.
        given["command argument"] = given.pop("command")
    return Card(
        action=Action(kind=gated.kind, input=given, external="external" in gated.risk or None),
        risk=risks.at_worst(risks_of(gated)) if strict else risks_of(gated),
        question="Run this command?" if command else f"Use {gated.tool}?",
        effect=f"Hermes calls {gated.tool} as shown, once." + (f" {_NO_RULE}" if strict else ""),
        preview=Preview(body=body),
    )


def rule_for_flagged(card: Card) -> str | None:
    """Name a standing yes for this very command. One that shows a risk has none."""
    return None if card.matters else ids.derive("rule", "flagged", card.action.input["command"])


def keep_yes(transition: Transition, rule: str, command: str, scope: str) -> None:
    """Keep a person's yes to a flagged command. A rule of Chips's own would not be enough."""
    if scope in ("session", "always"):
        transition.do(Allow(rule, for_good=scope == "always"))
    else:
        transition.do(AllowedOnce(rule, in_brief(command, 300)))


def _flagged(whole: str, why: str, strict: bool) -> Card:
    signs = risks.shown_by(whole, why)
    effect = f"Hermes flagged it: {why}" if why else "Hermes flagged it as dangerous."
    if not (signs or strict):
        effect = f"{effect.rstrip('.')}. {_CAN_STAND}"
    return Card(
        action=Action(
            kind="shell.exec",
            input={"command": whole},
            irreversible="irreversible" in signs or None,
        ),
        risk=risks.at_worst(signs) if strict else signs,
        question="Run this command?",
        effect=effect,
        preview=Preview(body=whole),
    )


def ask_again(
    transition: Transition, decided: Decided, *, matters: bool, flagged: bool, for_a_person: bool
) -> str | None:
    """Turn down a yes that is not enough, and give the id under which to ask again.

    That is a card that declares a risk, which few rules answer. Where Chips says yes even to
    such a card, it is a question, which no rule answers.
    """
    if decided.decision != "approved":
        return None
    needs_a_person = for_a_person and not decided.by_person
    if decided.by_rule and not matters and (flagged or needs_a_person):
        kind = "apr"
    elif needs_a_person:
        kind = _QUESTION
    else:
        return None
    report(transition, decided.approval, "skipped", _ASKED_AGAIN)
    return ids.derive(kind, decided.approval)


def is_a_question(id_: str) -> bool:
    """Say whether a yes is asked for in a question, whose outcome Chips does not take."""
    return id_.startswith(_QUESTION)


def fits(id_: str, card: Card) -> bool:
    return not is_a_question(id_) or units(_as_a_question(card)) <= _LONGEST_QUESTION


def show(transition: Transition, id_: str, card: Card, step: str | None, expires_at: float) -> None:
    if is_a_question(id_):
        options = tuple(Option(value=answer, label=answer) for answer in (NO, YES))
        prompt = Prompt(prompt=_as_a_question(card), options=options)
        transition.send(QuestionAsk, id_, ask_id=id_, questions=[prompt], expires_at=expires_at)
        return
    if card.effect.endswith(_CAN_STAND) and transition.terms.needs_a_person(flagged=True):
        card = card.model_copy(update={"effect": card.effect.removesuffix(_CAN_STAND).strip()})
    transition.send(
        ApprovalRequest,
        id_,
        approval_id=id_,
        step_id=step,
        expires_at=expires_at,
        approvers=transition.terms.approvers(transition.turn.asker),
        **dict(card),
    )


def _as_a_question(card: Card) -> str:
    return f"{_INSTEAD} {card.question}\n\n{card.preview.body}"


def report(transition: Transition, card: str, outcome: Outcome, detail: str | None) -> None:
    if not is_a_question(card):
        transition.send(
            ApprovalExecuted, f"{card}:executed", approval_id=card, outcome=outcome, detail=detail
        )


def close(transition: Transition, card: str, decision: str, reason: str) -> None:
    transition.send(
        ApprovalResolved, f"{card}:resolved", approval_id=card, decision=decision, reason=reason
    )


def visible(text: str) -> str:
    """With the characters that could hide or reorder a part of it written out."""
    return re.sub(
        r"[^\n\t -~]",
        lambda found: (
            found[0].encode("unicode_escape").decode()
            if unicodedata.category(found[0]) in ("Cc", "Cf", "Zl", "Zp")
            else found[0]
        ),
        text,
    )
