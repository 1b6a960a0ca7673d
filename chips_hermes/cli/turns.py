"""Names the turns that are going, before a command ends or interrupts them."""

from collections.abc import Collection, Mapping
from typing import Any

from chips_hermes.base.display import printable, quoted
from chips_hermes.base.paths import Paths
from chips_hermes.startup import going, running_bridge

ON_JOINING = "Joining Chips anew leaves the old rooms, and ends these turns:"
ON_RESTARTING = "Restarting the bridge ends no turn. These carry on after it:"
ON_STOPPING = "These turns are going. Their rooms hear no more until a bridge runs again:"
_SHOWN = 20
_OTHER_WORK = "any other work that Hermes has going, such as a job or another chat"


def named(report: Mapping[str, Any], gateways: Collection[str] | None = None) -> list[str]:
    """Give a line for each turn that is going, or for each that has a run on these gateways."""
    lines = [
        printable(f"{turn.agent or 'An agent'}: {quoted(turn.goal)}")
        for turn in going.turns(report, gateways)
    ]
    unnamed = going.unnamed(report) + len(lines[_SHOWN:])
    return [*lines[:_SHOWN], *([f"{unnamed} not named here"] if unnamed > 0 else [])]


def is_working(report: Mapping[str, Any], agent_id: str | None) -> bool:
    return any(turn["agent_id"] == agent_id for turn in report.get("going", []))


def say_ended_by(doing: str, paths: Paths, gateways: Collection[str]) -> bool:
    """Print what stopping these gateways ends, and say whether a turn in Chips is among it."""
    report = running_bridge.report(paths)
    if report["state_error"]:
        print(f"{doing} ends any turn that is going in Chips, and {_OTHER_WORK}.")
    elif lines := named(report, gateways):
        _list(f"{doing} ends these turns in Chips, and {_OTHER_WORK}:", lines)
        return True
    else:
        print(f"{doing} ends no turn in Chips. It does end {_OTHER_WORK}.")
    return False


def say_if_going(heading: str, paths: Paths) -> None:
    if lines := named(running_bridge.report(paths)):
        _list(heading, lines)


def _list(heading: str, lines: list[str]) -> None:
    print(heading, *(f"  {line}" for line in lines), sep="\n")
