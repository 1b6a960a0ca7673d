"""`status`: how the running bridge is. It asks on this machine only, and loads neither wire."""

import shlex
import time
from json import dumps
from pathlib import Path
from typing import Any

from chips_hermes.base.display import printable, shown
from chips_hermes.base.paths import Paths
from chips_hermes.base.status import State
from chips_hermes.cli import running_bridge

_FAILURES_SHOWN = 5


def run(config_path: Path | None, *, json: bool) -> int:
    """Exits 0 only if it is connected and nothing is in trouble."""
    paths = Paths.of(config_path)
    report = running_bridge.report(paths)
    print(dumps(report, indent=2) if json else "\n".join(map(printable, _lines(report, paths))))
    agents_well = all(each["state"] in (State.OK, State.STARTING) for each in report["agents"])
    return 0 if report["state"] == State.OK and agents_well and not report["state_error"] else 1


def _lines(report: dict[str, Any], paths: Paths) -> list[str]:
    lines = _running(report) if report["running"] else _not_running(report, paths)
    for agent in report["agents"]:
        how = agent["reason"] or agent["state"].replace("_", " ")
        lines.append(f"Agent    {agent['name']} ({agent['profile']}, {agent['url']}): {how}")
    work = "rooms: {rooms}, turns going: {turns}, waiting: {queued}, unsent events: {unsent}"
    lines.append(f"State    {report['state_error'] or work.format_map(report)}")
    failures = report.get("failures", [])[:_FAILURES_SHOWN]
    lines += [f"Failed   {failure}" for failure in failures]
    if more := report.get("failed", 0) - len(failures):
        lines.append(f"Failed   {more} more, which the log tells of.")
    return [*lines, f"Log      {shown(paths.log)}"]


def _running(report: dict[str, Any]) -> list[str]:
    process = f"process {report['pid']}"
    if report["state"] in running_bridge.LASTING:
        return [f"Bridge   waiting, as {process}. {report['reason']}"]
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

    lines = [f"Bridge   not running. {report['reason'] or 'Start it: chips-hermes keep'}"]
    if (other := kept_config()) and other != paths.config:
        command = f"chips-hermes status --config {shlex.quote(str(other))}"
        lines.append(f"Service  runs another config. To see it: {command}")
    return lines
