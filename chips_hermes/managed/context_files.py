"""The files that an agent is built from. They are its profile's, so agents share them."""

import asyncio
import time
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from chips_hermes.base.display import shown
from chips_hermes.chips.text import in_brief
from chips_hermes.errors import BridgeError, ConfigError
from chips_hermes.hermes import context
from chips_hermes.hermes.context import Content, Place
from chips_hermes.hermes.runs import Abilities
from chips_hermes.managed.host import Line, Member
from chips_hermes.managed.setting import Json, Setting, editable, stamp
from chips_hermes.store.records import Room

LARGEST = 65_536  # In bytes: the most that Chips shows.
_ROWS = {
    context.SOUL: {"title": "Who it is", "role": "identity"},
    context.PROJECT: {"title": "How it works", "role": "instructions"},
    context.USER: {"title": "What it knows of you", "role": "about_you"},
    context.MEMORY: {"title": "Its notes", "role": "memory"},
}
_READ_NOTE = (
    "Hermes reads these when a conversation starts. An edit made here also reaches one that is "
    "going, with its next turn. Every agent on this Hermes profile has the same files."
)
_ELSEWHERE = "Hermes's files are on another machine. Edit them there."
_EDITED = (
    "Your owner has edited {name}. This text replaces any earlier version of it, here or in your "
    "system prompt. It is already saved.\n<file>\n{text}\n</file>"
)


@dataclass
class _Shelf:
    """A profile's files, as last read."""

    places: dict[str, Place] = field(default_factory=dict)
    contents: dict[str, Content] = field(default_factory=dict)
    stamps: dict[Path, object] = field(default_factory=dict)
    home_of_project: Path | None = None


class ContextFiles(Setting):
    """Keeps, by profile, when each file was last edited; and by agent, the last edit it knows."""

    accepts = route = "context"
    frames = ("context.edit",)
    id_field = "edit_id"
    of_harness = True

    @cached_property
    def _shelves(self) -> dict[Line, _Shelf]:
        return {}

    def copy(self, owner: str) -> Json:
        member, main = self.host.members.get(owner), self._line(self.host.harness)
        shelf = self._shelf(self._line(owner))
        rows, not_shown = [], []
        for name, content in shelf.contents.items():
            row: Json = {"name": name, **_ROWS[name]}
            if content.too_large or len(content.text.encode()) > LARGEST:
                not_shown.append({"name": name, "title": row["title"], "reason": "too_large"})
                continue
            row |= editable(content.why_read_only) | _about(shelf.places.get(name), content)
            if member and member.line is main and not member.configured:
                # One note that Hermes makes must not send a copy for each of a thousand agents.
                rows.append(row | {"shared": name})
            else:
                rows.append(row | {"text": content.text, "hash": content.hash})
        hidden = {"not_shown": not_shown} if not_shown else {}
        if member:
            return {"files": rows, "read_note": _READ_NOTE} | hidden
        sharing = {"for_new_agents": True, "used_by": len(self.on_line(main))}
        return {"shared": [row | sharing | {"id": row["name"]} for row in rows]} | hidden

    async def change(self, owner: str, frame: Json) -> None:
        line = self._line(owner)
        name, text, seen = frame.get("name"), frame.get("text"), frame.get("base_hash")
        if not isinstance(name, str) or name not in _ROWS:
            raise BridgeError("That is not one of Hermes's files.", f"Name {', '.join(_ROWS)}.")
        if not isinstance(seen, str):
            raise BridgeError(
                f"Agents on one Hermes profile share {name}.",
                "Give this agent a profile of its own in the bridge's config.",
            )
        if not isinstance(text, str) or len(text.encode()) > LARGEST:
            raise BridgeError("An edit must be text of at most 64 KB.", "Shorten it.")
        self._refresh(line)
        shelf = self._shelf(line)
        if name not in shelf.places:
            raise BridgeError(shelf.contents[name].why_read_only)
        try:
            if await asyncio.to_thread(context.save, shelf.places[name], text, seen):
                url = line.profile.url
                self.keep(url, self.kept.get(url, {}) | {name: time.time()})
        finally:
            self._refresh(line)

    def refusal(self, error: BridgeError) -> Json:
        reason = "changed" if isinstance(error, context.Changed) else "failed"
        return super().refusal(error) | {"reason": reason}

    async def look(self) -> None:
        for line in self.host.lines:
            self._refresh(line)

    def before_run(self, member: Member, room: Room) -> None:
        """Hermes keeps the prompt that a session began with, so an edit is told to it."""
        edits, knows = self.kept.get(member.line.profile.url, {}), self.kept.get(member.id, 0)
        if not (news := [name for name, at in edits.items() if at > knows]):
            return
        agent = self.host.store.agents.get(member.id)
        begun = room.billed is not None or room.reading or (agent and agent.copy)
        contents = self._shelf(member.line).contents
        with self.host.store.transaction():
            for name in news if begun else ():
                if not (file := contents[name]).why_read_only:
                    self.host.note(room.id, _EDITED.format(name=name, text=file.text.strip()))
            self.keep(member.id, max(edits.values()))

    def _line(self, owner: str) -> Line:
        member = self.host.members.get(owner)
        return member.line if member else next(iter(self.host.lines))

    def _shelf(self, line: Line) -> _Shelf:
        if line not in self._shelves:
            self._shelves[line] = _read(line)
        return self._shelves[line]

    def _refresh(self, line: Line) -> None:
        old = self._shelf(line)
        stale = {path for path, was in old.stamps.items() if stamp(path) != was}
        if not stale and old.home_of_project == _home_of_project(line):
            return
        moved = not stale or stale - {place.path for place in old.places.values()}
        new = self._shelves[line] = _read(line, None if moved else old)
        if (new.contents, new.places) != (old.contents, old.places):
            self.changed([self.host.harness, *self.on_line(line)])


def _home_of_project(line: Line) -> Path | None:
    """Before 0.21, a gateway has one working folder for all the profiles that it serves."""
    own = Abilities.of(line.health.features).remembers
    return line.profile.home if own else line.profile.gateway_home


def _read(line: Line, same_places: _Shelf | None = None) -> _Shelf:
    home, other = line.profile.home, _home_of_project(line)
    if home is None or other is None:
        return _Shelf({}, dict.fromkeys(_ROWS, Content(why_read_only=_ELSEWHERE)), {}, other)
    settings = (home / "config.yaml", other / "config.yaml", other / ".env")
    shelf = _Shelf(stamps={path: stamp(path) for path in settings}, home_of_project=other)
    if same_places:
        shelf.places = same_places.places
    else:
        try:
            found = context.places(home, context.project_folder(other))
        except ConfigError as error:
            shelf.contents = dict.fromkeys(_ROWS, Content(why_read_only=str(error)))
            return shelf
        shelf.places = {place.name: place for place in found}
    rules = shelf.places[context.PROJECT].path
    for path in (*map(rules.with_name, context.RIVALS), *(p.path for p in shelf.places.values())):
        shelf.stamps[path] = stamp(path)
    shelf.contents = {name: context.read(place) for name, place in shelf.places.items()}
    return shelf


def _about(place: Place | None, content: Content) -> Json:
    if content.misencoded:
        return {"about": "Hermes cannot read this, since it is not UTF-8. Saving it mends that."}
    if place and place.name == context.PROJECT:
        return {"about": in_brief(f"In Hermes's working folder, {shown(place.path.parent)}", 200)}
    return {}
