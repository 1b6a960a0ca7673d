"""The fields of a design file, and how each is read. A reader raises ValueError, in plain words."""

import math
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from chips_hermes.base.display import quoted
from chips_hermes.features.workflows import cron
from chips_hermes.features.workflows.conditions import Condition
from chips_hermes.features.workflows.design import NO
from chips_hermes.features.workflows.values import Names, Reference, Template, as_text

Reader = Callable[[Any], Any]

NAME = re.compile(r"[a-z0-9][a-z0-9_.-]{0,63}")
NAME_RULE = (
    "A name is up to 64 of a-z, 0-9, _, . and -, and starts with a letter or a digit, as in "
    "release-note."
)
REQUIRED = {
    "trigger": "trigger_mode",
    "agent": "prompt",
    "condition": "expression",
    "approval": "question",
}
_TARGET = re.compile(r"[A-Za-z][\w-]{0,63}(:\S.{0,199})?")
_APPROVER = re.compile(r"owner|asker|any|role:(owner|admin|member)|usr_[0-7][0-9A-HJKMNP-TV-Z]{25}")
_MOST_APPROVERS, _MOST_OPTIONS, _LONGEST_OPTION = 15, 50, 200


def text(value: Any) -> str:
    if not isinstance(value, str):
        raise ValueError("It must be text, in quotes.")
    return value


def _word(value: Any) -> str:
    return text(value).strip()


def _name(value: Any) -> str:
    if not NAME.fullmatch(_word(value)):
        raise ValueError(NAME_RULE)
    return _word(value)


def one_of(*choices: str) -> Reader:
    def read(value: Any) -> str:
        if (word := _word(value).lower()) not in choices:
            raise ValueError(f"It is {quoted(word)}, and must be one of: {', '.join(choices)}.")
        return word

    return read


def _number(value: Any) -> float:
    try:
        return math.nan if isinstance(value, bool) else float(value)
    except (TypeError, ValueError, OverflowError):
        return math.nan


def _count(least: int, most: int, value: Any) -> int:
    number = _number(value)
    if not (least <= number <= most and number.is_integer()):
        raise ValueError(f"It must be a whole number from {least} to {most:,}.")
    return int(number)


def _amount(value: Any) -> float:
    if not 0 < (number := _number(value)) <= 1e9:
        raise ValueError("It must be a number above 0, such as 30 or 0.5.")
    return number


def _texts(value: Any) -> tuple[str, ...]:
    if not (isinstance(value, list) and all(isinstance(each, str) for each in value)):
        raise ValueError('It must be a list of texts, as in ["one", "two"].')
    return tuple(dict.fromkeys(value))


def _options(value: Any) -> tuple[str, ...]:
    words = filter(None, (each.strip() for each in _texts(value)))
    options = tuple(NO if word.casefold() == NO else word for word in words)
    if len({option.casefold() for option in options}) < len(options):
        raise ValueError("Two options differ only in case or spaces. Remove one.")
    if len(options) > _MOST_OPTIONS or any(len(option) > _LONGEST_OPTION for option in options):
        raise ValueError(f"The limit is {_MOST_OPTIONS} options of {_LONGEST_OPTION} characters.")
    return options


def _approvers(value: Any) -> tuple[str, ...]:
    names = [f"role:{name}" if name in ("admin", "member") else name for name in _texts(value)]
    if len(names) > _MOST_APPROVERS or not all(map(_APPROVER.fullmatch, names)):
        raise ValueError(
            f"It may list up to {_MOST_APPROVERS} of: owner, admin, member, asker, any, or a "
            "person's id (usr_…)."
        )
    return tuple(names)


def _pairs(example: str, kinds: tuple[type, ...], value: Any) -> dict[str, Any]:
    if not (isinstance(value, dict) and all(isinstance(each, kinds) for each in value.values())):
        raise ValueError(f"It must be an object, as in {example}.")
    return value


def _schema(value: Any) -> dict[str, Any] | None:
    if not isinstance(value, dict):
        raise ValueError('It must be a JSON Schema, as in {"type": "object"}.')
    return value or None


def _target(value: Any) -> str:
    if not (_TARGET.fullmatch(target := _word(value)) and target.isprintable()):
        raise ValueError("It must be a platform, or platform:chat, as in telegram or slack:#news.")
    return target


def _anything(value: Any) -> Any:
    return value


OF_A_DESIGN: dict[str, Reader] = {
    "name": _name,
    "title": _word,
    "description": _word,
    "nodes": _anything,
    "budget_usd": _amount,
    "budget_tokens": partial(_count, 1, 10**12),
}


def of_nodes(names: Names) -> dict[str, dict[str, Reader]]:
    """Give the readers of each type of node, for a design whose values have these names."""

    def template(value: Any) -> Template:
        return Template.read(text(value), names)

    def inputs(value: Any) -> tuple[Reference, ...]:
        named = (name if name.startswith("out.") else f"out.{name}" for name in _texts(value))
        return tuple(map(names.whole, named))

    node: dict[str, Reader] = {
        "id": text,
        "type": _word,
        "after": _texts,
        "x": _anything,
        "y": _anything,
    }
    step: dict[str, Reader] = node | {
        "when": partial(_pairs, '{"check": false} or {"gate": "yes"}', (str, bool)),
        "join": one_of("all", "any"),
    }
    return {
        "trigger": node
        | {
            "trigger_mode": one_of("manual", "schedule"),
            "schedule": lambda value: cron.checked(text(value)),
            "timezone": lambda value: cron.zone(_word(value)).key,
            "missed": one_of("once", "skip"),
        },
        "agent": step
        | {
            "prompt": template,
            "profile": _word,
            "model": _word,
            "provider": _anything,
            "schema": _schema,
            "inputs": inputs,
            "timeout": _amount,
            "retries": partial(_count, 0, 3),
        },
        "condition": step | {"expression": lambda value: Condition.read(text(value), names)},
        "approval": step
        | {
            "question": template,
            "context": lambda value: template(as_text(value)),
            "options": _options,
            "timeout_minutes": partial(_count, 1, 4320),
            "on_timeout": one_of("reject", "escalate"),
            "approvers": _approvers,
            "redo": partial(_pairs, '{"revise": "draft"}', (str,)),
        },
        "output": step
        | {"deliver": one_of("notification", "channel"), "target": _target, "send_to": _target},
        "note": node | {"text": text, "color": one_of("yellow", "blue", "green", "red")},
    }
