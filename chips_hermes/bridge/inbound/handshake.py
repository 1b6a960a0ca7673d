"""What is done on connecting: meeting the harness, and choosing where its stream starts."""

from contextlib import suppress
from functools import partial

from chips_hermes.base.paths import write_private
from chips_hermes.base.record import Record
from chips_hermes.bridge.directory.directory import Directory, conversation_id
from chips_hermes.bridge.directory.records import Agent, Conversation, InheritedModel
from chips_hermes.bridge.runtime.config import Inheritance, RuntimeConfig
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips.events import Hello
from chips_hermes.store.table import ONLY, Schema, Table


class Stream(Record):
    """How far Chips's events have been heard."""

    cursor: int | None = None
    heard_until: float | None = None  # Chips's time for the newest event heard: see `chips.replay`.
    not_before: float | None = None  # An event from before this time, by Chips's clock, is skipped.


STREAM = Schema("stream", Stream)


class Handshake:
    """Matches the state to the harness that Chips's hello names."""

    def __init__(
        self, runtime: Runtime, config: RuntimeConfig, chips: ChipsLink, directory: Directory
    ) -> None:
        self._runtime, self._config = runtime, config
        self._chips, self._directory = chips, directory
        self._stream = Table(runtime.db, STREAM)
        self._marker = config.paths.state / "harness"  # Outlives a state that is lost.

    def forget_other_harness(self) -> None:
        """Empty the state after a new link, before anything in it is carried on."""
        joined = self._config.credentials.harness_id
        if joined and self._directory.harness.id not in ("", joined):
            self._directory.start_afresh()

    def meet(self, hello: Hello) -> int | None:
        """Take in a hello. Give the `seq` to replay from, or None to start from now."""
        now = self._runtime.clock.now()
        said_at = hello.ts.timestamp() if hello.ts else now
        self._chips.skew = now - said_at
        joined = self._config.credentials.harness_id
        ours = next((h for h in hello.harnesses if h.harness_id == joined), hello.harnesses[0])
        known = self._directory.harness.id == ours.harness_id
        if self._directory.harness.id and not known:
            self._directory.start_afresh()
        self._directory.meet(ours.harness_id, ours.owner_id, hello.agents)
        if known:
            return (self._stream.get(ONLY) or Stream()).cursor or 0
        cursor = self._first_cursor(ours.harness_id)
        # Starting from now gives no `seq` to keep. If the socket drops before the first event,
        # all is replayed, and what is older than this hello is skipped.
        self._stream.put(
            ONLY, Stream(cursor=cursor, not_before=said_at if cursor is None else None)
        )
        if cursor is None:
            self._runtime.hooks.past_missed.fire()
        self._runtime.db.once_committed(partial(self._remember, ours.harness_id))
        return cursor

    def _first_cursor(self, harness: str) -> int | None:
        # A state that was lost must not replay, and answer again, all that the harness ever heard.
        met_before = self._marker.exists() and self._marker.read_bytes() == harness.encode()
        credentials, inheritance = self._config.credentials, self._config.inheritance
        if credentials.joined_here and not met_before:
            self._directory.harness.owes_hello = credentials.space_id
            self._directory.save_harness()
            return 0
        if inheritance:
            _inherit(self._directory, inheritance)
            for agent in self._directory.agents.all().values():
                self._inherit_model(agent, inheritance)
        return inheritance.since if inheritance and not met_before else None

    def _inherit_model(self, agent: Agent, inheritance: Inheritance) -> None:
        names = (agent.id, agent.key, None if agent.is_copy else agent.origin)
        picks = (inheritance.models.get(name) for name in names if name)
        if pick := next(filter(None, picks), None):
            configured = self._config.model_for(agent.origin)
            agent.model = InheritedModel(name=pick, in_place_of=configured)
            self._directory.agents.save(agent)

    def _remember(self, harness: str) -> None:
        with suppress(OSError):
            write_private(self._marker, harness)


def _inherit(directory: Directory, inheritance: Inheritance) -> None:
    """Give each agent the folder, the profile and the sessions that it had in the Node bridge."""
    for agent in directory.agents.all().values():
        agent.folder = inheritance.folders.get(agent.id or "")
        if made := inheritance.made.get(agent.id or ""):
            agent.profile = made.name
        if (original := inheritance.profiles.get(agent.id or "")) is not None:
            source = directory.agents.get(original)
            agent.is_copy, agent.origin = True, source.origin if source else original
            agent.profile = source.profile if source else None
        directory.agents.save(agent)
    agents = directory.agents.all().values()
    known = {agent.origin: agent for agent in agents if not agent.is_copy}
    known |= {agent.key: agent for agent in agents} | {agent.id: agent for agent in agents}
    for name, session in inheritance.sessions.items():
        who, _, space = name.rpartition("|")
        if (owner := known.get(who)) and owner.id and not directory.find(owner.id, space):
            key = conversation_id(owner.id, space)
            # It may have been forked, which its first run finds out.
            directory.conversations.save(
                Conversation(id=key, agent=owner.id, space=space, session=session, forked=True)
            )
