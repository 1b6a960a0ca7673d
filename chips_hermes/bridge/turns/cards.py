"""Takes each answer to a card to the card's owner: a turn, or a feature that showed it."""

from collections.abc import Callable
from typing import Any

from chips_hermes.base.record import Record
from chips_hermes.bridge.directory.history import History
from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.chips.events import Decision
from chips_hermes.chips.outgoing import ApprovalExecuted, ApprovalRequest
from chips_hermes.store.table import Schema, Table
from chips_hermes.turn import approvals, effects, inputs, steering
from chips_hermes.turn.transition import Transition


class OpenCard(Record):
    """A card that is no turn's, until it is answered."""

    owner: str
    conversation: str


CARDS = Schema("cards", OpenCard)


class Cards:
    """Knows who owns each open card. One that is not in its table is its turn's."""

    def __init__(
        self,
        runtime: Runtime,
        conversations: Conversations,
        history: History,
        outbox: Outbox,
        turns: TurnDriver,
    ) -> None:
        self._conversations = conversations
        self._db, self._history, self._outbox, self._turns = runtime.db, history, outbox, turns
        self._open = Table(runtime.db, CARDS)
        self._owners: dict[str, Callable[[str, Decision], None]] = {}
        runtime.hooks.undelivered.add(self._on_undelivered)

    def own(self, owner: str, decided: Callable[[str, Decision], None]) -> None:
        """Have `decided` called once for each of the owner's cards, with its conversation."""
        self._owners[owner] = decided

    def show(self, owner: str, conversation: str, card: ApprovalRequest) -> None:
        with self._db.transaction():
            self._open.put(card.approval_id, OpenCard(owner=owner, conversation=conversation))
            self._outbox.send(conversation, card)

    def decide(self, decision: Decision, *, by_rule: bool = False) -> None:
        """Pass an answer on. `by_rule` is as in `inputs.Decided`."""
        card = self._open.get(decision.approval_id)
        if card and card.owner in self._owners:
            self._open.remove(decision.approval_id)
            self._owners[card.owner](card.conversation, decision)
        elif conversation := self._history.conversation_of(decision.run_id):
            self._decide_in_turn(conversation, decision, by_rule)

    def _keep_for_allow(self, conversation: str, answered: Transition) -> None:
        """Have `!allow` mean the card that a person has just answered, and never an earlier one."""
        once = (each for each in answered.effects if isinstance(each, effects.AllowedOnce))
        with self._conversations.changing(self._conversations.room_of(conversation)) as room:
            room.allowed_once = next(((each.rule, each.command) for each in once), None)
            room.allowed_once_for = answered.turn.asker

    def _decide_in_turn(self, conversation: str, decision: Decision, by_rule: bool) -> None:
        decided = inputs.Decided(
            decision.approval_id,
            decision.decision,
            decision.scope,
            chips_keeps=decision.scope == "always" and decision.keeps != "harness",
            by_rule=by_rule,
            reason=decision.reason,
            by_person=decision.actor.kind == "person",
        )
        if transition := self._turns.feed(conversation, decided, decision.run_id):
            if decided.by_person:
                self._keep_for_allow(conversation, transition)
            return
        if decision.reason:
            self._conversations.add_note(conversation, steering.why_not(decision.reason))
        if decision.decision != "denied":
            late = ApprovalExecuted(
                idempotency_key=f"{decision.run_id}:{decision.approval_id}:executed",
                run_id=decision.run_id,
                approval_id=decision.approval_id,
                outcome="skipped",
                detail=approvals.TOO_LATE,
            )
            self._outbox.send(conversation, late)

    def _on_undelivered(self, conversation: str, event: dict[str, Any]) -> None:
        """Count a card that Chips refused as a no, and such a question as unanswered."""
        if event["type"] == "approval.request":
            card, run = event["approval_id"], event.get("run_id", "")
            self.decide(Decision(type="approval.resolved", id=card, run_id=run, approval_id=card))
        elif event["type"] == "question.ask":
            self._turns.feed(conversation, inputs.Replied(event["ask_id"]), event["run_id"])
