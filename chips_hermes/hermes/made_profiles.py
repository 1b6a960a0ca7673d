"""Names and finds the Hermes profiles that the bridge makes for agents."""

import hashlib
import re
from pathlib import Path

MARK = ".chips-hermes"  # A file in each of them.
PREFIX = "chips-"
_LONGEST_SLUG = 24


def name_for(agent_id: str, agent_name: str) -> str:
    """Give a name that no other agent's profile has, or has had."""
    slug = re.sub("[^a-z0-9]+", "-", agent_name.lower())[:_LONGEST_SLUG].strip("-")
    return f"{PREFIX}{slug or 'agent'}-{_digest(agent_id)}"


def in_home(root: Path, agent_id: str | None = None) -> list[Path]:
    """List those under a Hermes home, or the one that was made for this agent."""
    ending = f"-{_digest(agent_id)}" if agent_id else ""
    return sorted(mark.parent for mark in root.glob(f"profiles/{PREFIX}*{ending}/{MARK}"))


def draft_of(home: Path) -> Path:
    """Give where a profile is put together. Hermes serves no folder whose name has a dot first."""
    return home.with_name(f".{home.name}.draft")


def drafts_in(root: Path) -> list[Path]:
    return sorted(root.glob(f"profiles/.{PREFIX}*.draft"))


def _digest(agent_id: str) -> str:
    return hashlib.sha256(agent_id.encode()).hexdigest()[:8]
