"""Sets on one run's agent what Hermes only lets a whole profile choose. Each run has a new one."""

import logging
import sys
from typing import Any

log = logging.getLogger(__name__)

# In tokens. The usual tail is sized for a full window, and could be the whole conversation.
_TAIL_WHEN_ASKED = 4000


def apply(session: str, wanted: dict[str, Any]) -> None:
    """Never raises. `wanted` may hold an `effort`, a `limit` in percent, and `compact`."""
    if not wanted:
        return
    try:
        agent = _running_agent(session)
        if effort := wanted.get("effort"):
            off = effort == "none"
            agent.reasoning_config = {"enabled": not off} | ({} if off else {"effort": effort})
        if limit := wanted.get("limit"):
            _limit(agent, limit)
        if wanted.get("compact"):
            _compact_once(agent)
    except Exception:
        log.exception("This Hermes did not take the agent's settings from Chips: %s", wanted)


def _running_agent(session: str) -> Any:
    """No hook is given the agent, but the API server lists those of its runs."""
    gateway = sys.modules["gateway.run"]._gateway_runner_ref()
    lists = (getattr(each, "_active_run_agents", {}) for each in list(gateway.adapters.values()))
    return [a for each in lists for a in list(each.values()) if a.session_id == session][-1]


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

    compressor.tail_token_budget = min(compressor.tail_token_budget, _TAIL_WHEN_ASKED)
    compressor.should_compress = say_yes_once
    agent.compression_enabled = True
