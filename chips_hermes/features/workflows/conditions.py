"""A condition: one name, one comparison, and at most one value. Nothing is evaluated as code."""

import operator
import re
from typing import Any, NamedTuple

from chips_hermes.base.display import quoted
from chips_hermes.features.workflows.values import PREFIX, Lookup, Names, Reference, Unusable, brief

_ORDER = {">": operator.gt, ">=": operator.ge, "<": operator.lt, "<=": operator.le}
_COMPARISON = re.compile(
    r"\s*+(==|!=|>=|<=|>|<|(?:contains|startswith|is\s++(?:not\s++)?empty)(?!\w))"
)
_NUMBER = re.compile(
    r"[+-]?(?:[0-9]{1,100}(?:\.[0-9]{0,100})?|\.[0-9]{1,100})(?:[eE][+-]?[0-9]{1,2})?"
)
_TRUTHS = {"true": True, "false": False}
_QUOTES = {'"': '"', "'": "'", "“": "”"}
_COMPARISONS = "==, !=, >, >=, <, <=, contains, startswith, is empty or is not empty"


class Condition(NamedTuple):
    left: Reference
    comparison: str
    right: Reference | str | float | bool | None = None
    bare: str = ""  # The value as it was written, if that was without quotes.

    @classmethod
    def read(cls, expression: str, names: Names) -> "Condition":
        """Raises ValueError, with words for whoever wrote it."""
        expression = expression.strip()
        if not expression.startswith(PREFIX):
            raise ValueError("It must start with a name, as in: out.draft.word_count > 20")
        left, rest = names.leading(expression)
        if not (found := _COMPARISON.match(rest)):
            raise ValueError(f"After {left} must come {_COMPARISONS}.")
        comparison, value = " ".join(found[1].split()), rest[found.end() :].strip()
        if comparison.endswith("empty"):
            if value:
                raise ValueError(f'Nothing may follow "{comparison}".')
            return cls(left, comparison)
        if not value or value[0] in "=<>":
            raise ValueError(f"After {comparison} must come a value. Put text in quotes.")
        if value[0] in _QUOTES:
            if len(value) < 2 or value[-1] != _QUOTES[value[0]]:
                raise ValueError(f"The quotes of {quoted(value)} do not close at its end.")
            return cls(left, comparison, value[1:-1])
        if value.startswith(PREFIX):
            return cls(left, comparison, names.whole(value))
        return cls(left, comparison, _as_truth(_as_number(value)), value)

    @property
    def references(self) -> list[Reference]:
        return [side for side in (self.left, self.right) if isinstance(side, Reference)]

    def holds(self, lookup: Lookup) -> bool:
        """Raises Unusable for a missing path or an impossible comparison."""
        left = lookup(self.left)
        right: Any = lookup(self.right) if isinstance(self.right, Reference) else self.right
        written = self.bare or right
        match self.comparison:
            case "is empty" | "is not empty":
                return (left in (None, "", [], {})) == (self.comparison == "is empty")
            case "==" | "!=":
                return _equal(left, right) == (self.comparison == "==")
            case "contains" if isinstance(left, list):
                return any(_equal(member, right) for member in left)
            case "contains" if isinstance(left, str) and isinstance(written, str):
                return written in left
            case "startswith" if isinstance(left, str) and isinstance(written, str):
                return left.startswith(written)
            case ">" | ">=" | "<" | "<=":
                read = _like(left, right)
                if all(map(_is_number, (read, right))) or type(read) is type(right) is str:
                    return bool(_ORDER[self.comparison](read, right))
        raise Unusable(
            f'{self.left} is {brief(left)}, which "{self.comparison}" cannot compare with '
            f"{brief(right)}."
        )


def _is_number(value: Any) -> bool:
    return type(value) in (int, float)


def _as_number(value: Any) -> Any:
    if isinstance(value, str) and _NUMBER.fullmatch(text := value.strip()):
        return int(text) if text.lstrip("+-").isdigit() else float(text)
    return value


def _as_truth(value: Any) -> Any:
    return _TRUTHS.get(value.strip().lower(), value) if isinstance(value, str) else value


def _like(left: Any, right: Any) -> Any:
    """Read text on the left as a number or a truth, if the right is one."""
    if isinstance(right, bool):
        return _as_truth(left)
    return _as_number(left) if _is_number(right) else left


def _equal(left: Any, right: Any) -> bool:
    left = _like(left, right)
    return isinstance(left, bool) == isinstance(right, bool) and bool(left == right)
