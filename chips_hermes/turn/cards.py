"""What an approval card says, and how it ends. Chips's rules trust the risks it declares."""

import re
import unicodedata
from collections.abc import Sequence
from typing import get_args

from chips_hermes.base.redact import strike
from chips_hermes.chips.outgoing import (
    Action,
    ApprovalExecuted,
    ApprovalResolved,
    Card,
    Outcome,
    Preview,
    Risk,
)
from chips_hermes.chips.text import PREVIEW_LIMIT, clean, clip, one_line, units
from chips_hermes.hermes.events import CONSENT, Asked
from chips_hermes.hermes.plugin_events import Gated
from chips_hermes.turn.state import Step
from chips_hermes.turn.transition import Transition

_SIGNS: dict[Risk, re.Pattern[str]] = {
    "external": re.compile(
        r"\b(curl|wget|ssh|scp|rsync|nc|ftp|git\s+push|kubectl|remote)\b|https?://", re.IGNORECASE
    ),
    "credential": re.compile(
        r"\.(ssh|env|aws|netrc|npmrc|pypirc)\b|\b(sudo|passwd|shadow|keychain)\b"
        r"|secret|credential|password|token",
        re.IGNORECASE,
    ),
    "irreversible": re.compile(
        r"\b(rm|shred|mkfs|dd|drop|truncate|delete|wipe)\b|--force|--hard", re.IGNORECASE
    ),
}


_MASKED = re.compile(r"\*\*\*|[\w-]{4}\.\.\.[\w-]{4}|\[REDACTED")
_MAY_HIDE = "Hermes has masked a part of it as a secret, and that part could be a command."


def card_for(asked: Asked, steps: Sequence[Step] = ()) -> Card | None:
    """Make the card for an ask of Hermes's, or None if the whole of it cannot be shown.

    The plugin tells, with a step, the words that Hermes's masking would hide.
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
    card = _flagged(whole, why)
    if not unmasked and _MASKED.search(whole):
        return card.model_copy(update={"effect": clip(f"{_MAY_HIDE} {card.effect}", 500)})
    return card


def risks_of(gated: Gated) -> tuple[Risk, ...]:
    """List the risks that a call shows.

    No rule may answer for a command that Chips cannot read whole, so a struck one is a credential.
    """
    command = gated.input.get("command", "")
    declared = set(gated.risk)
    if gated.struck or strike(command) != command:
        declared.add("credential")
    return tuple(risk for risk in get_args(Risk) if risk in declared)


def card_for_call(gated: Gated) -> Card | None:
    """For a call that the dial holds. It claims a risk only where the call itself shows one."""
    given = {name: visible(clean(value)) for name, value in gated.input.items()}
    command = given.get("command") if gated.kind == "shell.exec" else None
    rest = [
        f"{name}: {value}" for name, value in given.items() if command is None or name != "command"
    ]
    body = "\n".join(filter(None, [command, *rest])) or "(no arguments)"
    if units(body) > PREVIEW_LIMIT:
        return None
    if command and gated.danger:
        flagged = _flagged(command, one_line(gated.danger))
        return flagged.model_copy(update={"preview": Preview(body=body)})
    if command is None and "command" in given:  # Chips would read it as a shell's.
        given["command argument"] = given.pop("command")
    return Card(
        action=Action(kind=gated.kind, input=given, external="external" in gated.risk or None),
        risk=risks_of(gated),
        question="Run this command?" if command else f"Use {gated.tool}?",
        effect=f"Hermes calls {gated.tool} as shown, once.",
        preview=Preview(body=body),
    )


def _flagged(whole: str, why: str) -> Card:
    """Hermes asks only about what it finds dangerous, so every such card has a hot class."""
    signs = [risk for risk, sign in _SIGNS.items() if sign.search(f"{whole} {why}")]
    return Card(
        action=Action(
            kind="shell.exec",
            input={"command": whole},
            irreversible="irreversible" in signs or None,
        ),
        risk=("destructive", *signs),
        question="Run this command?",
        effect=f"Hermes flagged it: {why}" if why else "Hermes flagged it as dangerous.",
        preview=Preview(body=whole),
    )


def report(transition: Transition, card: str, outcome: Outcome, detail: str | None) -> None:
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
