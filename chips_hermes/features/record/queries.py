"""The record's queries on the control socket: list, open, and total."""

import asyncio
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from pydantic import Field, FiniteFloat

from chips_hermes.base import redact
from chips_hermes.bridge.control.server import Command, ControlServer, Result
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.history import History
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.errors import BridgeError
from chips_hermes.features.record.exchanges import Exchange, Exchanges, Filter, Term
from chips_hermes.features.record.rooms import RoomNames

Status = Literal["going", "completed", "failed", "stopped", "unknown"]
Origin = Literal[
    "message", "fresh", "heartbeat", "compression", "lane", "workflow", "process", "unknown"
]

_WORDS_WITHIN = 8.0  # Less than a client of the control socket waits.
_MOST_TERMS = 8
_PRIVATE = ("conversation", "side", "session")


class ListQuery(Command):
    name = "record.list"
    agent: str | None = None
    room: str | None = None
    status: Status | None = None
    origin: Origin | None = None
    since: FiniteFloat | None = None
    until: FiniteFloat | None = None
    search: Annotated[str, Field(max_length=200)] = ""
    offset: Annotated[int, Field(ge=0, le=1_000_000)] = 0
    limit: Annotated[int, Field(ge=1, le=200)] = 50


class OpenQuery(Command):
    name = "record.open"
    id: str


class WordsQuery(OpenQuery):
    name = "record.words"


class TotalsQuery(Command):
    """The viewer says where days begin, so the bridge need know no time zone."""

    name = "record.totals"
    midnights: Annotated[tuple[FiniteFloat, ...], Field(min_length=2, max_length=100)]


class Queries:
    """Adds today's names to what is stored, and strikes the keys from it."""

    def __init__(
        self,
        directory: Directory,
        workplaces: Workplaces,
        history: History,
        exchanges: Exchanges,
        rooms: RoomNames,
    ) -> None:
        self._directory, self._workplaces, self._history = directory, workplaces, history
        self._exchanges, self._rooms = exchanges, rooms

    def add_to(self, control: ControlServer) -> None:
        control.add(ListQuery, self._list)
        control.add(OpenQuery, self._open)
        control.add(WordsQuery, self._words)
        control.add(TotalsQuery, self._totals)

    async def _list(self, query: ListQuery, _: str) -> Result:
        agents, rooms = await self._names()
        terms = tuple(
            Term(word, _holding(word, agents), _holding(word, rooms))
            for word in query.search.split()[:_MOST_TERMS]
        )
        wanted = Filter(**query.model_dump(exclude={"search", "offset", "limit"}), terms=terms)
        found = await self._exchanges.find(wanted, query.offset, query.limit)
        return {
            "exchanges": [_shown(exchange, agents, rooms) for exchange in found.page],
            "matches": found.matches,
            "usd": found.usd,
            "agents": agents,
            "rooms": rooms,
        }

    async def _open(self, query: OpenQuery, _: str) -> Result:
        agents, rooms = await self._names()
        exchange = self._exchanges.get(query.id)
        return {"exchange": exchange and _shown(exchange, agents, rooms)}

    async def _totals(self, query: TotalsQuery, _: str) -> Result:
        totals = await self._exchanges.totals(query.midnights)
        return {
            "totals": [total._asdict() for total in totals],
            "agents": self._agent_names({total.agent for total in totals}),
        }

    async def _words(self, query: WordsQuery, _: str) -> Result:
        """Read an exchange from Hermes, or say by `state` why there is nothing to read."""
        from chips_hermes.features.record import transcript

        exchange = self._exchanges.get(query.id)
        conversations = self._directory.conversations
        conversation = exchange and conversations.get(exchange.side or exchange.conversation)
        if not (exchange and conversation):
            return {"state": "deleted"}
        if exchange.origin == "fresh":
            return {"state": "not_sent"}
        every = [conversation.session, *reversed(conversation.former)]
        try:
            async with asyncio.timeout(_WORDS_WITHIN):
                client = self._workplaces.connection_in(conversation.id).client
                where = [exchange.session] if exchange.session else every
                messages = await transcript.fetch(client, where, exchange.id)
        except (BridgeError, TimeoutError) as error:
            why = str(error) or f"Hermes did not answer within {_WORDS_WITHIN:.0f} s."
            return {"state": "unreachable", "reason": redact.strike(why)}
        if parts := transcript.parts_of(messages or [], exchange.id):
            return {"state": "found", "parts": parts}
        if exchange.status == "going":
            return {"state": "not_yet"}
        outlived = self._history.conversation_of(exchange.id) is None
        if not (outlived or self._history.reached(exchange.id)):
            return {"state": "not_sent"}
        return {"state": "deleted" if messages is None else "missing"}

    async def _names(self) -> tuple[dict[str, str], dict[str, str]]:
        """Name each agent and room of the record. A name that is not known is empty."""
        pairs = await self._exchanges.pairs()
        rooms = {room for _, room in pairs}
        agents, known = self._agent_names({agent for agent, _ in pairs}), self._rooms.of(rooms)
        names = {room: known.get(room, "") for room in rooms}
        for agent, room in sorted(pairs):
            if known.get(room) == "":  # A room with no title goes by its agent's name.
                names[room] = agents[agent]
        return agents, {room: redact.strike(name) for room, name in names.items()}

    def _agent_names(self, wanted: set[str]) -> dict[str, str]:
        agents = self._directory.agents.all().values()
        known = {agent.id: agent.name for agent in agents}
        # The harness speaks as itself where it was not granted agents.
        lead = next((agent.name for agent in agents if agent.lead), "")
        known.setdefault(self._directory.harness.id, lead)
        return {agent: redact.strike(known.get(agent, "")) for agent in wanted}


def _holding(word: str, names: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(sorted(key for key, name in names.items() if word.casefold() in name.casefold()))


def _shown(
    exchange: Exchange, agents: Mapping[str, str], rooms: Mapping[str, str]
) -> dict[str, Any]:
    fields = {name: value for name, value in exchange._asdict().items() if name not in _PRIVATE}
    return fields | {
        "agent_name": agents.get(exchange.agent, ""),
        "room_name": rooms.get(exchange.room, ""),
        "tools": exchange.tools.split(),
        "error": exchange.error and redact.strike(exchange.error),
        "label": exchange.label and redact.strike(exchange.label),
    }
