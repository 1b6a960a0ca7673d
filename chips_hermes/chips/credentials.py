"""What joining gives: where Chips is, and the key to it."""

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Credentials:
    url: str
    token: str = field(repr=False)
    harness_id: str | None = None
    space_id: str | None = None
    # What the person granted at joining. None when unknown, as with a token from the environment.
    capabilities: tuple[str, ...] | None = None
    # Made by this bridge's own joining, so its past starts at 0 and Main owes a hello.
    joined_here: bool = False
