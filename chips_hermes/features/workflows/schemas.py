"""A step's JSON Schema: whether it is one, and whether an agent's answer fits it."""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NoReturn

from chips_hermes.base.display import quoted
from chips_hermes.chips.text import in_brief

DEEPEST = 64
_FENCED = re.compile(r"```[^\n`]*+\n(.*?)```", re.DOTALL)
_ERRORS_TOLD, _LONGEST_LIST = 5, 200


def parts(value: Any) -> Iterator[tuple[Any, int]]:
    """Give a JSON value and all that is in it, keys too, each with its depth."""
    unseen = [(value, 1)]
    while unseen:
        part, depth = unseen.pop()
        yield part, depth
        if isinstance(part, dict):
            unseen += ((inner, depth + 1) for pair in part.items() for inner in pair)
        elif isinstance(part, list):
            unseen += ((inner, depth + 1) for inner in part)


def check(schema: dict[str, Any]) -> None:
    """Raise ValueError unless it is a schema that stands by itself."""
    from jsonschema import SchemaError

    if not isinstance(schema.get("$schema", ""), str):
        raise ValueError("Its $schema must be text.")
    for part, _ in parts(schema):
        reference = part.get("$ref") if isinstance(part, dict) else None
        if isinstance(reference, str) and not reference.startswith("#"):
            raise ValueError(f"The $ref {quoted(reference)} is not fetched. Put it under $defs.")
        # The members of any other list may be compared pair by pair.
        is_long = isinstance(part, list) and len(part) > _LONGEST_LIST
        if is_long and not all(isinstance(member, str) for member in part):
            raise ValueError(f"Only a list of texts may have over {_LONGEST_LIST} members.")
    try:
        _validator_for(schema).check_schema(schema)
    except SchemaError as error:
        raise ValueError(f"At {error.json_path}: {in_brief(error.message, 200)}.") from None


def read_answer(answer: str, schema: dict[str, Any]) -> Any:
    """Give the JSON in an agent's answer. Raises ValueError, in words for that agent."""
    from referencing import Registry
    from referencing.exceptions import Unresolvable

    value = _json_in(answer)
    try:
        errors = _validator_for(schema)(schema, registry=Registry()).iter_errors(value)
        told = [
            f"At {in_brief(error.json_path, 100)}: {in_brief(error.message, 300)}."
            for error, _ in zip(errors, range(_ERRORS_TOLD), strict=False)
        ]
    except (Unresolvable, RecursionError):
        raise ValueError("The schema has a $ref that leads nowhere, or back to itself.") from None
    if told:
        raise ValueError(" ".join(told))
    return value


def _validator_for(schema: dict[str, Any]) -> Any:
    from jsonschema.validators import validator_for

    return _with_quick_patterns(validator_for(schema))


@cache
def _with_quick_patterns(validator: Any) -> Any:
    """Match in linear time where a pattern allows it. With `re`, one could stall every room."""
    from jsonschema import ValidationError, validators
    from pydantic_core import SchemaError, SchemaValidator, core_schema

    def pattern(using: Any, wanted: str, value: Any, schema: Any) -> Iterator[ValidationError]:
        try:
            matcher = SchemaValidator(core_schema.str_schema(pattern=wanted))
        except SchemaError:  # It looks around, or refers back.
            yield from validator.VALIDATORS["pattern"](using, wanted, value, schema)
        else:
            if isinstance(value, str) and not matcher.isinstance_python(value):
                yield ValidationError(f"{quoted(value)} does not match {wanted}")

    extend: Any = validators.extend
    return extend(validator, {"pattern": pattern})


def _json_in(answer: str) -> Any:
    """Take the whole answer, or its last code block, or what its outermost brackets hold."""
    spans = sorted((answer.find(start), answer.rfind(end) + 1) for start, end in ("{}", "[]"))
    within = [answer[start:end] for start, end in spans if start >= 0]
    for candidate in (answer, *_FENCED.findall(answer)[-1:], *within):
        try:
            value = json.loads(candidate, parse_constant=_refuse)
            json.dumps(value, ensure_ascii=False, allow_nan=False).encode()
        except (ValueError, RecursionError):
            continue
        if any(depth > DEEPEST for _, depth in parts(value)):
            raise ValueError(f"It is nested deeper than {DEEPEST} levels.")
        return value
    raise ValueError("It is not JSON.")


def _refuse(constant: str) -> NoReturn:
    raise ValueError(constant)
