"""What people do to a turn that is going: steer, pause or stop it, and answer its cards."""

from functools import partial

from chips_hermes.base.clock import Clock
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.history import History
from chips_hermes.bridge.directory.records import Conversation
from chips_hermes.bridge.inbound.authorization import Authorization
from chips_hermes.bridge.inbound.dial import Dial
from chips_hermes.bridge.inbound.guard import EVERYTHING
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.turns.cards import Cards
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.chips import events, ids
from chips_hermes.errors import BridgeError
from chips_hermes.turn import cards, inputs, prompt, tool_gates
from chips_hermes.turn.request import Request
from chips_hermes.turn.state import Turn


class Supervision:
    """Turns each such act into an input for its turn, or a new turn if it comes too late."""

    def __init__(
        self,
        clock: Clock,
        chips: ChipsLink,
        directory: Directory,
        history: History,
        authorization: Authorization,
        dial: Dial,
        outbox: Outbox,
        turns: TurnDriver,
        cards: Cards,
    ) -> None:
        self._clock, self._chips, self._directory = clock, chips, directory
        self._history, self._authorization, self._dial = history, authorization, dial
        self._outbox, self._turns, self._cards = outbox, turns, cards

    def listen(self, router: Router) -> None:
        router.on(events.Steer, self._on_steer)
        router.on(events.Cancel, self._on_cancel)
        router.on(events.Pause, partial(self._feed, inputs.Paused()))
        router.on(events.Resume, partial(self._feed, inputs.Unpaused()))
        router.on(events.Decision, self._on_decision)
        router.on(events.QuestionAnswered, self._on_answer)

    def _conversation_of(self, event: events.Event) -> Conversation | None:
        found = self._directory.conversations.get(self._history.conversation_of(event.run_id) or "")
        return found if found and found.present else None

    def _on_steer(self, steer: events.Steer) -> None:
        sender = self._authorization.identify(steer.sender)
        conversation = self._conversation_of(steer)
        if conversation is None or not self._authorization.admit(conversation, sender):
            return
        turn, words = ids.derive("run", steer.id), prompt.spoken(sender, steer.text)
        current = self._turns.current(conversation.id)
        if steer.mode not in ("steer", "interrupt") or current is None or current.stopped:
            at, goal = self._chips.time_of(steer), steer.text or "Carry on"
            self._turns.add(conversation.id, Request(turn=turn, at=at, goal=goal, words=words))
        elif self._history.add_turn(turn, conversation.id, self._clock.now()):
            interrupts = steer.mode == "interrupt" and current.id == steer.run_id
            steered = inputs.Steered(turn, words, "interrupt" if interrupts else "steer")
            self._turns.feed(conversation.id, steered)

    def _on_cancel(self, cancel: events.Cancel) -> None:
        if conversation := self._conversation_of(cancel):
            self._outbox.withdraw(conversation.id, cancel.run_id)
            self._turns.feed(conversation.id, inputs.Stopped(), cancel.run_id)

    def _feed(self, given: inputs.Input, event: events.Event) -> None:
        if conversation := self._conversation_of(event):
            self._turns.feed(conversation.id, given, event.run_id)

    def _on_decision(self, decision: events.Decision) -> None:
        actor = decision.actor
        if self._directory.is_ours(actor.id):
            return
        by_person = actor.kind == "person"
        speaks = (
            by_person and decision.decision == "denied" and not self._authorization.bars(actor.id)
        )
        reason = decision.reason.strip() if speaks else ""
        level, _ = self._dial.setting(decision.space_id)
        by_rule = not by_person and level != EVERYTHING
        self._cards.decide(decision.model_copy(update={"reason": reason}), by_rule=by_rule)

    def _on_answer(self, event: events.QuestionAnswered) -> None:
        conversation, now = self._conversation_of(event), self._clock.now()
        if conversation is None:
            return
        said = event.answers[0] if event.answers and not event.timed_out else events.Choice()
        authorization = self._authorization
        sender = authorization.identify(events.Sender(participant_id=event.answered_by, role=""))
        turn = self._turns.current(conversation.id)
        if turn and _asks_for_a_yes(turn, event.ask_id):
            self._decide_by_question(conversation, turn, event.ask_id, said, sender)
            return
        if {cards.YES, cards.NO} & set(said.values):  # Its call no longer waits.
            return
        answered = said.values or said.free_text
        if answered and not authorization.admit(conversation, sender, sure=True):
            said = events.Choice()
        if turn and tool_gates.awaits(turn, event.ask_id, now):
            replied = inputs.Replied(event.ask_id, said.values, said.free_text)
            self._turns.feed(conversation.id, replied)
        elif answer := "\n".join(filter(None, [*said.values, said.free_text])):
            words = (
                f"Your earlier question was answered only now.\n\n{prompt.spoken(sender, answer)}"
            )
            late = Request(turn=ids.derive("run", event.ask_id), at=now, goal=answer, words=words)
            self._turns.add(conversation.id, late)

    def _decide_by_question(
        self,
        conversation: Conversation,
        turn: Turn,
        question: str,
        said: events.Choice,
        sender: events.Sender,
    ) -> None:
        """Take the answer to a question that stands for a card. Chips lets anyone answer one."""
        decision, reason = "expired", ""
        if said.values or said.free_text:
            decision = "denied"
            try:
                self._authorization.require_approver(sender, turn.asker)
            except BridgeError as error:
                self._outbox.post(
                    conversation.id, f"{question}:refused", f"It was not run. {error}"
                )
            else:
                reason = said.free_text.strip()
                if said.values == (cards.YES,) and not reason:
                    decision = "approved"
        self._turns.feed(conversation.id, inputs.Decided(question, decision, reason=reason))


def _asks_for_a_yes(turn: Turn, question: str) -> bool:
    gates = (gate.id for gate in turn.run.gates.values())
    return question in (*gates, *(ask.id for ask in turn.run.approvals))
