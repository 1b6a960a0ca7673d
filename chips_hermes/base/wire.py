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
from pydantic_core import PydanticUseDefault, from_json

DEEPEST = 100
_SURROGATE = re.compile(r"\\u[dD][89a-fA-F]")


def read_object(text: str | bytes) -> dict[str, Any]:
    """A JSON object. Raises ValueError for anything else."""
    try:
        value = from_json(text, cache_strings="keys")
    except (ValueError, TypeError):
        value = _read_leniently(text.decode(errors="replace") if isinstance(text, bytes) else text)
    if not isinstance(value, dict):
        raise ValueError("not a JSON object")
    return value


def _read_leniently(text: str) -> Any:
    try:
        value = json.loads(text)
        if _SURROGATE.search(text):
            # Half an emoji is legal JSON, but neither SQLite nor UTF-8 can hold it.
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
    except RecursionError:
        raise ValueError("nested too deeply") from None
    return value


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
