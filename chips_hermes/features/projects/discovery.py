"""Learns which rooms have a project, and whether an agent can work on it.

Chips says so only when a project changes. So it is asked once for each room that an agent enters,
beside any turn and with no git.
"""

import asyncio
from contextlib import suppress

from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.records import Address
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips import events
from chips_hermes.chips.api import Away
from chips_hermes.errors import ConfigError
from chips_hermes.features.projects import git, remote
from chips_hermes.features.projects.git import ProjectError
from chips_hermes.features.projects.records import Project
from chips_hermes.store.table import Table

_ANSWER_WITHIN = 2.0
_AT_ONCE = 2
_INSTALL = "Install git 2.31 or later there, then restart the bridge."


class Discovery:
    """Keeps `Project.exists` true to Chips."""

    def __init__(
        self,
        runtime: Runtime,
        chips: ChipsLink,
        directory: Directory,
        workplaces: Workplaces,
        projects: Table[Project],
    ) -> None:
        self._runtime, self._chips, self._directory = runtime, chips, directory
        self._workplaces, self._projects = workplaces, projects
        self._asking: dict[str, asyncio.Event] = {}  # Each is set when its answer is in.
        self._unanswered: set[str] = set()
        self._places = asyncio.Semaphore(_AT_ONCE)
        self._git_fault = None if git.is_installed() else git.MISSING  # None: not looked at yet.

    def on_changed(self, event: events.ProjectChanged) -> None:
        for conversation in self._directory.conversations.in_space(event.space_id):
            self.note(conversation.id, exists=True)

    def on_returned(self, conversation: str) -> None:
        """Have Chips asked again, since the harness heard nothing of the room meanwhile."""
        if not self.exists(conversation):
            self._projects.remove(conversation)

    def ask_about_new_rooms(self) -> None:
        known = {*self._projects.keys(), *self._unanswered}
        for conversation in self._directory.conversations.keys():  # noqa: SIM118
            if conversation not in known:
                self._ask(conversation)

    def on_connected(self) -> None:
        self._unanswered.clear()
        self.ask_about_new_rooms()

    async def learn(self, conversation: str) -> None:
        """Give an answer that is on its way a moment, so that a room's first turn has it."""
        if conversation in self._unanswered:
            self._ask(conversation)
        elif answered := self._asking.get(conversation):
            await self._runtime.clock.wait(answered, _ANSWER_WITHIN)

    def note(self, conversation: str, *, exists: bool) -> None:
        with self._projects.changing(conversation, Project(conversation=conversation)) as project:
            project.exists |= exists

    def exists(self, conversation: str) -> bool:
        return bool(self._projects.unchecked(conversation).get("exists"))

    def address(self, conversation: str) -> Address | None:
        """Say as whom git reaches the project. None for a conversation that keeps no clone."""
        address = self._directory.conversations.address(conversation)
        is_beside = self._directory.conversations.unchecked(conversation).get("beside")
        if address is None or is_beside or self._directory.speaks_as_harness(address.agent):
            return None
        return address

    async def check_git(self) -> None:
        if self._git_fault is None:
            self._git_fault = await git.why_unusable()

    def obstacle(self, conversation: str) -> ProjectError | None:
        """Say why the agent can have no clone, as far as is known without running anything."""
        if self._git_fault:
            return ProjectError(self._git_fault, _INSTALL)
        if self.address(conversation) is None:
            return ProjectError(
                "Chips lets only an agent work on a project, and this harness speaks as itself.",
                'Join again with a new link, and grant "agents".',
            )
        with suppress(ConfigError):  # The turn itself fails, and says why.
            if not self._workplaces.connection_in(conversation).sees_folders:
                return ProjectError(
                    "This agent's commands run where its folder cannot be seen.",
                    "Use a local gateway, or mount the folder in terminal.docker_volumes.",
                )
        return None

    def _ask(self, conversation: str) -> None:
        if self._git_fault or conversation in self._asking or not self._chips.live.is_set():
            return
        if address := self.address(conversation):
            self._asking[conversation] = asyncio.Event()
            work = "Asking whether a room has a project"
            self._runtime.background.spawn(work, self._find_out, conversation, address)

    async def _find_out(self, conversation: str, address: Address) -> None:
        try:
            exists = False
            with suppress(remote.ProjectsOff):
                async with self._places:
                    exists = await remote.has_commits(self._chips.api, address)
            self._unanswered.discard(conversation)
            if self.address(conversation):
                self.note(conversation, exists=exists)
        except Away:
            self._unanswered.add(conversation)
        finally:
            self._asking.pop(conversation).set()
