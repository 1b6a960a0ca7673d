"""The record of exchanges, and the totals for the overview's chart."""

from typing import Annotated, Any, Literal

from fastapi import APIRouter, Query
from pydantic import BaseModel, Field

from chips_hermes.errors import BridgeError
from chips_hermes.features.record.queries import (
    ListQuery,
    OpenQuery,
    Origin,
    Status,
    TotalsQuery,
    WordsQuery,
)
from chips_hermes.panel.context import Panel, ThePanel
from chips_hermes.panel.errors import Refusal

router = APIRouter(prefix="/record")


class Listing(ListQuery, defer_build=False):
    """FastAPI warns of a query whose model is built late."""


class Days(TotalsQuery, defer_build=False):
    """The times at which the viewer's days begin."""


class Exchange(BaseModel):
    """What the bridge keeps of a turn. A name or a figure that is not known is empty or null."""

    id: str
    agent: str
    agent_name: str
    room: str
    room_name: str
    folder: str
    origin: Origin
    label: str
    asker: str
    status: Status
    error: str
    began: float
    ended: float | None
    model: str
    tools: list[str]
    usd: float | None
    input_tokens: int | None
    output_tokens: int | None


class ExchangePage(BaseModel):
    exchanges: list[Exchange]
    matches: int
    usd: float  # Of all the matches.
    agents: dict[str, str]  # The name of each in the whole record, by its id.
    rooms: dict[str, str]


class MessagePart(BaseModel):
    kind: Literal["message"]
    speaker: str  # Empty for the bridge's own words, such as a heartbeat's.
    text: str
    files: list[str]
    is_later: bool  # It was said while the turn was going.


class StepPart(BaseModel):
    kind: Literal["step"]
    tool: str
    preview: str
    status: Literal["done", "failed", "unfinished"]
    given: str
    returned: str


class SaidPart(BaseModel):
    kind: Literal["remark", "reply"]
    text: str  # Empty if the agent chose silence.


class GapPart(BaseModel):
    kind: Literal["gap"]
    count: int


class ExchangeWords(BaseModel):
    state: Literal["found", "not_yet", "not_sent", "missing", "deleted", "unreachable"]
    reason: str = ""
    parts: list[
        Annotated[MessagePart | StepPart | SaidPart | GapPart, Field(discriminator="kind")]
    ] = []


class DayTotal(BaseModel):
    day: int  # The place of its first midnight among those that were given.
    agent: str
    turns: int
    usd: float


class DayTotals(BaseModel):
    totals: list[DayTotal]
    agents: dict[str, str]


@router.get("/exchanges")
async def list_exchanges(query: Annotated[Listing, Query()], panel: ThePanel) -> ExchangePage:
    return ExchangePage.model_validate(await _ask(panel, query))


@router.get("/exchanges/{turn}")
async def open_exchange(turn: str, panel: ThePanel) -> Exchange:
    if found := (await _ask(panel, OpenQuery(id=turn)))["exchange"]:
        return Exchange.model_validate(found)
    raise Refusal(
        "no_exchange",
        "The record has no such exchange.",
        "Its room may have been deleted, or it is older than the record goes back.",
        404,
    )


@router.get("/exchanges/{turn}/words")
async def exchange_words(turn: str, panel: ThePanel) -> ExchangeWords:
    """Read the message, the steps and the reply from Hermes's session."""
    return ExchangeWords.model_validate(await _ask(panel, WordsQuery(id=turn)))


@router.get("/totals")
async def day_totals(query: Annotated[Days, Query()], panel: ThePanel) -> DayTotals:
    """Add up turns and cost by agent, between each of these times and the next."""
    return DayTotals.model_validate(await _ask(panel, query))


async def _ask(panel: Panel, query: ListQuery | OpenQuery | TotalsQuery) -> dict[str, Any]:
    try:
        return await panel.ask(query.name, query.model_dump())
    except BridgeError:
        if "record" in panel.config().disable:
            fix = 'Take "record" out of "disable" in the config.'
            raise Refusal("record_off", "The record is switched off.", fix) from None
        raise
