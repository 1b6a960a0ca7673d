"""`status`: how the running bridge is. It asks on this machine only, and loads neither wire."""

import shlex
import time
from collections.abc import Iterator
from json import dumps
from pathlib import Path
from typing import Any

from chips_hermes.base.display import printable, shown
from chips_hermes.base.paths import Paths
from chips_hermes.base.status import REMOVED, Kind, State
from chips_hermes.cli import advice, turns
from chips_hermes.startup import progress, running_bridge

_FAILURES_SHOWN = 5
_NO_TROUBLE = (State.OK, State.STARTING, REMOVED)
_KINDS: dict[str, str] = {Kind.MADE: "made in Chips", Kind.FORK: "a fork"}
_INDENT = " " * 9


def run(config_path: Path | None, *, json: bool) -> int:
    """Exits 0 only if it is connected and nothing is in trouble."""
    paths = Paths.of(config_path)
    with progress.waiting("Asking the bridge", shown=not json):
        report = running_bridge.report(paths)
    if json:
        print(dumps(report, indent=2))
    else:
        print(advice.for_config("\n".join(map(printable, _lines(report, paths))), config_path))
    agents_well = all(agent["state"] in _NO_TROUBLE for agent in report["agents"])
    return 0 if report["state"] == State.OK and agents_well and not report["state_error"] else 1


def _lines(report: dict[str, Any], paths: Paths) -> list[str]:
    lines = _running(report) if report["running"] else _not_running(report, paths)
    lines += [f"Agent    {line}" for line in agent_lines(report["agents"])]
    lines += [f"Turn     {line}" for line in turns.named(report)]
    work = "rooms: {rooms}, turns going: {turns}, waiting: {queued}, unsent events: {unsent}"
    lines.append(f"State    {report['state_error'] or work.format_map(report)}")
    failures = report.get("failures", [])[:_FAILURES_SHOWN]
    lines += [f"Failed   {failure}" for failure in failures]
    if more := report.get("failed", 0) - len(failures):
        lines.append(f"Failed   {more} more, which the log tells of.")
    return [*lines, f"Log      {shown(paths.log)}"]


def agent_lines(agents: list[dict[str, Any]]) -> Iterator[str]:
    """Describe each agent. A trouble that several share is spelt out once."""
    first_with: dict[str, int] = {}
    for index, agent in enumerate(agents):
        name, reason = agent["name"], agent["reason"]
        facts = [agent["profile"], agent["url"], _KINDS.get(agent.get("kind", ""))]
        if agent.get("name_in_chips") not in (None, "", name):
            facts.append(f"called {agent['name_in_chips']} in Chips")
        if reason and first_with.setdefault(reason, index) != index:
            reason = f"has the same trouble as {agents[first_with[reason]]['name']}"
        about = f" ({', '.join(filter(None, facts))})" if any(facts) else ""
        yield f"{name}{about}: {reason or agent['state'].replace('_', ' ')}"


def _running(report: dict[str, Any]) -> list[str]:
    process = f"process {report['pid']}"
    if report["state"] in running_bridge.LASTING:
        return [
            f"Bridge   waiting, as {process}. {report['reason']}",
            f"{_INDENT}It goes on by itself once that is put right.",
        ]
    if report["started"] is None:
        return [f"Bridge   starting, as {process}"]
    since = time.strftime("%Y-%m-%d %H:%M", time.localtime(report["started"]))
    chips = {
        State.OK: f"connected to {report['chips_url']}",
        State.STARTING: f"connecting to {report['chips_url']}",
    }.get(report["state"], f"not connected, and trying again. {report['reason']}")
    return [
        f"Bridge   {report['version']}, running as {process} since {since}",
        f"Chips    {chips}",
    ]


def _not_running(report: dict[str, Any], paths: Paths) -> list[str]:
    from chips_hermes.service.installed import kept_config

    reason = report["reason"]
    lines = [f"Bridge   not running. {reason or advice.how_to_start(paths)}"]
    if reason and "chips-hermes keep" not in reason:
        lines.append(f"{_INDENT}That is why it last ended. Once it is put right:")
        lines.append(f"{_INDENT}{advice.how_to_start(paths)}")
    if (other := kept_config()) and other != paths.config:
        command = f"chips-hermes status --config {shlex.quote(str(other))}"
        lines.append(f"Service  runs another config. To see it: {command}")
    return lines
