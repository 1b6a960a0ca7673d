"""What a turn left going in Hermes, read from its session: jobs, and background sub-agents."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from chips_hermes.base.wire import Tolerant
from chips_hermes.hermes import history
from chips_hermes.hermes.sessions import Message

# 0.22 renames the first, and may offer any tool only through `tool_call`.
_SCHEDULERS = frozenset({"cronjob", "cronjob_manage", "tool_call"})
TOOLS = _SCHEDULERS | {"delegate_task"}

_MARK = re.compile(r"\b(ref [0-9a-z]{12})\.\d+\]")
_HEADING = re.compile(r"^\[Chips, [^\]\n]*" + _MARK.pattern, re.MULTILINE)
_REPORT = re.compile(r"\[ASYNC DELEGATION (?:BATCH )?COMPLETE — ([^\]\s]+)\]")
_SECTION = re.compile(
    r"^--- (?:RESULT|(ERROR)|. TASK \d+/\d+(?:: (.*?))?  \(status=(\w+)[^\n]*\)) ---$",
    re.MULTILINE | re.DOTALL,
)
_WELL = (None, "completed", "success")  # A lone RESULT has no status, and words its own failure.
_FOR_THE_MODEL = re.compile(r"^Full live transcript \(.*", re.MULTILINE | re.DOTALL)


class NewJob(Tolerant):
    job_id: str
    name: str = ""
    schedule: str = ""
    next_run_at: datetime | None = None


@dataclass(frozen=True)
class Left:
    began: float  # When the turn did, by Hermes's clock.
    jobs: list[NewJob]
    delegations: list[str]


@dataclass(frozen=True)
class Finding:
    """What one sub-agent came back with."""

    goal: str
    words: str
    failed: bool


def left_by(messages: Sequence[Message], mark: str) -> Left | None:
    """Of the turn with this mark alone, so never of a history that a fork copied.

    None if the session does not hold the turn.
    """
    turn, ours, rows = mark.rpartition(".")[0], False, []
    for message in messages:
        if message.get("role") == "user" and (begun := _turn_begun_by(history.text_of(message))):
            ours = begun == turn
        if ours:
            rows.append(message)
    if not rows:
        return None
    left = Left(_time(rows[0]), [], [])
    for tool, result in _results(rows):
        # Only `create` answers with these at the top: a job that was listed or run is not ours.
        if tool in _SCHEDULERS and "next_run_at" in result:
            with suppress(ValueError):
                left.jobs.append(NewJob.model_validate(result))
        elif result.get("status") == "dispatched" and tool in TOOLS:
            units = result["units"] if isinstance(result.get("units"), list) else [result]
            named = (unit.get("delegation_id") for unit in units if isinstance(unit, dict))
            left.delegations.extend(each for each in named if isinstance(each, str))
    return left


def _turn_begun_by(text: str) -> str | None:
    """Give the newest turn that a message names.

    Hermes joins an unanswered request to the next, and a summary quotes the newest request first.
    """
    marks: list[str] = _HEADING.findall(text)[-1:] or _MARK.findall(text)
    return marks[0] if marks else None


def _results(rows: Sequence[Message]) -> Iterator[tuple[str, dict[str, Any]]]:
    tools = {call: name for row in rows for call, name, _ in history.calls_of(row)}
    for row in rows:
        tool = tools.get(str(row.get("tool_call_id")), "")
        if row.get("role") == "tool" and tool in TOOLS:
            with suppress(ValueError):
                yield tool, history.leading_object(history.text_of(row))


def report(messages: Sequence[Message], delegation: str) -> tuple[float, list[Finding]] | None:
    """When the delegation ended and what it found, once Hermes has added that to the session."""
    for message in messages:
        text = history.text_of(message) if message.get("role") == "user" else ""
        if (found := _REPORT.match(text)) and found[1] == delegation:
            return _time(message), _findings(text[found.end() :])
    return None


def _findings(text: str) -> list[Finding]:
    _, *parts = _SECTION.split(text)
    findings = []
    for at in range(0, len(parts), 4):
        error, goal, status, words = parts[at : at + 4]
        failed = bool(error) or status not in _WELL
        findings.append(Finding(goal or "", _FOR_THE_MODEL.sub("", words).strip(), failed))
    return findings or [Finding("", text.strip(), failed=False)]


def _time(message: Message) -> float:
    at = message.get("timestamp")
    return at if isinstance(at, int | float) else 0
