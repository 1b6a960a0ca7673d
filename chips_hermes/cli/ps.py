"""`ps`: the processes that agents have started. Only a restart needs a running bridge."""

import asyncio
import shlex
import sys
from collections.abc import Iterator
from contextlib import suppress
from json import dumps
from pathlib import Path
from typing import Any

from chips_hermes.base.display import printable
from chips_hermes.base.paths import Paths
from chips_hermes.bridge.control import client
from chips_hermes.cli import advice
from chips_hermes.errors import BridgeError
from chips_hermes.features.processes import actions, logs, registry, wording
from chips_hermes.features.processes.process import Process

_LINES = 100
_HEADINGS = ("ID", "AGENT", "STATUS", "PID", "PORT", "AGE", "COMMAND")


def run(
    config_path: Path | None, *, verb: str | None, json: bool, id_: str = "", follow: bool = False
) -> int:
    if json and follow:
        raise BridgeError("ps logs cannot follow a log as JSON.", "Leave out -f or --json.")
    paths = Paths.of(config_path)
    with registry.reading(paths.state):
        every = registry.Registry(paths.state).all()
        if verb is None:
            rows = asyncio.run(actions.listing(every))
            print(dumps({"processes": rows}, indent=2) if json else "\n".join(_table(rows)))
            return 0
        process = registry.find(every, id_)
        if verb == "logs":
            _show_log(process, json=json, follow=follow)
            return 0
        if verb == "restart":
            done = _restart(paths, process)
        elif verb == "stop":
            done = asyncio.run(actions.stop(process))
        else:
            done = actions.clear(process)
    print(dumps(done, indent=2) if json else printable(done["message"]))
    failed = verb == "restart" and done["status"] == "crashed"
    if failed and not json:
        print(done["output"])
    return int(failed)


def say_if_running(paths: Paths) -> None:
    """List the processes that go on with no bridge, and say how to stop them."""
    every = registry.Registry(paths.state).all()
    names = registry.names(every)
    if alive := [process for process in every if process.is_alive]:
        print("These processes, which agents started, are still running:")
        for process in alive:
            row = wording.fields(process)
            print(printable(f"  {names[process.key]} (pid {row['pid']}): {row['command'][:100]}"))
        first = shlex.quote(printable(names[alive[0].key]))
        print(advice.for_config(f"To stop one: chips-hermes ps stop {first}", paths.config))


def _restart(paths: Paths, process: Process) -> dict[str, Any]:
    try:
        return client.call(paths.state, "ps.restart", {"id": process.full_name})
    except client.NotListening:
        raise BridgeError(
            "A restart needs the bridge, which is not running.", advice.how_to_start(paths)
        ) from None


def _table(rows: list[dict[str, Any]]) -> Iterator[str]:
    if not rows:
        yield "No agent has a tracked process."
        return
    table = [_HEADINGS, *(tuple(map(printable, _cells(row))) for row in rows)]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    for cells in table:
        yield "  ".join(map(str.ljust, cells, widths)).rstrip()


def _cells(row: dict[str, Any]) -> tuple[str, ...]:
    status, code, command = row["status"], row["exit_code"], row["command"]
    is_alive = status in ("starting", "running")
    return (
        row["name"],
        row["agent"],
        status if code is None else f"{status} ({code})",
        str(row["pid"]) if is_alive and row["pid"] else "-",
        str(row["port"] or "-"),
        wording.age(row["age"]),
        command if len(command) <= 80 else f"{command[:79]}…",
    )


def _show_log(process: Process, *, json: bool, follow: bool) -> None:
    if follow:
        with suppress(KeyboardInterrupt):
            for lines in logs.following(process, _LINES):
                print(lines)
            print(f"Process {process.order.id} {wording.state(process)}.", file=sys.stderr)
    elif json:
        print(dumps({"id": process.order.id, "output": logs.tail(process, _LINES)}, indent=2))
    elif output := logs.tail(process, _LINES):
        print(output)
