"""Which agents there are, and which rooms they are in. Leaving a room stops the work there."""

from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.records import Conversation
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.chips import events


class Membership:
    """Follows Chips's events about agents and rooms. It touches nothing in Hermes."""

    def __init__(
        self, runtime: Runtime, directory: Directory, outbox: Outbox, turns: TurnDriver
    ) -> None:
        self._runtime, self._directory = runtime, directory
        self._outbox, self._turns = outbox, turns
        self._agents, self._conversations = directory.agents, directory.conversations

    def listen(self, router: Router) -> None:
        router.on(events.SpaceUpdated, self._on_space_updated)
        router.on(events.SpaceErased, self._on_space_erased)
        router.on(events.MembershipAdded, self._on_added)
        router.on(events.MembershipRemoved, self._on_removed)
        router.on(events.AgentRegistered, self._on_registered)
        router.on(events.AgentUpdated, self._on_updated)
        router.on(events.AgentDeleted, self._on_deleted)
        router.on(events.AgentAttached, self._on_attached)
        router.on(events.AgentReleased, self._on_released)

    def _on_space_updated(self, event: events.SpaceUpdated) -> None:
        for conversation in self._conversations.in_space(event.space_id):
            if event.state == "closed":
                self._leave(conversation)
            elif event.state == "open" and self._directory.speaks_as_harness(conversation.agent):
                # An agent hears `agent.attached` instead.
                self._directory.enter(conversation.agent, conversation.space)

    def _on_space_erased(self, event: events.SpaceErased) -> None:
        for space in event.erased:
            for conversation in self._conversations.in_space(space):
                self._leave(conversation)

    def _on_added(self, event: events.MembershipAdded) -> None:
        """Return to a room. This is all that a harness without `agents` hears of an unarchive."""
        harness = self._directory.harness.id
        if event.participant_id == harness and self._directory.find(harness, event.space_id):
            self._directory.enter(harness, event.space_id)

    def _on_removed(self, event: events.MembershipRemoved) -> None:
        if event.participant_id == self._directory.harness.id:
            for conversation in self._conversations.in_space(event.space_id):
                if self._directory.speaks_as_harness(conversation.agent):
                    self._leave(conversation)

    def _on_registered(self, event: events.AgentRegistered) -> None:
        ours = event.harness_id == self._directory.harness.id
        if ours and self._agents.by_id(event.agent_id) is None:
            self._directory.learn(events.Listed.model_validate(event.model_dump()))

    def _on_updated(self, event: events.AgentUpdated) -> None:
        if (agent := self._agents.by_id(event.agent_id)) and event.name:
            agent.name = event.name
            self._agents.save(agent)
            self._directory.changed()

    def _on_deleted(self, event: events.AgentDeleted) -> None:
        for conversation in self._directory.conversations_of(event.agent_id, event.key):
            self._leave(conversation)

    def _on_attached(self, event: events.AgentAttached) -> None:
        if not (self._agents.by_id(event.agent_id) and event.space_id):
            return
        was_present = {c.id: c.present for c in self._conversations.in_space(event.space_id)}
        conversation = self._directory.enter(event.agent_id, event.space_id)
        if was_present.get(conversation.id):
            return  # It took the harness's place, whose turns are its own, and has missed nothing.
        catch_up = event.catch_up
        if conversation.id in was_present:  # On a return, its session has its own words.
            lines = tuple(line for line in catch_up.lines if line.sender.id != conversation.agent)
            catch_up = catch_up.model_copy(update={"lines": lines})
        with self._conversations.changing(conversation.id) as conversation:
            conversation.catch_up = catch_up if catch_up.lines or catch_up.files else None

    def _on_released(self, event: events.AgentReleased) -> None:
        if conversation := self._directory.find(event.agent_id, event.space_id):
            self._leave(conversation)

    def _leave(self, conversation: Conversation) -> None:
        if conversation.present:
            conversation.present = False
            self._conversations.save(conversation)
            self._outbox.withdraw(conversation.id)
            self._turns.abandon(conversation.id)
            self._runtime.changes.notify(conversation.id)
            self._directory.changed()
            self._runtime.hooks.left.fire(conversation.id)
