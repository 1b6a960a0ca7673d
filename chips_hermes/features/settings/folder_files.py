"""The instructions in an agent's own folder, as rows of its page."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from chips_hermes.base.display import shown
from chips_hermes.bridge.directory import folder_rules
from chips_hermes.chips.text import in_brief
from chips_hermes.features.settings.members import Member, Members
from chips_hermes.hermes import context, project_rules
from chips_hermes.hermes.context import Content, Place

_FOLDERS_A_LOOK = 25


@dataclass(frozen=True)
class FolderFile:
    place: Place
    content: Content
    about: str


class FolderFiles:
    """Reads them, and remembers enough to tell whose have changed."""

    def __init__(self, members: Members) -> None:
        self._members = members
        self._seen: dict[str, int] = {}  # A hash of them, for each member that has any.
        self._looked_at = 0

    def read(self, member: Member) -> dict[str, FolderFile]:
        """Give those that the agent is told, each by a name that no other has."""
        if (folder := self._members.folder(member)) is None:
            return {}
        files: dict[str, FolderFile] = {}
        # The nearest comes first, and so keeps its plain name.
        for rules in reversed(folder_rules.find(member.connection, folder)):
            path, name = rules.path, rules.path.name.replace("\\", " ")
            if name in files:
                name = f"{name} ({len(files) + 1})"
            top = project_rules.upwards(Path(os.path.realpath(folder)))[-1]
            limit = folder_rules.limit(member.connection)
            place = Place(name, path, limit, context.LIMIT_SETTING, project=top)
            about = f"In {shown(path.parent)}"
            if rules.withheld:
                about = f"The agent is not given it. {rules.withheld}"
            files[name] = FolderFile(place, context.read(place), in_brief(about, 200))
        return files

    def changed(self, members: Iterable[Member]) -> list[str]:
        """List those whose files differ from when they were last looked at."""
        changed = []
        for member in members:
            before, files = self._seen.pop(member.id, None), self.read(member)
            if files:
                self._seen[member.id] = hash(tuple(files.values()))
            if self._seen.get(member.id) != before:
                changed.append(member.id)
        return changed

    def changed_in_turn(self) -> list[str]:
        """Look at the next few members, so that a look costs the same however many there are."""
        members = self._members.by_id
        start = self._looked_at if self._looked_at < len(members) else 0
        self._looked_at = start + _FOLDERS_A_LOOK
        if start == 0:
            self._seen = {key: seen for key, seen in self._seen.items() if key in members}
        return self.changed(islice(members.values(), start, self._looked_at))
