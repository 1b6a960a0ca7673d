"""What the bridge stores of a conversation's project."""

from pydantic import Field

from chips_hermes.base.record import Record
from chips_hermes.store.table import Schema


class Owed(Record):
    """A run whose changes have yet to reach Chips."""

    run: str
    subject: str
    since: float
    late: bool = False  # Its reply has gone without them.


class Project(Record):
    """A conversation has one of these once it is known whether its room has a project."""

    conversation: str
    exists: bool = False
    clone: str | None = None  # An absolute path.
    parked: bool = False  # The clone gave up the name `room` when its agent moved on.
    owed: Owed | None = None
    told: list[str] = Field(default_factory=list)  # What the room knows was not pushed, and why.
    handed: str = ""  # The last turn that was given another run for a conflict.


PROJECTS = Schema("projects", Project)
