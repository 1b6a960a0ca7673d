"""Erases a deleted room's history, and tells `doctor` what keeps an agent from its project."""

from collections.abc import Iterator

from chips_hermes.bridge.control.findings import Problem
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.features.projects.discovery import Discovery
from chips_hermes.features.projects.keepers import Keepers
from chips_hermes.features.projects.records import Project
from chips_hermes.store.table import Table


class Erase(Task):
    kind = "projects.erase"
    work = "Erasing a deleted room's project"
    conversation: str


class Upkeep:
    """Looks after the projects between turns."""

    def __init__(
        self,
        runtime: Runtime,
        directory: Directory,
        projects: Table[Project],
        discovery: Discovery,
        keepers: Keepers,
    ) -> None:
        self._tasks, self._directory = runtime.tasks, directory
        self._projects, self._discovery = projects, discovery
        self._tasks.register(Erase, lambda task: keepers.erase(task.conversation))

    def on_wiped(self, conversation: str) -> None:
        """Keep only where the clone is, which others in its folder must still stay out of."""
        if clone := self._projects.unchecked(conversation).get("clone"):
            self._projects.put(conversation, Project(conversation=conversation, clone=clone))
            self._tasks.add(Erase(conversation=conversation), f"project:{conversation}")

    def problems(self) -> Iterator[Problem]:
        for key, project in self._projects.all().items():
            if not (project.exists and self._discovery.address(key)):
                continue
            name = self._directory.agent_of(self._directory.conversations[key]).name
            if obstacle := self._discovery.obstacle(key):
                says = f"{name} cannot work on its room's project. {obstacle.cause}"
                yield Problem("warn", says, obstacle.fix)
            elif project.told:
                says = f"{name} has work in {project.clone} that is not in its room's project."
                yield Problem("warn", says, "Send !project in that room to see why.")
