"""Plays one agent of a bridge in one room."""

import asyncio
import os
from pathlib import Path

from chips_hermes.features.projects.records import PROJECTS
from chips_hermes.sandbox.waiting import until
from chips_hermes.store.table import Table

# The agent's own git, which must not wait for a name.
GIT = "git -c user.name=A -c user.email=a@example.invalid"


class Scene:
    def __init__(self, bridge, room):
        self.bridge, self.room, self.project = bridge, room, room.project

    @property
    def record(self):
        projects = Table(self.bridge.parts.runtime.db, PROJECTS)
        return projects[self.bridge.conversation(self.room)]

    @property
    def clone(self):
        return Path(self.record.clone)

    def script(self, command):
        return f"[[run cd '{self.clone}' && {command}]] "

    async def turn(self, command=None, words="Work", then="[[say Done.]]"):
        """Have the agent run a command in its clone, and answer."""
        return await self.room.turn(f"{words} {self.script(command) if command else ''}{then}")

    async def begin(self, command, hold):
        """Begin a turn, and wait until it has run the command and is held before its answer."""
        self.room.say(f"Work {self.script(command)}[[hold {hold.name}]] [[say Done.]]")
        run = await self.room.next_run()
        await hold.reached()
        return run

    async def files(self):
        return {path: content.decode() for path, content in (await self.project.files()).items()}

    async def settled(self):
        turns, conversation = self.bridge.parts.turns, self.bridge.conversation(self.room)
        await until(lambda: not turns.is_busy(conversation), "the turn's end")

    async def shell(self, command):
        """Run a command in the clone, as the agent would."""
        process = await asyncio.create_subprocess_shell(
            command,
            cwd=self.clone,
            env={"PATH": os.environ["PATH"], "HOME": os.environ["HOME"]},
            stdout=asyncio.subprocess.PIPE,
        )
        output, _ = await process.communicate()
        assert process.returncode == 0
        return output.decode()
