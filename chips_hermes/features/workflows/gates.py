"""A gate's card, who may answer it, and the one way by which any answer gets in."""

from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.inbound.authorization import Authorization
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.cards import Cards
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.chips import ids, outgoing, text
from chips_hermes.chips.events import Decision, Sender
from chips_hermes.errors import BridgeError
from chips_hermes.features.workflows import engine, wording
from chips_hermes.features.workflows import messages as m
from chips_hermes.features.workflows.commands import ON_THIS_MACHINE
from chips_hermes.features.workflows.design import Node
from chips_hermes.features.workflows.runs import Change, Runs
from chips_hermes.features.workflows.state import Gate, Run
from chips_hermes.features.workflows.store import OWNER, GateCard, Store

_CARD_LASTS = 3 * 24 * 3600
_CLOCKS_DIFFER_BY = 30.0
_LONGEST_QUESTION = 200
_ROLES = ("owner", "admin", "member")


class Gates:
    """Shows each gate as a card, and lets only an allowed person's answer through."""

    def __init__(
        self,
        runtime: Runtime,
        store: Store,
        runs: Runs,
        chips: ChipsLink,
        directory: Directory,
        authorization: Authorization,
        outbox: Outbox,
        turns: TurnDriver,
        cards: Cards,
    ) -> None:
        self._runtime, self._store, self._runs, self._chips = runtime, store, runs, chips
        self._directory, self._authorization = directory, authorization
        self._outbox, self._turns, self._cards = outbox, turns, cards

    def show(self, change: Change, name: str, gate: Gate, on: str) -> None:
        """Ask, on the run in Chips that has the id `on`."""
        run, node, step = change.run, change.design.nodes[name], change.steps[name]
        card = ids.derive("apr", run.id, name, step.serial, gate.card)
        place = GateCard(conversation=run.conversation, run=run.id, node=name, serial=step.serial)
        self._store.cards.put(card, place)
        question = text.one_line(gate.question) or "Go on?"
        whole = gate.question if text.units(question) > _LONGEST_QUESTION else ""
        body = "\n\n".join(filter(None, [whole, wording.at_issue(change.steps, step, gate)]))
        about = {"workflow": run.name, "run": run.id, "gate": name}
        request = outgoing.ApprovalRequest(
            idempotency_key=card,
            run_id=on,
            approval_id=card,
            # No rule below level 3 answers what cannot be undone.
            action=outgoing.Action(kind="workflow.gate", input=about, irreversible=True),
            risk=("irreversible",),
            question=question,
            effect=wording.choices(change.design, run, node, step),
            preview=outgoing.Preview(body=body or question),
            approvers=self._named(run, node, gate),
            expires_at=gate.deadline or self._runtime.clock.now() + _CARD_LASTS,
        )
        self._cards.show(OWNER, run.conversation, request)

    def answer(self, run: Run, node: Node, answer: str, by: str, words: str, at: float) -> None:
        """Settle a gate. `by` is a person's id, or a door on this machine. Raises BridgeError."""
        step = self._store.steps_of(run)[node.id]
        if step.gate is None:
            raise wording.not_waiting(run, node, step)
        if by not in ON_THIS_MACHINE:
            self._require_approver(run, node, step.gate, by)
        taken, meant = engine.answers_of(node, step), node.answer_like(answer)
        if meant is None or meant not in taken:
            raise wording.not_an_answer(answer, taken, used_up=meant is not None)
        is_late = step.gate.deadline is not None and at >= step.gate.deadline
        self._runs.feed(run.id, m.Answered(node.id, meant, by, at, text.clean(words).strip()))
        if is_late:
            raise BridgeError(f"That answer came after the deadline of the run {run.id}.")

    def on_decided(self, conversation: str, decision: Decision) -> None:
        card, refusal = self._store.cards.get(decision.approval_id), "The run is gone."
        self._store.cards.remove(decision.approval_id)
        if card and (run := self._store.runs.get(card.run)):
            refusal = self._take(run, card, decision)
        if decision.decision in ("approved", "edited"):
            executed = outgoing.ApprovalExecuted(
                idempotency_key=f"{decision.approval_id}:executed",
                run_id=decision.run_id,
                approval_id=decision.approval_id,
                outcome="skipped" if refusal else "executed",
                detail=refusal or None,
            )
            self._outbox.send(conversation, executed)

    def _take(self, run: Run, card: GateCard, decision: Decision) -> str:
        """Act on a card's answer. Say why it does not count, if it does not."""
        node = self._runs.design_of(run).nodes.get(card.node)
        step = self._store.steps_of(run)[card.node]
        gate = step.gate if step.serial == card.serial else None
        if decision.actor.kind != "person":
            if gate:
                self._on_no_person(run, card.node, gate, decision)
            return "Only a person can answer a workflow's gate."
        try:
            if node is None or gate is None:
                raise wording.not_waiting(run, node, step)
            if decision.decision not in ("approved", "denied"):
                raise BridgeError("A gate takes Approve or Deny, and no edit.")
            approves = decision.decision == "approved"
            answer = node.answers[0] if approves else engine.denial_of(node, step)
            at, person = self._chips.time_of(decision), decision.actor.id
            self.answer(run, node, answer, person, decision.reason, at)
        except BridgeError as refusal:
            words = f"That answer does not count. {wording.ROOM.plain(str(refusal))}"
            self._outbox.post(run.conversation, f"{decision.approval_id}:refused", words)
            if gate and self._store.steps_of(run)[card.node].serial == card.serial:
                self._runs.feed(run.id, m.AskAgain(card.node))
            return str(refusal)
        return ""

    def _on_no_person(self, run: Run, name: str, gate: Gate, decision: Decision) -> None:
        """Ask anew for a card that ran out early. Another would meet the same rule or refusal."""
        if decision.decision == "expired":
            soon = self._runtime.clock.now() + _CLOCKS_DIFFER_BY
            if gate.deadline is None or gate.deadline > soon:
                self._runs.feed(run.id, m.AskAgain(name))
        elif not gate.spent:
            with self._store.changing_step(run, name) as step:
                step.gate = gate.model_copy(update={"spent": True})
            answers = engine.answers_of(self._runs.design_of(run).nodes[name], step)
            words = wording.spent(run, name, gate, answers, by_rule=bool(decision.actor.kind))
            self._outbox.post(run.conversation, f"{decision.approval_id}:spent", words)

    def _named(self, run: Run, node: Node, gate: Gate) -> tuple[str, ...] | None:
        """Name the card's approvers as Chips takes them. None is the owner alone."""
        if gate.escalated:
            return None
        if not node.approvers:
            return self._turns.terms_in(run.conversation).approvers(run.asker)
        return tuple((run.asker or "owner") if name == "asker" else name for name in node.approvers)

    def _require_approver(self, run: Run, node: Node, gate: Gate, person: str) -> None:
        """Chips falls back on others when nobody who is named is in the room, so check here too."""
        sender = self._authorization.identify(Sender(participant_id=person, role=""))
        role, is_owner = sender.workspace_role, person == self._directory.harness.owner
        if self._authorization.bars(person) or not (is_owner or role in _ROLES):
            raise BridgeError("Only someone who may give me work can answer a gate, never a guest.")
        if is_owner and gate.escalated:
            return
        if not node.approvers:
            self._authorization.require_approver(sender, run.asker)
            return
        counts_as = {"any", person, f"role:{role}"}
        if is_owner:
            counts_as.add("owner")
        if person == (run.asker or self._directory.harness.owner):
            counts_as.add("asker")
        if not counts_as.intersection(node.approvers):
            named = ", ".join(node.approvers)
            raise BridgeError(f"This gate's approvers are: {named}.", "Ask one of them.")
