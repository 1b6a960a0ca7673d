"""Decides whether a call of one of the bridge's runs may be made. In doubt, it may not."""

import hashlib
import json
from typing import Any, NamedTuple

from . import actions, offering, showing
from .link import Link
from .runs import Role, Run


class Refusal(NamedTuple):
    why: str  # For the room.
    told: str  # For the model.
    advice: str = "Do not try another way to do it."

    @property
    def result(self) -> str:
        return json.dumps({"error": f"BLOCKED: {self.told} {self.advice}"}, ensure_ascii=False)


def _no_yes(why: str) -> Refusal:
    return Refusal(why, f"this needs a person's yes in Chips, and {why}.")


FAULT = _no_yes("the chips plugin failed (see Hermes's log)")
UNPLACED = Refusal(
    "",
    "the chips plugin cannot tell which room this run is for, so no tool works in it. "
    "Say so, and ask for the message to be sent again in a minute.",
)
_WITHDRAWN = Refusal("the turn is over", "this turn has failed or was stopped. End it now.")
_GOING = ("open", "completed")


def judge(run: Run, step: dict[str, str], arguments: dict[str, Any]) -> Refusal | None:
    """Give the refusal of a call, or None to let it be made. Waits for a person where one decides.

    Raises if the brief or the dial cannot be read.
    """
    standing = _standing(run.link)
    if standing not in _GOING:
        return _WITHDRAWN
    can_ask = standing == "open" and run.role is not Role.UNBIDDEN
    refusal = _wait_if_need_be(run.link, step, arguments, can_ask)
    # The turn may have failed meanwhile: a yes waits in its socket while Hermes stands still.
    return refusal or (None if _standing(run.link) in _GOING else _WITHDRAWN)


def _standing(link: Link) -> object:
    return link.read_brief().get("standing", "open")


def _wait_if_need_be(
    link: Link, step: dict[str, str], arguments: dict[str, Any], can_ask: bool
) -> Refusal | None:
    dial, tool = link.read_dial(), step["tool"]
    reserved = actions.is_reserved(tool, arguments)
    flagged = actions.as_flagged(tool, arguments) if reserved or dial.get("flagged") else None
    if tool == offering.QUESTION.name or not (reserved or flagged or dial["level"] is not None):
        return None
    action = flagged or actions.action_of(tool, arguments)
    if not (reserved or flagged or _needs_a_yes(action, dial, link if can_ask else None)):
        return None
    if not can_ask:
        return _no_yes("the turn is over")
    exactly = hashlib.sha256(json.dumps(arguments, sort_keys=True).encode()).hexdigest()
    asked = {"type": "gate", "digest": exactly, "reserved": reserved} | step | action._asdict()
    answer = link.ask(asked | showing.card(tool, arguments, flagged=bool(flagged)))
    if answer.get("allow") is True:
        return None
    refusal = _no_yes(str(answer.get("why") or "none came in time"))
    if answer.get("has_reason"):
        return refusal._replace(advice="Those are the person's words. Go by them.")
    return refusal


def _needs_a_yes(action: actions.Action, dial: dict[str, Any], link: Link | None) -> bool:
    level, ruled = dial["level"], dial["has_rules"]
    # A person's rule may ask about, or forbid, what the level alone would let through.
    if level <= action.asks_up_to or (ruled and action.asks_up_to > actions.READ):
        return True
    # Chips reads a command better than the plugin does, if it is there to be asked.
    command = action.kind == "shell.exec" and level == actions.MATTERS
    return bool((command or ruled) and link and link.tell({"type": "ping"}).get("chips"))
