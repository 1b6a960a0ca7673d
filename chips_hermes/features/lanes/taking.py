"""Makes a turn of each task that Chips routes to one of the bridge's agents."""

from contextlib import suppress

from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.records import Address, Conversation
from chips_hermes.bridge.inbound.authorization import REMOVED, Authorization
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.outbox.lanes import Lanes
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.chips import api, events
from chips_hermes.chips.events import RunRequested, Sender
from chips_hermes.chips.outgoing import RunFailed
from chips_hermes.chips.text import one_line
from chips_hermes.errors import BridgeError
from chips_hermes.features.lanes.delegating import Delegating
from chips_hermes.features.lanes.records import OFFERS, ORIGIN, Offer
from chips_hermes.store.table import Table
from chips_hermes.turn import prompt
from chips_hermes.turn.request import Request
from chips_hermes.turn.state import Turn

_NOT_ALLOWED = (
    "This task was not started. I run commands on someone's computer, and the person whom it is "
    'for is not known to have a role in "allow", in the bridge\'s config.'
)
_DROPPED = "This task was not started, since the person whom it is for may no longer give me work."
_HANDED = (
    "This is a task from another agent, for {person}. Nobody else is asked, and your reply goes "
    "back to that agent as the result."
)


class LearnRole(Task):
    kind = "lanes.learn_role"
    work = "Checking whom a task is for"
    run: str


class Taking:
    """Queues a task as a turn if `allow` has the person whom it is for, and else fails its run."""

    def __init__(
        self,
        runtime: Runtime,
        chips: ChipsLink,
        directory: Directory,
        authorization: Authorization,
        outbox: Outbox,
        turns: TurnDriver,
        lanes: Lanes,
        calls: Delegating,
    ) -> None:
        self._runtime, self._chips, self._directory = runtime, chips, directory
        self._authorization, self._outbox, self._turns = authorization, outbox, turns
        self._lanes, self._calls = lanes, calls
        self._offers = Table(runtime.db, OFFERS)
        runtime.tasks.register(LearnRole, self._learn_role)
        runtime.hooks.turn_ended[ORIGIN] = self._on_turn_ended

    def listen(self, router: Router) -> None:
        router.on(RunRequested, self._on_requested, self._on_fault)
        router.on(events.Cancel, self._on_cancel)

    def _on_requested(self, requested: RunRequested) -> None:
        lane = self._lanes.get(requested.lane_id)
        if requested.specialist_id != self._directory.harness.id or (lane and lane.local):
            return  # Every harness in the room hears of it, and a lane of one's own comes back.
        if self._authorization.knows(requested.on_behalf_of):
            self._take(requested)
        else:
            self._offers.put(requested.run_id, Offer(requested=requested))
            self._runtime.tasks.add(LearnRole(run=requested.run_id), "lanes:roles")

    async def _learn_role(self, task: LearnRole) -> None:
        listed: list[events.Participant] = []
        with suppress(api.Refused):
            listed = await self._chips.api.participants()
        with self._runtime.db.transaction():
            if (offer := self._offers.get(task.run)) is None:
                return
            self._offers.remove(task.run)
            person = offer.requested.on_behalf_of
            for each in listed:
                if each.id == person and each.role and not self._authorization.knows(person):
                    self._authorization.set_role(person, REMOVED if each.removed_at else each.role)
            self._take(offer.requested)

    def _take(self, requested: RunRequested) -> None:
        if self._turns.knows(requested.run_id):
            return
        room = self._directory.enter(self._taker(requested), requested.space_id)
        try:
            if not self._allows(requested.on_behalf_of):
                raise BridgeError(_NOT_ALLOWED)
            conversation = self._calls.place(requested, room.id)
        except BridgeError as refusal:
            self._fail(requested, str(refusal))
            return
        request = Request(
            turn=requested.run_id,
            at=self._chips.time_of(requested),
            goal=requested.goal,
            words=self._words(requested, room),
            origin=ORIGIN,
            asker=requested.on_behalf_of,
        )
        self._turns.add(conversation, request)

    def _allows(self, person: str) -> bool:
        sender = self._authorization.identify(Sender(participant_id=person, role=""))
        is_known = sender.workspace_role or person == self._directory.harness.owner
        return bool(is_known) and self._authorization.allows(sender)

    def _words(self, requested: RunRequested, room: Conversation) -> str:
        names = {member.participant_id: member.name for member in room.members}
        lead = self._directory.agents.by_id(requested.requested_by)
        name = lead.name if lead else names.get(requested.requested_by, "Another agent")
        parts = [_HANDED.format(person=one_line(names.get(requested.on_behalf_of, "a person")))]
        if requested.constraints:
            parts.append("Its limits:\n" + prompt.quoted("\n".join(requested.constraints)))
        if requested.deadline:
            parts.append(f"It is needed by {one_line(requested.deadline)}.")
        parts.append(prompt.spoken(Sender(kind="agent", display_name=name), requested.goal))
        return "\n\n".join(parts)

    def _taker(self, requested: RunRequested) -> str:
        harness = self._directory.harness
        return (requested.agent_id if harness.has_agents else None) or harness.id

    def _fail(self, requested: RunRequested, why: str) -> None:
        self._calls.end_call(requested.lane_id, why)
        address = Address(self._taker(requested), requested.space_id)
        self._outbox.send_as(address, _failed(requested.run_id, why))

    def _on_fault(self, requested: RunRequested, error: BridgeError) -> None:
        self._fail(requested, f"This task was not started. {error}")

    def _on_cancel(self, cancel: events.Cancel) -> None:
        """Drop a task that still waits. One that is going is stopped like any turn."""
        self._offers.remove(cancel.run_id)
        for conversation in self._turns.queue.conversations():
            entry = self._turns.queue.entry_of(conversation, cancel.run_id)
            current = self._turns.current(conversation)
            if entry and not (current and current.entry == entry):
                self._turns.withdraw(conversation, entry, "")

    def _on_turn_ended(self, conversation: str, turn: Turn) -> None:
        # A Stop takes this out of the outbox again, as it does all that a cancelled run would send.
        if turn.origin == ORIGIN and turn.stopped and turn.status is None:
            self._outbox.send(conversation, _failed(turn.id, _DROPPED))
        self._calls.on_turn_ended(conversation, turn)


def _failed(run: str, why: str) -> RunFailed:
    return RunFailed(idempotency_key=f"{run}:end", run_id=run, error=why, retryable=False)
