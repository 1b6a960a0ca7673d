"""Which runs are the bridge's, and what their model calls use."""

import hashlib
import re
import threading
import uuid
from typing import Any, NamedTuple

from . import host, tuning
from .link import BRIEFS, Link

# The first line of a run's input, which the bridge writes.
_HEADING = re.compile(r"\[Chips, [^\]\n]*, ref ([0-9a-z]{12}\.[0-9]+)\]")
_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")
_REMEMBERED = 10_000


class Run(NamedTuple):
    link: Link
    subagent: bool


# By kind and id. A task keeps its id when a compression gives its session a new one.
_known: dict[tuple[str, str], Run] = {}
_lock = threading.Lock()


def find(task_id: str = "", session_id: str = "", **_: object) -> Run | None:
    run = _known.get(("task", task_id)) or _known.get(("subagent", session_id))
    if run:
        _keep("task", task_id, run)
        _keep("session", session_id, run)
    return run


def _keep(kind: str, name: str, run: Run | None) -> None:
    with _lock:
        _known.pop((kind, name), None)
        if run and name:
            _known[kind, name] = run
        if len(_known) > _REMEMBERED:
            del _known[next(iter(_known))]


def began(task_id: str = "", session_id: str = "", user_message: object = "", **_: object) -> None:
    heading = _HEADING.match(user_message) if isinstance(user_message, str) else None
    _keep("task", task_id, None)
    if find(task_id, session_id) or not (heading and (BRIEFS / f"{heading[1]}.json").exists()):
        return
    link = Link(heading[1])
    _keep("task", task_id, Run(link, subagent=False))
    host.start_in(task_id, link.brief["folder"])
    tuning.apply(session_id, link.brief["tuning"])
    link.begin()


def delegated(parent_session_id: str = "", child_session_id: str = "", **_: object) -> None:
    if parent := _known.get(("session", parent_session_id)):
        _keep("subagent", child_session_id, Run(parent.link, subagent=True))


def ended(task_id: str = "", **_: object) -> None:
    run = _known.get(("task", task_id))
    if run and not run.subagent:
        host.start_in(task_id, None)


def calling_the_model(conversation_history: Any = (), **ids: Any) -> None:
    """No hook tells of a compaction, but its summary is marked."""
    run = find(**ids)
    if run and not run.subagent:
        for message in conversation_history:
            if isinstance(message, dict) and message.get("_compressed_summary"):
                words = str(message.get("content")).encode(errors="replace")
                run.link.summary = hashlib.sha256(words).hexdigest()[:16]


def model_answered(usage: object = None, **call: Any) -> None:
    run = find(**call)
    if run is None or not isinstance(usage, dict):
        return
    tokens = {name: int(usage.get(name) or 0) for name in _TOKENS}
    route = [str(call.get(name) or "") for name in ("model", "provider", "base_url")]
    limit = call.get("context_length") or run.link.brief["window"]
    read = tokens["input_tokens"] + tokens["cache_read_tokens"] + tokens["cache_write_tokens"]
    cost = host.price(route[0], route[1], route[2], tokens)
    run.link.tell(
        {
            "type": "used",
            "id": uuid.uuid4().hex,
            "subagent": run.subagent,
            "spent": tokens | {"model": route[0], "input_tokens": read, "cost_usd": cost},
            "limit": None if run.subagent else limit or host.window(*route),
            "summary": run.link.summary,
            "reasoning": _reasoning(call.get("assistant_message")),
        }
    )


def _reasoning(message: object) -> str:
    """A run's stream never carries it."""
    found = getattr(message, "reasoning", None) or getattr(message, "reasoning_content", None)
    return host.without_secrets(found[:2000]) if isinstance(found, str) else ""
