"""One measured number, and the most that it may be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str
    limit: float | None = None  # None for a figure that only explains another.

    @property
    def holds(self) -> bool:
        return self.limit is None or self.value <= self.limit

    @property
    def shown(self) -> str:
        return _with_unit(self.value, self.unit)

    @property
    def target(self) -> str:
        return "" if self.limit is None else _with_unit(self.limit, self.unit)


def _with_unit(value: float, unit: str) -> str:
    number = f"{value:,.0f}" if abs(value) >= 100 else f"{round(value, 3):.3g}"
    return f"{number}{unit}" if unit in ("", "%", "×") else f"{number} {unit}"


def p99(samples: Sequence[float]) -> float:
    """By nearest rank, so that it is a time which some sample really took."""
    return sorted(samples)[math.ceil(len(samples) * 0.99) - 1]
