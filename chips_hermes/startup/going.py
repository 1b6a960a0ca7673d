"""Picks, from a bridge's report, the turns that a command would end or interrupt."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class NamedTurn:
    id: str
    agent: str  # Empty where the report has no name for it.
    goal: str


def turns(report: Mapping[str, Any], gateways: Collection[str] | None = None) -> list[NamedTurn]:
    """List each turn that is going, or each that has a run on these gateways."""
    agents = {agent.get("id"): agent for agent in report["agents"]}
    # Main answers where the harness itself is in a room.
    main: Mapping[str, Any] = next(iter(report["agents"]), {})
    found = []
    for turn in report.get("going", []):
        # An older release's list of agents has no ids.
        by_name = {"name": turn["agent_name"]} if turn.get("agent_name") else None
        agent = agents.get(turn["agent_id"]) or by_name or main
        gateway = agent.get("url", "").partition("/p/")[0]  # Only a running bridge knows it.
        if gateways is None or (turn["in_hermes"] and (not gateway or gateway in gateways)):
            name = agent.get("name_in_chips") or agent.get("name") or ""
            found.append(NamedTurn(turn["id"], name, " ".join(turn["goal"].split())))
    return found


def unnamed(report: Mapping[str, Any]) -> int:
    """Count the turns that the report knows only the number of, as when they are damaged."""
    return max(0, int(report.get("turns", 0)) - len(report.get("going", [])))
