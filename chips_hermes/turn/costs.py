"""Usage: as it grows where the plugin tells, and what is left of it when a run ends."""

from chips_hermes.chips.outgoing import ContextUsage, Cost, Usage
from chips_hermes.hermes.events import Spent
from chips_hermes.hermes.plugin_events import Used
from chips_hermes.turn.effects import Billed
from chips_hermes.turn.happenings import Tallied
from chips_hermes.turn.move import Move

_TOKENS = {name for name in Spent.model_fields if name.endswith("tokens")}


def on_used(move: Move, used: Used) -> None:
    turn = move.turn
    if turn.unannounced:
        return
    report(move, used.id, used.spent)
    if used.subagent:
        turn.subagents_metered = True
        return
    turn.metered = Spent.total([turn.metered or Spent(), used.spent])
    if used.limit and used.limit > 0:
        move.send(
            ContextUsage,
            f"context:{used.id}",
            used_tokens=used.filled,
            limit_tokens=used.limit,
            model=used.spent.model or "unknown",
            compacted=used.compacted or None,
        )


def on_subagent(move: Move, tag: str, spent: Spent) -> None:
    if not move.turn.subagents_metered:
        report(move, tag, spent)


def on_tallied(move: Move, tallied: Tallied) -> None:
    turn = move.turn
    for number, spent in enumerate(tallied.subagents):
        on_subagent(move, f"{turn.leg}.{number}", spent)
    if whole := tallied.spent:
        told = turn.metered or Spent()
        left = {
            name: max(getattr(whole, name) - (getattr(told, name) or 0), 0)
            for name in (*_TOKENS, "cost_usd")
            if getattr(whole, name)
        }
        report(move, str(turn.leg), Spent(model=whole.model, **left))
    if tallied.totals and not turn.unannounced:  # Otherwise the next turn reports the cost.
        move.do(Billed(tallied.totals))


def report(move: Move, tag: str, spent: Spent) -> None:
    usd = round(spent.cost_usd or 0, 8)
    if spent.input_tokens or spent.output_tokens or usd > 0:
        move.send(
            Usage,
            f"usage:{tag}",
            model=spent.model or "unknown",
            cost=Cost(usd=usd) if usd > 0 else None,
            **spent.model_dump(include=_TOKENS),
        )
