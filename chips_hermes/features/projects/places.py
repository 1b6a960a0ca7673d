"""Where each clone is. A folder that the bridge did not make for a room is never taken for one."""

import os
from collections.abc import Callable
from pathlib import Path

from chips_hermes.base import names
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.features.projects import dot_git
from chips_hermes.features.projects.records import Project
from chips_hermes.store.table import Table

_USUAL = "room"


class Places:
    """Names and makes the clones' folders. Nothing here awaits, so no two get one name."""

    def __init__(
        self, directory: Directory, workplaces: Workplaces, projects: Table[Project]
    ) -> None:
        self._directory, self._workplaces, self._projects = directory, workplaces, projects

    def find(self, conversation: str) -> Path | None:
        """Give a conversation's clone, if it is still in the agent's folder and still its own."""
        if not (stored := self._projects.unchecked(conversation).get("clone")):
            return None
        clone = Path(stored)
        is_here = clone.parent == self._folder(conversation)
        return clone if is_here and dot_git.owner(clone) == conversation else None

    def neighbours(self, conversation: str) -> list[Path]:
        """List the clones that other conversations have in this one's folder."""
        if not (clones := self._projects.values_of("clone")):
            return []
        own, folder = (
            self._projects.unchecked(conversation).get("clone"),
            self._folder(conversation),
        )
        paths = (Path(clone) for clone in sorted(set(clones) - {own}))
        return [path for path in paths if path.parent == folder]

    def make(self, conversation: str) -> Path:
        clone = self._free_name(conversation, self._may_be_usual(conversation))
        dot_git.create(clone, conversation)
        self._store(conversation, clone, parked=False)
        return clone

    def follow_agent(self, conversation: str, is_idle: Callable[[str], bool]) -> None:
        """Give the name `room` to the clone of the room that an agent has moved to."""
        conversations = self._directory.conversations
        project, usual = self._projects[conversation], self._folder(conversation) / _USUAL
        if project.clone and not project.parked:
            return
        holder = conversations.get(dot_git.owner(usual) or "")
        has_left = (
            holder and holder.agent == conversations[conversation].agent and not holder.present
        )
        if holder and has_left and is_idle(holder.id):
            self._move(holder.id, usual, self._free_name(holder.id, usual=False), parked=True)
        if (clone := self.find(conversation)) and not os.path.lexists(usual):
            self._move(conversation, clone, usual, parked=False)

    def mend(self, conversation: str) -> None:
        """Find a clone that was renamed just before a crash."""
        if self._projects[conversation].clone and not self.find(conversation):
            for path in sorted(self._folder(conversation).glob(f"{_USUAL}*")):
                is_ours = dot_git.owner(path) == conversation
                if is_ours and path.name in (_USUAL, _own_name(conversation)):
                    self._store(conversation, path, parked=path.name != _USUAL)

    def _folder(self, conversation: str) -> Path:
        return self._workplaces.context(conversation).folder

    def _may_be_usual(self, conversation: str) -> bool:
        return not self._directory.agent_of(self._directory.conversations[conversation]).is_copy

    def _free_name(self, conversation: str, usual: bool) -> Path:
        folder = self._folder(conversation)
        if usual and not os.path.lexists(folder / _USUAL):
            return folder / _USUAL
        paths = (folder / name for name in names.numbered(_own_name(conversation), ""))
        return next(path for path in paths if not os.path.lexists(path))

    def _move(self, conversation: str, old: Path, new: Path, *, parked: bool) -> None:
        old.rename(new)
        self._store(conversation, new, parked=parked)

    def _store(self, conversation: str, clone: Path, *, parked: bool) -> None:
        with self._projects.changing(conversation, Project(conversation=conversation)) as project:
            project.clone, project.parked = str(clone), parked


def _own_name(conversation: str) -> str:
    return f"{_USUAL}-{conversation[-6:].lower()}"
