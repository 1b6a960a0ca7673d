"""How both wires are read: tolerant of unknown fields, wrong types and broken characters."""

import json
import re
from typing import Any

from pydantic import (
    BaseModel,
    ConfigDict,
    ValidationError,
    ValidationInfo,
    ValidatorFunctionWrapHandler,
    field_validator,
)
from pydantic_core import PydanticUseDefault

DEEPEST = 100
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")
# A string matches whole, even an unclosed one, so that no bracket inside it counts.
_BRACKETS = re.compile(r'"(?:[^"\\]++|\\.)*+"?|[\[\]{}]')


class TooDeep(ValueError):
    """The JSON is nested more deeply than Python can read."""


def read_object(text: str | bytes) -> dict[str, Any]:
    """Read a JSON object. Raises ValueError for anything else."""
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    try:
        value = json.loads(text)
        if _SURROGATE.search(text):
            # Half an emoji is legal JSON, but neither SQLite nor UTF-8 can hold it.
            value = json.loads(encode(value))
    except RecursionError:
        raise TooDeep("nested too deeply") from None
    if not isinstance(value, dict):
        raise ValueError("not a JSON object")
    return value


def encode(value: object) -> bytes:
    """Write compact JSON in UTF-8. Half an emoji becomes a question mark."""
    return json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")


def pruned(text: str, depth: int) -> str:
    """Put `null` in place of each array or object that lies more than `depth` levels down."""
    kept, level, start = [], 0, 0
    for token in _BRACKETS.finditer(text):
        if token[0] in ("[", "{"):
            level += 1
            if level == depth + 1:
                kept += [text[start : token.start()], "null"]
        elif token[0] in ("]", "}"):
            if level == depth + 1:
                start = token.end()
            level -= 1
    return "".join(kept) + (text[start:] if level <= depth else "")


def is_too_deep(value: object) -> bool:
    """Python's limit depends on the caller, so what could just be read may not be read again."""
    level = [value]
    for _ in range(DEEPEST):
        nested = (each for each in level if isinstance(each, dict | list))
        level = [x for each in nested for x in (each.values() if isinstance(each, dict) else each)]
        if not level:
            return False
    return True


class Tolerant(BaseModel):
    """An optional field that cannot be read takes its default."""

    model_config = ConfigDict(
        frozen=True, populate_by_name=True, allow_inf_nan=False, defer_build=True
    )

    @field_validator("*", mode="wrap")
    @classmethod
    def _or_default(
        cls, value: object, read: ValidatorFunctionWrapHandler, info: ValidationInfo
    ) -> object:
        try:
            return read(value)
        except ValidationError:
            if cls.model_fields[info.field_name or ""].is_required():
                raise
            raise PydanticUseDefault from None
