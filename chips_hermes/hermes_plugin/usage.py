"""What the model calls of the bridge's runs use."""

import hashlib
import uuid
from typing import Any

from . import host, runs
from .runs import Role, Run

_TOKENS = ("input_tokens", "output_tokens", "cache_read_tokens", "cache_write_tokens")


def calling_the_model(conversation_history: Any = (), **ids: Any) -> None:
    """Note the newest compaction. No hook tells of one, but its summary is marked."""
    run = runs.find(**ids)
    if isinstance(run, Run) and run.role is Role.MAIN:
        for message in conversation_history:
            if isinstance(message, dict) and message.get("_compressed_summary"):
                words = str(message.get("content")).encode(errors="replace")
                run.link.summary = hashlib.sha256(words).hexdigest()[:16]


def model_answered(usage: object = None, **call: Any) -> None:
    run = runs.find(**call)
    if not isinstance(run, Run) or run.role is Role.UNBIDDEN or not isinstance(usage, dict):
        return
    subagent = run.role is Role.SUBAGENT
    tokens = {name: int(usage.get(name) or 0) for name in _TOKENS}
    route = [str(call.get(name) or "") for name in ("model", "provider", "base_url")]
    limit = call.get("context_length") or run.link.brief["window"]
    read = tokens["input_tokens"] + tokens["cache_read_tokens"] + tokens["cache_write_tokens"]
    cost = host.price(route[0], route[1], route[2], tokens)
    run.link.tell(
        {
            "type": "used",
            "id": uuid.uuid4().hex,
            "subagent": subagent,
            "agent": run.agent,
            "spent": tokens | {"model": route[0], "input_tokens": read, "cost_usd": cost},
            "limit": None if subagent else limit or host.window(*route),
            "summary": run.link.summary,
            "reasoning": _reasoning(call.get("assistant_message")),
        }
    )


def _reasoning(message: object) -> str:
    """A run's stream never carries it."""
    found = getattr(message, "reasoning", None) or getattr(message, "reasoning_content", None)
    return host.without_secrets(found[:2000]) if isinstance(found, str) else ""
