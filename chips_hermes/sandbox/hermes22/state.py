"""What the stand-in knows, and what a test may set."""

from dataclasses import dataclass, field
from typing import Any

from chips_hermes.sandbox.hermes22.next_run import NextRun
from chips_hermes.sandbox.hermes22.run import Run
from chips_hermes.sandbox.hermes22.session import Session
from chips_hermes.sandbox.home import HermesHome


@dataclass
class Settings:
    """Each may be changed while the stand-in runs."""

    execute: bool = False  # Really run commands and write files. Else each succeeds at once.
    max_runs: int | None = 10  # Past this many at once: 429.
    remember: bool = True  # False keeps no messages, so that every run costs the same.
    needs_history: bool = False  # As 0.19: claims no idempotency, and lists a session whole.
    approval_timeout: float = 300
    smart_approvals: bool = False  # Ask the model first; see `ScriptedModel.verdict`.
    keepalive: float = 10
    stream_lifetime: float = 300  # An older stream with no reader is swept.
    subagent_cost: float = 0.0125
    next_api: bool = False  # Runs that are asked for from now on are the next API's.
    clarify_timeout: float = 3600
    no_reply: str = "⚠️ No reply: the model returned empty content after retries."
    skills: list[dict[str, str]] = field(default_factory=list)  # Each a name and a description.


@dataclass
class Faults:
    unanswered_runs: int = 0  # So many of the next runs start, but their POST is never answered.
    cut_runs: int = 0  # Likewise, but the POST's connection is cut.
    drop_after: int | None = None  # Every stream is cut after so many events.
    stall: bool = False  # Every stream that is opened says nothing.
    refusals: list[tuple[str, int]] = field(default_factory=list)
    false_starts: int = 0  # So many fail on an import, before the model is called.
    postponed_runs: int = 0  # Next API: so many get a 503, and begin when the gateway next starts.

    def refuse(self, path_end: str, status: int, times: int = 1) -> None:
        """Answer the next requests whose path ends so with `status`, and do not act on them."""
        self.refusals += [(path_end, status)] * times


@dataclass(frozen=True)
class Received:
    at: float  # time.monotonic()
    method: str
    path: str
    headers: dict[str, str]  # Names in lower case.
    body: Any


@dataclass
class State:
    home: HermesHome
    settings: Settings
    faults: Faults = field(default_factory=Faults)
    commands: list[str] = field(default_factory=list)
    runs: dict[str, Run] = field(default_factory=dict)
    live: set[Run] = field(default_factory=set)
    # These are keyed by profile first.
    sessions: dict[tuple[str, str], Session] = field(default_factory=dict)
    idempotent: dict[tuple[str, str], Run] = field(default_factory=dict)
    always_allowed: set[str] = field(default_factory=set)
    lines: dict[tuple[str, str], list[NextRun]] = field(default_factory=dict)  # Profile, session.
