"""Who is who: the harness's agents, their rooms, and the profile and folder behind each."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from chips_hermes.base import names
from chips_hermes.bridge.launch import ConfiguredAgent
from chips_hermes.bridge.line import Line
from chips_hermes.chips import ids
from chips_hermes.chips.events import Listed
from chips_hermes.errors import ConfigError
from chips_hermes.hermes import sessions
from chips_hermes.store.records import Agent, Room

if TYPE_CHECKING:
    from chips_hermes.bridge.hub import Hub


@dataclass(frozen=True)
class Seat:
    """What an agent works with."""

    line: Line
    folder: Path
    model: str | None


def claim_key(space: str) -> str:
    """The key of the agent that a room from the + is given."""
    return f"room:{space}"


class Roster:
    def __init__(self, hub: Hub) -> None:
        self._hub, self._store = hub, hub.store
        self._configured = {agent.key: agent for agent in hub.launch.agents}
        self.main = hub.launch.agents[0]
        met = hub.store.facts.get("harness") or {}
        self.harness: str = met.get("id", "")
        self.owner: str = met.get("owner", "")
        # Without the `agents` capability the harness speaks as itself, under its own id.
        self.has_agents: bool = met.get("has_agents", False)

    def meet(self, harness: str, owner: str, agents: tuple[Listed, ...] | None) -> None:
        self.harness, self.owner, self.has_agents = harness, owner, agents is not None
        facts = {"id": harness, "owner": owner, "has_agents": self.has_agents}
        self._store.facts.set("harness", facts)
        itself = Listed(agent_id=harness, key=harness, name=self.main.name, lead=True)
        known = any(agent.lead for agent in self._store.agents.all())
        listed = agents if agents is not None else () if known else (itself,)
        # Those with a configured key come first, so that Main takes only what is left.
        for each in sorted(
            listed, key=lambda each: (each.key not in self._configured, not each.lead)
        ):
            self.learn(each)

    def learn(self, listed: Listed) -> Agent:
        agents = self._store.agents
        agent = agents.by_key(listed.key) or agents.get(listed.agent_id) or Agent(listed.key)
        agent.key, agent.id, agent.name = listed.key, listed.agent_id, listed.name or agent.name
        agent.lead, agent.space = listed.lead, listed.room or agent.space
        if agent.origin not in self._configured and not agent.copy:
            if listed.key.startswith("hermes:"):
                agent.origin = listed.key
            is_main = listed.lead or listed.key == self.harness
            if (
                is_main
                and agent.origin not in self._configured
                and not self.standing_for(self.main)
            ):
                agent.origin = self.main.key
        if agent.origin in self._configured:
            agent.profile = self._configured[agent.origin].profile.name
        agents.save(agent)
        self.changed()
        return agent

    def changed(self) -> None:
        for hook in self._hub.hooks.agents_changed:
            self._store.once_committed(hook)

    def standing_for(self, configured: ConfiguredAgent) -> Agent | None:
        agents = self._store.agents.all()
        return next((a for a in agents if a.origin == configured.key and not a.copy), None)

    def is_ours(self, participant: str) -> bool:
        return participant == self.harness or self._store.agents.get(participant) is not None

    def find(self, agent: str, space: str) -> Room | None:
        rooms = self._store.rooms.in_space(space)
        if own := next((room for room in rooms if room.agent == agent), None):
            return own
        if agent == self.harness:  # Its agent has taken its place there since.
            return next((room for room in rooms if room.present), None)
        return None

    def room(self, agent: str, space: str) -> Room:
        """The agent's room in a space that it is in now, made if need be."""
        room = self.find(agent, space) or self._adopt(agent, space)
        record = self._store.agents.get(agent)
        if room is None:
            room = Room(ids.derive("room", agent, space), agent, space, sessions.name(agent, space))
            if record and record.seed:
                room.session, room.notes = record.seed, [record.seed_note or ""]
                record.seed = record.seed_note = record.space = None
        elif room.present and (record is None or record.space == space):
            return room
        if not room.present:
            room.present = True
            self._hub.chores.put_away(room)
            if room.unclaimed:
                self._hub.chores.claim(room, "")
            self._store.once_committed(partial(self._hub.changed, room.id))
        self._store.rooms.save(room)
        if record:
            record.space = space
            self._store.agents.save(record)
        self.changed()
        return room

    def _adopt(self, agent: str, space: str) -> Room | None:
        """A room that the harness held itself, before this agent took its place."""
        record = self._store.agents.get(agent)
        heir = record and (record.lead or record.key in (claim_key(space), self.harness))
        for room in self._store.rooms.in_space(space) if heir else ():
            if room.agent == self.harness:
                room.agent = agent
                self._store.rooms.save(room)
                return room
        return None

    def awaits_claim(self, room: str) -> bool:
        record = self._store.rooms.get(room)
        return record is not None and record.unclaimed and record.present

    def actor(self, room: Room) -> dict[str, str] | None:
        as_agent = self.has_agents and room.agent != self.harness
        return {"kind": "agent", "id": room.agent} if as_agent else None

    def agent_of(self, room: Room) -> Agent:
        agent = self._store.agents.get(room.agent)
        if agent is None and room.agent == self.harness:
            agent = self.standing_for(self.main)
        return agent or Agent(room.agent, room.agent, "Agent")

    def line(self, agent: Agent) -> Line:
        """Raises ConfigError for an agent that the config no longer covers."""
        launch = self._hub.launch
        made = launch.inheritance.made if launch.inheritance else {}
        if agent.id and agent.id in made:
            return self._hub.line(made[agent.id])
        if configured := self._configured.get(agent.origin or ""):
            return self._hub.line(configured.profile)
        if agent.origin is None and agent.profile is None:
            return self._hub.line(self.main.profile)
        for profile in (*(each.profile for each in launch.agents), *made.values()):
            if profile.name == agent.profile and (agent.copy or agent.origin is None):
                return self._hub.line(profile)
        raise ConfigError(
            f"{agent.name} is no longer in the bridge's config.",
            "Add it again and restart the bridge, or remove the agent in Chips.",
        )

    def seat(self, agent: Agent) -> Seat:
        """Raises ConfigError, as `line` does."""
        launch, line = self._hub.launch, self.line(agent)
        configured = self._configured.get(agent.origin or "")
        folder = configured.folder if configured else launch.shared_folder
        if folder is None:
            folder = launch.folders / (agent.folder or self._choose_folder(agent, configured))
        model = (configured or self.main).model if configured or agent.origin is None else None
        return Seat(line, folder, model)

    def _choose_folder(self, agent: Agent, configured: ConfiguredAgent | None) -> str:
        taken = {each.casefold() for each in self._store.agents.folders()}
        if configured is None:  # Never a configured agent's folder, nor one that was left behind.
            taken |= {names.safe(each.name).casefold() for each in self._hub.launch.agents}
            with suppress(OSError):
                taken |= {each.casefold() for each in os.listdir(self._hub.launch.folders)}  # noqa: PTH208
        wanted = names.safe(configured.name if configured else agent.name, "agent")
        agent.folder = next(n for n in names.numbered(wanted, "") if n.casefold() not in taken)
        self._store.agents.save(agent)
        return agent.folder
