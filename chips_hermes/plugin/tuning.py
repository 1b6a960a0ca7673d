"""Sets on one run's agent what Hermes only lets a whole profile choose. Each run has a new one."""

import logging
from typing import Any

from . import host

log = logging.getLogger(__name__)


def apply(session: str, wanted: dict[str, Any]) -> None:
    """Never raises. `wanted` may hold an `effort`, a `limit` in percent, and `compact`."""
    if not wanted:
        return
    try:
        agent = host.running_agent(session)
        if effort := wanted.get("effort"):
            off = effort == "none"
            agent.reasoning_config = {"enabled": not off} | ({} if off else {"effort": effort})
        if limit := wanted.get("limit"):
            _limit(agent, limit)
        if wanted.get("compact"):
            _compact_once(agent)
    except Exception:
        log.exception("This Hermes did not take the agent's settings from Chips: %s", wanted)


def _limit(agent: Any, percent: int) -> None:
    compressor = agent.context_compressor
    tokens = compressor.context_length * percent // 100
    # The tail that a compaction keeps must shrink with the limit, or it would stay over it.
    compressor.tail_token_budget = int(tokens * compressor.summary_target_ratio)
    compressor.threshold_tokens = tokens
    agent.compression_enabled = True


def _compact_once(agent: Any) -> None:
    """Hermes asks this before each call of the model."""
    compressor = agent.context_compressor

    def say_yes_once(*_: object, **__: object) -> bool:
        del compressor.should_compress
        return True

    compressor.should_compress = say_yes_once
    agent.compression_enabled = True
