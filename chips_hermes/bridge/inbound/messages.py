"""What people and agents write: messages, their edits, and feedback on a reply."""

from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.history import History
from chips_hermes.bridge.directory.records import Address, Conversation
from chips_hermes.bridge.inbound.authorization import Authorization
from chips_hermes.bridge.inbound.commands import RoomCommands
from chips_hermes.bridge.inbound.edits import Edits
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.inbound.waiting_work import WaitingWork
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.bridge.turns.queue import LAST
from chips_hermes.chips import events, ids
from chips_hermes.chips.events import Message
from chips_hermes.errors import BridgeError
from chips_hermes.turn import core, inputs, prompt
from chips_hermes.turn.request import Request

_HELD = (
    "Your last message to another agent was held, so that agent was not given it. The agents here "
    "are paused until a person acts. Do not send it again."
)


class Messages:
    """Makes a turn or a command of each message for an agent, if its sender may give one."""

    def __init__(
        self,
        runtime: Runtime,
        chips: ChipsLink,
        directory: Directory,
        history: History,
        authorization: Authorization,
        outbox: Outbox,
        turns: TurnDriver,
        waiting: WaitingWork,
        commands: RoomCommands,
    ) -> None:
        self._runtime, self._chips, self._directory = runtime, chips, directory
        self._history, self._authorization = history, authorization
        self._outbox, self._turns, self._waiting = outbox, turns, waiting
        self._commands = commands
        self._edits = Edits(runtime, directory.conversations, turns, commands)

    def listen(self, router: Router) -> None:
        router.on(Message, self._on_message, self._fail_its_turns)
        router.on(events.Amended, self._edits.on_amended)
        router.on(events.Feedback, self._on_feedback)

    def _on_message(self, message: Message) -> None:
        author = message.sender.participant_id or message.actor.id
        if not message.message_id:
            message = message.model_copy(update={"message_id": ids.message_id(message.id)})
        if message.type == "message.post" or (message.sender.kind != "person" and author):
            self._remember_reply(author, message)
        sender = self._authorization.identify(message.sender)
        for taker in self._takers(message):
            conversation = self._directory.enter(taker, message.space_id)
            if self._authorization.admit(conversation, sender):
                for_one = message.model_copy(update={"takers": (taker,), "sender": sender})
                self._take(conversation, for_one)
        if not message.held and self._authorization.allows(sender):
            self._let_overhear(message)

    def _fail_its_turns(self, message: Message, error: BridgeError) -> None:
        """End, in its room, a message that could not be made a turn."""
        why = f"This message was not started. {error}"
        for taker in self._takers(message):
            turn = ids.derive("run", "failed", taker, message.id)
            request = Request(turn=turn, at=0, goal=message.text or "Answer", kind="message")
            failed = core.begin(request, 0, self._runtime.clock.now(), why)
            self._outbox.send_as(Address(taker, message.space_id), *failed.events)

    def _takers(self, message: Message) -> tuple[str, ...]:
        if message.type != "message.new" or not message.space_id:
            return ()
        return (self._directory.harness.id,) if message.takers is None else message.takers

    def _remember_reply(self, author: str, message: Message) -> None:
        directory, now = self._directory, self._runtime.clock.now()
        if directory.is_ours(author) and (conversation := directory.find(author, message.space_id)):
            self._history.add_reply(message.message_id, conversation.id, message.text, now)
            if message.held:
                directory.conversations.add_note(conversation.id, _HELD)

    def _take(self, conversation: Conversation, message: Message) -> None:
        (taker,) = message.takers or ("",)
        conversation.rules = message.room.rules.get(taker, conversation.rules)
        conversation.members = message.room.members
        if message.sender.kind == "person":
            conversation.asker = message.sender.participant_id
        self._directory.conversations.save(conversation)
        self._runtime.hooks.message_taken.fire(conversation.id, message)
        # A message that is handed to an agent again is a turn of its own.
        cause = message.id if message.handed else message.message_id
        turn, at = ids.derive("run", conversation.id, cause), self._chips.time_of(message)
        self._commands.submit(conversation.id, self._commands.request_for(message, turn, at))

    def _let_overhear(self, message: Message) -> None:
        if message.working_turns and self._commands.is_command(message):
            return
        for working in message.working_turns:
            if conversation := self._history.conversation_of(working.run_id):
                words = inputs.Steered(message.message_id, prompt.overheard(message), "overhear")
                self._turns.feed(conversation, words, working.run_id)

    def _on_feedback(self, feedback: events.Feedback) -> None:
        note = feedback.text if feedback.kind == "correction" else ""
        if feedback.kind != "correction" and not feedback.reaction.startswith("👎"):
            return
        author, reply = self._history.reply(feedback.message_id) or (None, None)
        here = self._directory.conversations.in_space(feedback.space_id)
        present = [conversation for conversation in here if conversation.present]
        # The author of a reply that is no longer kept is known only where there is one agent.
        authors = [each for each in present if each.id == author or not (author or present[1:])]
        sender = self._authorization.identify(feedback.sender)
        if authors and self._authorization.admit(authors[0], sender):
            request = Request(
                turn=ids.derive("run", feedback.message_id, feedback.id if note else "down"),
                at=self._chips.time_of(feedback),
                goal=f"Answer again: {note}" if note else "Answer again",
                words=prompt.correction(sender, reply, note),
            )
            self._turns.add(authors[0].id, request, LAST)
            self._waiting.note(request.turn, sender.participant_id)
