"""What the running gateways tell `setup`, where Hermes's releases read the same files apart."""

from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Observed:
    # Gateways' homes: those that run, and of those, the ones whose API server does not answer.
    running: set[Path] = field(default_factory=set)
    deaf: set[Path] = field(default_factory=set)
    # Those whose API server answers though no key is known: it has one from somewhere else.
    keyed_elsewhere: set[Path] = field(default_factory=set)
    # Profiles that are served only with a key of their own, with any that the config gives them.
    keyless: dict[Path, str | None] = field(default_factory=dict)
    # Gateways' homes that are to serve profiles other than their own, and may not.
    multiplexing: set[Path] = field(default_factory=set)
    # Profiles with no key of their own, whose gateway could not be asked about that.
    unasked: set[str] = field(default_factory=set)
