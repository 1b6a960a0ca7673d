"""Checking a body as Chips's schemas do: exact types, no null for absent, UTF-16 lengths."""

import copy
import json
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError

from .wire import ULID, Json, Refused, units

# The default of an optional field. Defaults are not validated, so a null that is sent is refused.
ABSENT: Any = None


class Shape(BaseModel):
    model_config = ConfigDict(strict=True, extra="forbid", defer_build=True)


def length(least: int, most: int) -> AfterValidator:
    def check(text: str) -> str:
        if not least <= units(text) <= most:
            raise ValueError(f"expected {least} to {most} UTF-16 units, got {units(text)}")
        return text

    return AfterValidator(check)


def matching(pattern: str, what: str) -> AfterValidator:
    compiled = re.compile(pattern)

    def check(text: str) -> str:
        if not compiled.fullmatch(text):
            raise ValueError(f"expected {what}")
        return text

    return AfterValidator(check)


def id_of(prefix: str) -> AfterValidator:
    return matching(f"(?:{prefix})_{ULID}", f"an id starting {prefix}_")


def items(least: int, most: int) -> Any:
    return Field(min_length=least, max_length=most)


Name = Annotated[str, length(1, 120)]
Count = Annotated[int, Field(ge=0, lt=2**53)]
Positive = Annotated[int, Field(gt=0, lt=2**53)]
Amount = Annotated[float, Field(ge=0)]
Time = Annotated[
    str,
    matching(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d+)?(Z|[+-]\d\d:\d\d)", "an ISO 8601 time"),
]


def load(text: str | bytes) -> Json:
    """A JSON object, read as JavaScript reads one. ValueError for anything else."""

    def refuse(word: str) -> None:
        raise ValueError(f"{word} is not JSON")

    value = json.loads(text, parse_constant=refuse)
    if not isinstance(value, dict):
        raise ValueError("not a JSON object")
    return value


def check(shape: type[Shape], body: Json, what: str) -> tuple[Json, list[str]]:
    """The body as Chips keeps it, and the undeclared fields that it drops."""
    try:
        parsed = shape.model_validate(body)
    except ValidationError as error:
        problems = error.errors()
    else:
        # Only a field that was left out is None here, or one whose schema takes null.
        return parsed.model_dump(exclude_none=True, by_alias=True) | body, []
    issues = [
        {"path": ".".join(map(str, problem["loc"])), "message": problem["msg"]}
        for problem in problems
        if problem["type"] != "extra_forbidden"
    ]
    if issues:
        said = "; ".join(f"{issue['path']}: {issue['message']}" for issue in issues)
        raise Refused("invalid_event", f"{what} is not valid: {said}"[:2000], issues=issues)
    kept = copy.deepcopy(body)
    for problem in problems:
        holder: Any = kept
        for step in problem["loc"][:-1]:
            holder = holder[step]
        del holder[problem["loc"][-1]]
    return check(shape, kept, what)[0], [".".join(map(str, each["loc"])) for each in problems]
