"""Who is who: the harness, its agents, and the conversation that each has in a room."""

from collections.abc import Callable

from chips_hermes.bridge.directory.records import (
    HARNESS,
    Agent,
    Agents,
    Conversation,
    Conversations,
    Harness,
)
from chips_hermes.bridge.runtime.config import ConfiguredAgent, RuntimeConfig
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips import ids
from chips_hermes.chips.events import Listed
from chips_hermes.hermes import sessions
from chips_hermes.store.table import ONLY, Table


def claim_key(space: str) -> str:
    """Give the key of the agent that a room from the + gets."""
    return f"room:{space}"


def conversation_id(agent: str, space: str) -> str:
    return ids.derive("room", agent, space)


class Directory:
    """Keeps what Chips has said of the harness's agents, and where each of them is."""

    def __init__(self, runtime: Runtime, config: RuntimeConfig) -> None:
        self._runtime, self._config = runtime, config
        self._harness = Table(runtime.db, HARNESS)
        self.agents = Agents(runtime.db)
        self.conversations = Conversations(runtime.db)
        self.harness = self._harness.get(ONLY) or Harness()
        # Each is given an agent that was made in Chips, before it is first stored, and may change
        # it. With False, it is older than this state.
        self.on_first_sight: list[Callable[[Agent, bool], None]] = []

    def save_harness(self) -> None:
        self._harness.put(ONLY, self.harness)

    def start_afresh(self) -> None:
        """Empty the state for a new harness, which Chips lets into none of the old one's rooms."""
        self._runtime.db.clear()
        self.harness = Harness()

    def meet(self, harness: str, owner: str, agents: tuple[Listed, ...] | None) -> None:
        """Take in what Chips's hello says of the harness and its agents."""
        met_before = self.harness.id == harness
        self.harness.id, self.harness.owner = harness, owner
        self.harness.has_agents = agents is not None
        self.save_harness()
        if agents is None:
            itself = Listed(agent_id=harness, key=harness, name=self._config.main.name, lead=True)
            agents = () if self.has_lead else (itself,)
        # Those with a configured key come first, so that Main takes only what is left.
        for listed in sorted(agents, key=lambda a: (not self._config.agent(a.key), not a.lead)):
            with self._runtime.failures.change("Taking in an agent"):
                self.learn(listed, may_be_new=met_before)

    def learn(self, listed: Listed, *, may_be_new: bool = True) -> Agent:
        """Store an agent as Chips lists it, and match it to the config."""
        known = self.agents.get(listed.key) or self.agents.by_id(listed.agent_id)
        agent = known or Agent(key=listed.key)
        agent.key, agent.id, agent.name = listed.key, listed.agent_id, listed.name or agent.name
        agent.lead, agent.space = listed.lead, listed.room or agent.space
        if not (self._config.agent(agent.origin) or agent.is_copy):
            if listed.key.startswith("hermes:"):
                agent.origin = listed.key
            is_main = listed.lead or listed.key == self.harness.id
            unmatched = is_main and not self._config.agent(agent.origin)
            if unmatched and not self.standing_for(self._config.main):
                agent.origin = self._config.main.key
        if configured := self._config.agent(agent.origin):
            agent.profile = configured.profile.name
        if not (known or agent.origin or agent.lead or agent.key == self.harness.id):
            for listener in self.on_first_sight:
                listener(agent, may_be_new)
        self.agents.save(agent)
        self.changed()
        return agent

    def changed(self) -> None:
        self._runtime.db.once_committed(self._runtime.hooks.agents_changed.fire)

    @property
    def has_lead(self) -> bool:
        return any(self.agents.values_of("lead"))

    def standing_for(self, configured: ConfiguredAgent) -> Agent | None:
        """Find the agent in Chips that is this entry of the config."""
        same_origin = self.agents.where("origin", configured.key)
        return next((agent for agent in same_origin if not agent.is_copy), None)

    def is_ours(self, participant: str) -> bool:
        return participant == self.harness.id or self.agents.by_id(participant) is not None

    def speaks_as_harness(self, agent: str) -> bool:
        return not self.harness.has_agents or agent == self.harness.id

    def agent_of(self, conversation: Conversation) -> Agent:
        agent = self.agents.by_id(conversation.agent)
        if agent is None and conversation.agent == self.harness.id:
            agent = self.standing_for(self._config.main)
        return agent or Agent(key=conversation.agent, id=conversation.agent, name="Agent")

    def conversations_of(self, agent: str, key: str) -> list[Conversation]:
        """List an agent's conversations. Without `agents`, only its key tells which agent it is."""
        found = self.conversations.of_agent(agent)
        if agent == self.harness.id:
            return [conversation for conversation in found if claim_key(conversation.space) == key]
        return found

    def find(self, agent: str, space: str) -> Conversation | None:
        here = self.conversations.in_space(space)
        if own := next((each for each in here if each.agent == agent), None):
            return own
        if agent == self.harness.id:  # Its agent has taken its place there since.
            return next((each for each in here if each.present), None)
        return None

    def enter(self, agent_id: str, space: str) -> Conversation:
        """Give the conversation of an agent that is in this room now, beginning it if need be."""
        agent = self.agents.by_id(agent_id)
        conversation = self.find(agent_id, space) or self._adopt(agent, space)
        if conversation is None:
            conversation = self._begin(agent_id, agent, space)
        elif conversation.present and (agent is None or agent.space == space):
            return conversation
        returned, conversation.present = not conversation.present, True
        self.conversations.save(conversation)
        if agent:
            agent.space = space
            self.agents.save(agent)
        if returned:
            self._runtime.hooks.returned.fire(conversation.id)
            self._runtime.changes.notify(conversation.id)
        self.changed()
        return conversation

    def _begin(self, agent_id: str, agent: Agent | None, space: str) -> Conversation:
        key = conversation_id(agent_id, space)
        self.conversations.get(key)  # Raises for one that cannot be read, which must not be lost.
        session, notes = sessions.name(agent_id, space), []
        if agent and agent.seed:
            session, notes = agent.seed, [agent.seed_note or ""]
            agent.seed = agent.seed_note = None
        return Conversation(id=key, agent=agent_id, space=space, session=session, notes=notes)

    def _adopt(self, agent: Agent | None, space: str) -> Conversation | None:
        """Give an agent the conversation that the harness held itself, before it took its place."""
        if agent and agent.id and (agent.lead or agent.key in (claim_key(space), self.harness.id)):
            for conversation in self.conversations.in_space(space):
                if conversation.agent == self.harness.id:
                    conversation.agent = agent.id
                    self.conversations.save(conversation)
                    return conversation
        return None
