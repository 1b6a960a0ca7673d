"""Usage: as it grows where the plugin tells, and what is left of it when a run ends."""

from chips_hermes.chips.outgoing import ContextUsage, Cost, Outgoing, Usage
from chips_hermes.hermes.events import Spent
from chips_hermes.hermes.plugin_events import Used
from chips_hermes.turn.effects import Billed
from chips_hermes.turn.inputs import UsageRead
from chips_hermes.turn.request import CHAT
from chips_hermes.turn.state import Turn
from chips_hermes.turn.transition import Transition

_TOKENS = {name for name in Spent.model_fields if name.endswith("tokens")}


def on_used(transition: Transition, used: Used) -> None:
    turn = transition.turn
    if turn.unannounced:
        return
    report(transition, used.id, used.spent, in_lane=used.in_lane)
    if used.subagent:
        turn.run.subagents_metered = True
        return
    turn.run.metered = Spent.total([turn.run.metered or Spent(), used.spent])
    if used.limit and used.limit > 0:
        transition.send(
            ContextUsage,
            f"context:{used.id}",
            used_tokens=used.filled,
            limit_tokens=used.limit,
            model=used.spent.model or "unknown",
            compacted=used.compacted or None,
        )


def on_subagent(transition: Transition, tag: str, spent: Spent, *, in_lane: bool = False) -> None:
    if not transition.run.subagents_metered:
        report(transition, tag, spent, in_lane=in_lane)


def on_subagents_billed(transition: Transition, _: object) -> None:
    transition.run.subagents_metered = True


def on_usage_read(transition: Transition, usage: UsageRead) -> None:
    turn = transition.turn
    for number, spent in enumerate(usage.subagents):
        on_subagent(transition, f"{turn.run.index}.{number}", spent)
    if whole := usage.spent:
        report(transition, str(turn.run.index), rest(whole, turn.run.metered or Spent()))
    if usage.totals and not turn.unannounced:  # Otherwise the next turn reports the cost.
        transition.do(Billed(usage.totals))


def rest(whole: Spent, told: Spent) -> Spent:
    """Give the part of a cost that has not been told yet."""
    left = {
        name: max(getattr(whole, name) - (getattr(told, name) or 0), 0)
        for name in (*_TOKENS, "cost_usd")
        if getattr(whole, name)
    }
    return Spent(model=whole.model, **left)


def late(turn: str, tag: str, spent: Spent) -> list[Outgoing]:
    """Make the report of a sub-agent that outlived its turn. Chips takes it on a run that ended."""
    transition = Transition(Turn(id=turn, entry=0), 0)
    report(transition, tag, spent)
    return transition.events


def report(transition: Transition, tag: str, spent: Spent, *, in_lane: bool = False) -> None:
    """Count a cost as the turn's, and tell Chips of it unless a lane does."""
    turn, usd = transition.turn, round(spent.cost_usd or 0, 8)
    if turn.origin != CHAT:
        turn.spent = Spent.total([turn.spent, spent])
    if not in_lane and (spent.input_tokens or spent.output_tokens or usd > 0):
        transition.send(
            Usage,
            f"usage:{tag}",
            model=spent.model or "unknown",
            cost=Cost(usd=usd) if usd > 0 else None,
            **spent.model_dump(include=_TOKENS),
        )
