"""The table of room commands, to which any feature can add, and the carrying out of each."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from chips_hermes.bridge.directory.history import History
from chips_hermes.bridge.inbound.authorization import Authorization
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.driver import RunCommand, TurnDriver
from chips_hermes.bridge.turns.queue import IN_ORDER
from chips_hermes.chips import text
from chips_hermes.chips.events import Message, Sender
from chips_hermes.errors import BridgeError
from chips_hermes.turn import folding, invocation
from chips_hermes.turn.request import Request

NEW = "new"
_ANSWER_WITHIN = 60.0
_MOST_AT_ONCE = 50
_TOO_MANY = "Too many commands are waiting here. Send this one again in a moment."
_GONE = "That command was switched off while it waited, so I did not carry it out."
_BARRED = "I did not carry out a command, since whoever wrote it may no longer give me work."


@dataclass(frozen=True)
class Call:
    """One use of a command."""

    conversation: str
    name: str
    words: str  # What follows the name.
    message: Message  # With its attachments.
    request: Request  # As it would be a turn.
    _authorization: Authorization

    @property
    def id(self) -> str:
        """Give an id that is the same if the call is repeated, from which to derive others."""
        return self.request.turn

    @property
    def sender(self) -> Sender:
        return self.message.sender

    def require_approver(self, asker: str) -> None:
        """Refuse unless the sender may answer cards. `asker` is who asked for the work at issue."""
        self._authorization.require_approver(self.sender, asker)


# It answers with words for the room, or with the request for a turn that takes the call's place.
# To refuse, it raises BridgeError. It is called again if the bridge ends before that answer is
# stored, so what it changes by itself must be harmless to repeat.
Handler = Callable[[Call], Awaitable[str | Request]]


@dataclass(frozen=True)
class RoomCommand:
    name: str
    handle: Handler
    does: str = ""  # Its line in `!help`. Without one it is not listed.
    takes: str = ""  # Its arguments, as `!help` shows them.
    # Given its words: whether it keeps its place among the room's messages, or is answered at once.
    waits: Callable[[str], bool] = lambda _: False


class RoomCommands:
    """Tells a command from a message, and has each answered once. `!new` is always there."""

    def __init__(
        self,
        runtime: Runtime,
        history: History,
        authorization: Authorization,
        outbox: Outbox,
        turns: TurnDriver,
    ) -> None:
        self._runtime, self._history, self._authorization = runtime, history, authorization
        self._outbox, self._turns = outbox, turns
        self.table: dict[str, RoomCommand] = {}
        runtime.tasks.register(RunCommand, self._run)

    def add(self, command: RoomCommand) -> None:
        """Add a command. One that `!help` lists takes the place of one that it does not."""
        if command.does or command.name not in self.table:
            self.table[command.name] = command

    def request_for(self, message: Message, turn: str, at: float) -> Request:
        """Make the request for a message, of the kind that its words call for."""
        goal = folding.goal([message])
        request = Request(turn=turn, at=at, goal=goal, kind="message", message=message)
        if (invoked := invocation.read(message)) is None:
            return request
        if invoked == (NEW, "") and not message.attachments:
            request.kind = "fresh"
        elif invoked.name in self.table:
            request.kind = "command"
        return request

    def is_command(self, message: Message) -> bool:
        return self.request_for(message, "", 0).kind != "message"

    def waits(self, request: Request) -> bool:
        """Say whether a request belongs in its conversation's queue."""
        found = self._find(request) if request.kind == "command" else None
        return found is None or found[0].waits(found[1])

    def submit(self, conversation: str, request: Request, rank: int = IN_ORDER) -> None:
        """Queue a request, or answer it at once if it need not wait. A known one is ignored."""
        if self.waits(request):
            self._turns.add(conversation, request, rank)
        elif self._history.add_turn(request.turn, conversation, self._runtime.clock.now()):
            self.answer_at_once(conversation, request)

    def answer_at_once(self, conversation: str, request: Request) -> None:
        tasks, subject = self._runtime.tasks, f"commands:{conversation}"
        if len(tasks.pending(subject)) < _MOST_AT_ONCE:
            tasks.add(RunCommand(conversation=conversation, request=request), subject)
        else:
            self._conclude(RunCommand(conversation=conversation, request=request), _TOO_MANY)

    def _find(self, request: Request) -> tuple[RoomCommand, str] | None:
        invoked = invocation.read(request.message) if request.message else None
        command = self.table.get(invoked.name) if invoked else None
        return (command, invoked.words) if command and invoked else None

    async def _run(self, task: RunCommand) -> None:
        if not self._turns.is_unanswered(task):
            return
        answer: str | Request = ""
        with self._runtime.failures.attempt(task.work) as attempt:
            answer = await self._answer(task.conversation, task.request)
        with self._runtime.db.transaction():
            if self._turns.is_unanswered(task):
                self._conclude(task, str(attempt.error) if attempt.error else answer)

    async def _answer(self, conversation: str, request: Request) -> str | Request:
        found, message = self._find(request), request.message
        if found is None or message is None:
            return _GONE
        if self._authorization.bars(message.sender.participant_id):
            return _BARRED
        command, words = found
        call = Call(conversation, command.name, words, message, request, self._authorization)
        try:
            async with asyncio.timeout(_ANSWER_WITHIN):
                return await command.handle(call)
        except TimeoutError:
            raise BridgeError(
                f"`!{command.name}` had not finished after a minute.",
                "To see why, run: chips-hermes doctor",
            ) from None

    def _conclude(self, task: RunCommand, answer: str | Request) -> None:
        if isinstance(answer, Request):
            self._turns.conclude_command(task, answer)
            return
        if answer:
            words = text.clip(text.clean(answer), text.MESSAGE_LIMIT)
            self._outbox.post(task.conversation, f"{task.request.turn}:answer", words)
        self._turns.conclude_command(task, None)
