"""Each configured agent's key in Chips. An agent whose key changes loses its room and memory."""

import hashlib
import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path

from chips_hermes.base.paths import Paths, write_private
from chips_hermes.config import Agent


def assign(agents: Sequence[Agent], before: Mapping[str, str]) -> list[str]:
    """The Node bridge's keys, plus a digest of the name where two names would share one.

    `before` holds the keys of earlier starts, so a newcomer never displaces an older agent.
    """
    shared = Counter(_plain(agent) for agent in agents)
    present = {_identity(agent) for agent in agents}
    # "Ada B" edited to "Ada-B" is the same agent. One Chinese name in place of another is not.
    taken = {key for who, key in before.items() if who in present or not who.isascii()}

    def key(agent: Agent) -> str:
        if known := before.get(_identity(agent)):
            return known
        plain = _plain(agent)
        if shared[plain] == 1 and plain not in taken:
            return plain
        return f"{plain}:{hashlib.sha256(_identity(agent).encode()).hexdigest()[:10]}"

    return [key(agent) for agent in agents]


def noted(agents: Sequence[Agent], before: Mapping[str, str]) -> dict[str, str]:
    """`before`, with these agents' keys added. No key is left with two names."""
    now = dict(zip(map(_identity, agents), assign(agents, before), strict=True))
    return {who: key for who, key in before.items() if key not in now.values()} | now


def recall(paths: Paths) -> dict[str, str]:
    try:
        kept = json.loads(_file(paths).read_bytes())
        return {who: key for who, key in kept.items() if isinstance(key, str)}
    except (OSError, ValueError, AttributeError):
        return {}


def remember(paths: Paths, agents: Sequence[Agent]) -> None:
    before = recall(paths)
    if (after := noted(agents, before)) != before:
        write_private(_file(paths), json.dumps(after))


def _plain(agent: Agent) -> str:
    return f"hermes:{agent.profile}:{re.sub('[^a-z0-9]+', '-', agent.called.lower())}"


def _identity(agent: Agent) -> str:
    return f"{agent.profile}:{agent.called.casefold()}"


def _file(paths: Paths) -> Path:
    return paths.state / "agent-keys.json"
