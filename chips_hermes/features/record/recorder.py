"""Writes down each turn as it begins, costs and ends, in the transactions that it has anyway."""

from chips_hermes.base import redact
from chips_hermes.base.record import Record
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.history import History
from chips_hermes.bridge.directory.records import Conversation
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.outbox.lanes import Lanes, own_lane
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips.outgoing import Usage
from chips_hermes.features.record.exchanges import Exchange, Exchanges
from chips_hermes.store.table import Schema, Table
from chips_hermes.turn.request import CHAT, Request
from chips_hermes.turn.state import Turn

_ORIGINS = {CHAT: "message", "lanes": "lane", "workflows": "workflow", "processes": "process"}
_LONGEST_ERROR = 2000


class Unbilled(Record):
    """What a session's silent heartbeats cost. Chips is told of that as part of its next turn."""

    conversation: str
    session: str
    usd: float


UNBILLED = Schema("record_unbilled", Unbilled)


class Recorder:
    """Listens to the turns' hooks."""

    def __init__(
        self,
        runtime: Runtime,
        directory: Directory,
        workplaces: Workplaces,
        history: History,
        lanes: Lanes,
        exchanges: Exchanges,
    ) -> None:
        self._clock, self._directory, self._workplaces = runtime.clock, directory, workplaces
        self._history, self._lanes, self._exchanges = history, lanes, exchanges
        self._unbilled = Table(runtime.db, UNBILLED)
        runtime.hooks.request_begun.add(self._on_begun)
        runtime.hooks.cost_told.add(self._on_cost)
        runtime.hooks.turn_ended["record"] = self._on_ended
        runtime.hooks.turn_lost.add(lambda _, turn: exchanges.change(turn, status="failed"))
        runtime.hooks.wiped.add(exchanges.forget)

    def _on_begun(self, conversation_id: str, request: Request) -> None:
        conversation, origin = self._directory.conversations[conversation_id], _origin_of(request)
        askers = dict.fromkeys(message.sender.display_name for message in request.messages)
        exchange = Exchange(
            id=request.turn,
            conversation=conversation.beside or conversation.id,
            agent=conversation.agent,
            room=conversation.space,
            began=self._clock.now(),
            origin=origin,
            label=request.goal if origin == "workflow" else "",  # Any other may quote a person.
            asker=", ".join(askers),
            folder=self._folder_of(conversation),
            side=conversation.id if conversation.beside else None,
            session=request.session,
        )
        self._exchanges.add(exchange)

    def _on_cost(self, usage: Usage) -> None:
        run = usage.run_id or ""
        exchange = self._exchanges.get(run)
        is_own = exchange is not None
        if exchange is None and (lane := self._lanes.get(own_lane(run))):  # A sub-agent's.
            # One that was found only after its turn had ended has no lead.
            lead = lane.lead or self._exchanges.last_ended(lane.conversation)
            exchange = self._exchanges.get(lead or "")
        if exchange:
            self._exchanges.change(
                exchange.id,
                usd=(exchange.usd or 0) + usage.cost.usd if usage.cost else exchange.usd,
                input_tokens=(exchange.input_tokens or 0) + (usage.input_tokens or 0),
                output_tokens=(exchange.output_tokens or 0) + (usage.output_tokens or 0),
                model=exchange.model
                or (usage.model if is_own and usage.model != "unknown" else ""),
            )

    def _on_ended(self, conversation_id: str, turn: Turn) -> None:
        exchange, outcome = self._exchanges.get(turn.id), self._history.outcome(turn.id)
        if exchange is None or outcome is None:
            return
        conversation = self._directory.conversations[conversation_id]
        if turn.unannounced:
            tokens = turn.spent.model_dump(include={"input_tokens", "output_tokens"})
            self._exchanges.change(turn.id, **tokens)
        self._exchanges.change(
            turn.id,
            ended=self._clock.now(),
            status=outcome.status,
            error=outcome.error and redact.strike(outcome.error)[:_LONGEST_ERROR],
            folder=self._folder_of(conversation),
            tools=" ".join(turn.tools),
            usd=self._own_cost(conversation, turn, exchange.usd),
            session=turn.session or conversation.session,
        )

    def _own_cost(self, conversation: Conversation, turn: Turn, told: float | None) -> float | None:
        """Give a silent heartbeat its cost, and take that out of the next turn's."""
        read = turn.spent.cost_usd if turn.unannounced else told
        if read is None or turn.session:
            return read
        before = self._unbilled.get(conversation.id)
        carried = before.usd if before and before.session == conversation.session else 0
        if turn.unannounced:
            now = Unbilled(conversation=conversation.id, session=conversation.session, usd=read)
            self._unbilled.put(conversation.id, now)
        elif before:
            self._unbilled.remove(conversation.id)
        return max(read - carried, 0)

    def _folder_of(self, conversation: Conversation) -> str:
        agent = self._directory.agent_of(conversation)
        return conversation.folder or str(self._workplaces.known_folder(agent) or "")


def _origin_of(request: Request) -> str:
    if request.kind == "fresh":
        return "fresh"
    if request.origin == "settings":
        return "heartbeat" if request.goal == "Heartbeat" else "compression"
    return _ORIGINS.get(request.origin, "unknown")
