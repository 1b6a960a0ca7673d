"""The rows of the table, by name. Each takes an empty folder, and gives its figures."""

from collections.abc import Awaitable, Callable
from pathlib import Path

from bench.figure import Figure
from bench.rows import (
    crowd,
    footprint,
    latency,
    load,
    panel,
    processes,
    startup,
    tokens,
    trial,
    workflows,
)

ROWS: dict[str, Callable[[Path], Awaitable[list[Figure]]]] = {
    "real": latency.real,
    "tokens": tokens.tokens,
    "added": latency.added,
    "control": load.control,
    "rooms": crowd.rooms,
    "deltas": load.deltas,
    "long": latency.long,
    "idle": footprint.idle,
    "memory": footprint.memory,
    "start": startup.start,
    "try": trial.first_prompt,
    "branches": workflows.branches,
    "steps": workflows.steps,
    "gates": workflows.gates,
    "ps": processes.tracked,
    "panel": panel.panel,
}
