"""What the engine is told, and what it asks to have done."""

from dataclasses import dataclass

from chips_hermes.features.workflows.state import File

# Inputs


@dataclass(frozen=True)
class Begin:
    input: str
    consent: str = ""  # What a person must allow first, if anything.


@dataclass(frozen=True)
class Retry:
    """Do again all that has not ended well, and each of `again` with what depends on it."""

    again: tuple[str, ...] = ()
    consent: str = ""


@dataclass(frozen=True)
class Cancel:
    why: str


@dataclass(frozen=True)
class TurnBegan:
    """The step has its place on the gateway, so its `timeout` starts."""

    node: str
    serial: int


@dataclass(frozen=True)
class TurnEnded:
    node: str
    serial: int
    reply: str = ""
    files: tuple[File, ...] = ()
    error: str = ""
    stopped: bool = False


@dataclass(frozen=True)
class Spent:
    node: str
    usd: float
    tokens: int


@dataclass(frozen=True)
class Answered:
    """Someone who may answer has given one of the gate's answers."""

    node: str
    answer: str
    by: str
    at: float
    words: str = ""


@dataclass(frozen=True)
class AskAgain:
    node: str


@dataclass(frozen=True)
class Due:
    node: str


@dataclass(frozen=True)
class AboutToSend:
    node: str
    serial: int


@dataclass(frozen=True)
class Sent:
    node: str
    serial: int
    ok: bool | None
    detail: str


Input = (Begin | Retry | Cancel | TurnBegan | TurnEnded | Spent | Answered | AskAgain | Due) | (
    AboutToSend | Sent
)

# Effects


@dataclass(frozen=True)
class StartTurn:
    node: str
    serial: int
    session: int
    words: str


@dataclass(frozen=True)
class CloseSession:
    """Stop the session's turn, if one is going."""

    node: str
    session: int
    why: str


@dataclass(frozen=True)
class Ask:
    node: str


@dataclass(frozen=True)
class Post:
    """Put an output in the room."""

    node: str
    serial: int
    words: str
    files: tuple[File, ...]


@dataclass(frozen=True)
class PrepareSend:
    node: str
    serial: int


@dataclass(frozen=True)
class Send:
    """The permit to send an output to a channel, which is given once."""

    target: str
    words: str


@dataclass(frozen=True)
class Undelivered:
    node: str
    serial: int


@dataclass(frozen=True)
class Report:
    """A step has started or ended, for the room to see."""

    node: str
    status: str
    detail: str = ""


@dataclass(frozen=True)
class Ended:
    pass


Effect = StartTurn | CloseSession | Ask | Post | PrepareSend | Send | Undelivered | Report | Ended
