"""`!status` and `!usage`. They answer from what the bridge knows if Hermes does not."""

import asyncio
from contextlib import suppress

from chips_hermes.base.display import shown
from chips_hermes.base.status import State
from chips_hermes.bridge.directory import folder_rules
from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.records import Conversation
from chips_hermes.bridge.directory.workplaces import AgentContext, Workplaces
from chips_hermes.bridge.inbound.commands import Call
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.chips.text import code, plain
from chips_hermes.errors import BridgeError, HermesError
from chips_hermes.features.commands.settings import Settings
from chips_hermes.hermes import plugin, sessions
from chips_hermes.hermes.sessions import Session
from chips_hermes.turn.state import Stage, Turn

_ASK_HERMES_FOR = 5.0


class Reports:
    """Describes a conversation, and changes nothing."""

    def __init__(
        self, directory: Directory, workplaces: Workplaces, turns: TurnDriver, settings: Settings
    ) -> None:
        self._conversations, self._workplaces = directory.conversations, workplaces
        self._turns, self._settings = turns, settings

    async def status(self, call: Call) -> str:
        agent = self._workplaces.context(call.conversation)
        connection = agent.connection
        model = code(agent.model or connection.model or "Hermes's own")
        with suppress(TimeoutError, BridgeError):
            async with asyncio.timeout(_ASK_HERMES_FOR):
                await connection.check()
                model = await self._settings.model_in_use(call)
        lines = [
            f"Now: {self._doing(call.conversation)}",
            f"Hermes: {_hermes(connection)}",
            f"Model: {model}",
            *_context(self._conversations[call.conversation]),
            *_folder(agent),
        ]
        return "\n".join(f"- {line}" for line in lines)

    async def usage(self, call: Call) -> str:
        client = self._workplaces.connection_in(call.conversation).client
        conversation, heading = self._conversations[call.conversation], "This conversation so far:"
        try:
            async with asyncio.timeout(_ASK_HERMES_FOR):
                session = await sessions.get(client, conversation.session)
        except (TimeoutError, HermesError):
            if (billed := conversation.billed or {}).get("id") != conversation.session:
                return "Hermes is not answering, and only it has the figures. `!status` says more."
            session, heading = Session(**billed), "Hermes is not answering. After my last turn:"
        if session is None or not (session.input_tokens or session.output_tokens):
            return "This conversation has used no tokens yet."
        spent = session.spent_since(Session(id=session.id))
        cached = f", {spent.cache_read_tokens:,} from a cache" if spent.cache_read_tokens else ""
        about = "" if session.actual_cost_usd else ", by Hermes's estimate"
        cost = f"${spent.cost_usd:,.4f}{about}" if spent.cost_usd else "Hermes has no price for it"
        lines = [
            f"Model calls: {session.api_call_count:,}",
            f"Tokens read: {spent.input_tokens or 0:,}{cached}",
            f"Tokens written: {spent.output_tokens or 0:,}",
            f"Cost: {cost}",
            *_context(conversation),
        ]
        return "\n".join([heading, "", *(f"- {line}" for line in lines)])

    def _doing(self, conversation: str) -> str:
        turn = self._turns.current(conversation)
        doing = _activity(turn) if turn else "idle."
        waiting = self._turns.queue.length(conversation) - bool(turn)
        if waiting > 0:
            doing += f" {waiting} more {'message waits' if waiting == 1 else 'messages wait'}."
        return doing


def _activity(turn: Turn) -> str:
    run = turn.run
    at_a_card = any(approval.stage is Stage.SHOWN for approval in run.approvals)
    if turn.stopped:
        return "stopping a turn."
    if turn.paused:
        return "paused, until someone presses Resume."
    if at_a_card or any(gate.decision is None for gate in run.gates.values()):
        return "waiting for an answer to a card."
    if any(question.answer is None for question in run.questions.values()):
        return "waiting for an answer to a question."
    if run.waiting:
        return "waiting for Hermes to take a message."
    return f"working on {code(run.steps[-1].title)}." if run.steps else "working on a turn."


def _hermes(connection: ProfileConnection) -> str:
    health, profile = connection.health, connection.profile
    if health.state is not State.OK:
        return plain(f"{health.reason} {health.fix}", 500) or "not checked yet."
    version = f"version {plain(health.version, 40)}, " if health.version else ""
    loaded = plugin.loaded(profile, health.pid)
    with_plugin = f", {'with' if loaded else 'without'} the chips plugin" if profile.home else ""
    return f"answering; {version}profile {code(profile.name)}{with_plugin}."


def _context(conversation: Conversation) -> list[str]:
    reading = conversation.reading
    if reading is None or reading.session != conversation.session:
        return []
    if not reading.limit:
        return [f"Context: {reading.used:,} tokens"]
    share = reading.used / reading.limit
    return [f"Context: {reading.used:,} of {reading.limit:,} tokens ({share:.0%})"]


def _folder(agent: AgentContext) -> list[str]:
    if not agent.connection.sees_folders:
        return []
    lines = [f"Folder: {code(shown(agent.folder))}"]
    for rules in folder_rules.find(agent.connection, agent.folder):
        withheld = f" is not given to me. {rules.withheld}" if rules.withheld else ""
        lines.append(f"Instructions: {code(shown(rules.path))}{withheld}")
    return lines
