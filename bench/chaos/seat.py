"""One agent in one room, which takes its errands in order."""

import shlex
from dataclasses import dataclass, field
from pathlib import Path

from bench.chaos.plan import Errand
from chips_hermes.sandbox.chips import Message, Room, Run
from chips_hermes.sandbox.chips.participants import Agent


@dataclass(eq=False)
class Seat:
    """Keeps what an agent was given. `level` is where its room's dial stands, if in force."""

    room: Room
    agent: Agent
    level: int | None
    marks: Path
    errands: list[Errand] = field(default_factory=list)
    waiting: set[Errand] = field(default_factory=set)  # Those with no ending yet.

    @property
    def runs(self) -> list[Run]:
        """List its runs and its lanes."""
        runs = [*self.room.runs, *(lane.run for lane in self.room.lanes)]
        return [run for run in runs if run.agent is self.agent]

    @property
    def replies(self) -> list[Message]:
        return [reply for reply in self.room.replies if reply.by is self.agent]

    def runs_of(self, errand: Errand) -> list[Run]:
        return [run for run in self.runs if run.goal.startswith(errand.name)]

    def command(self, errand: Errand) -> str:
        return errand.command(shlex.quote(str(self.marks)))

    def say(self, words: str) -> None:
        self.room.say(words, to=[self.agent] if len(self.room.agents) > 1 else None)
