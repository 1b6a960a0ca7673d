"""The files that an agent is built from: its profile's, which agents share, and its folder's."""

import asyncio
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import Field

from chips_hermes.base.display import shown
from chips_hermes.base.record import Record
from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips.text import in_brief
from chips_hermes.errors import BridgeError, ConfigError
from chips_hermes.features.settings.folder_files import FolderFiles
from chips_hermes.features.settings.members import Members
from chips_hermes.features.settings.setting import Json, Sender, Setting, editable, stamp
from chips_hermes.hermes import context
from chips_hermes.hermes.context import Content, Place
from chips_hermes.hermes.runs import Abilities
from chips_hermes.store.table import Schema, Table
from chips_hermes.turn.state import Turn

LARGEST = 65_536  # In bytes: the most that Chips shows.
_MOST_ROWS, _MOST_NOT_SHOWN = 8, 64
# The name of Hermes's own, on the page of an agent whose folder has an AGENTS.md too.
_SHARED_PROJECT = "AGENTS.md (shared)"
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
_READ_NOTE_WITH_A_FOLDER = (
    "Instructions in its folder are read at every turn. Hermes reads the rest when a conversation "
    "starts, and an edit made here also reaches one that is going. Every agent on this Hermes "
    "profile shares those."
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


class FileEdits(Record):
    """When each of a profile's files was last edited from Chips."""

    edited_at: dict[str, float] = Field(default_factory=dict)


class EditsTold(Record):
    """The time of the newest such edit that an agent knows."""

    up_to: float = 0


FILE_EDITS = Schema("settings_file_edits", FileEdits)
EDITS_TOLD = Schema("settings_edits_told", EditsTold)


class ContextFiles(Setting):
    """Shows each profile's files, saves edits, and tells them to conversations that have begun."""

    accepts = route = "context"
    frames = ("context.edit",)
    id_field = "edit_id"
    of_harness = True

    def __init__(
        self,
        runtime: Runtime,
        members: Members,
        sender: Sender,
        directory: Directory,
        config: RuntimeConfig,
    ) -> None:
        super().__init__(runtime, members, sender)
        self._directory, self._config = directory, config
        self._edits = Table(runtime.db, FILE_EDITS)
        self._told = self.by_agent = Table(runtime.db, EDITS_TOLD)
        self._shelves: dict[ProfileConnection, _Shelf] = {}
        self._folders = FolderFiles(members)
        runtime.hooks.before_run.append(self._before_run)
        runtime.hooks.turn_ended["settings.context"] = self._on_turn_ended

    def copy(self, owner: str) -> Json:
        member, main = self.members.by_id.get(owner), self._connection(self.members.harness)
        shelf = self._shelf(self._connection(owner))
        own = self._folders.read(member) if member else {}
        rows, not_shown = [], []
        for name, content in shelf.contents.items():
            if name in own and not (content.text or content.too_large):
                continue
            shown_as = _SHARED_PROJECT if name in own else name
            row: Json = {"name": shown_as, **_ROWS[name], **_about(shelf.places.get(name))}
            # One note that Hermes makes must not send a copy for each of a thousand agents.
            shared = member and member.connection is main and not member.configured
            rows.append(_with_content(row, content, name if shared else None))
        for name, file in own.items():
            row = {"name": name, "title": "Its folder's instructions", "role": "instructions"}
            rows.append(_with_content(row | {"about": file.about}, file.content, None))
        fitting = [row for row in rows if "editable" in row][:_MOST_ROWS]
        for row in (row for row in rows if row not in fitting):
            reason = "count" if "editable" in row else "too_large"
            not_shown.append({"name": row["name"], "title": row["title"], "reason": reason})
        rows, hidden = fitting, {"not_shown": not_shown[:_MOST_NOT_SHOWN]} if not_shown else {}
        if member:
            note = _READ_NOTE_WITH_A_FOLDER if own else _READ_NOTE
            return {"files": rows, "read_note": note} | hidden
        for_new_agents = not self._config.makes_profiles
        sharing = {"for_new_agents": for_new_agents, "used_by": len(self.members.on(main))}
        return {"shared": [row | sharing | {"id": row["name"]} for row in rows]} | hidden

    async def change(self, owner: str, frame: Json) -> None:
        connection = self._connection(owner)
        name, text, seen = frame.get("name"), frame.get("text"), frame.get("base_hash")
        member = self.members.by_id.get(owner)
        own = self._folders.read(member) if member else {}
        if not isinstance(name, str) or name not in (*_ROWS, *own, _SHARED_PROJECT):
            raise BridgeError("That is not one of Hermes's files.", f"Name {', '.join(_ROWS)}.")
        if not isinstance(seen, str):
            raise BridgeError(
                f"Agents on one Hermes profile share {name}.",
                "Give this agent a profile of its own in the bridge's config.",
            )
        if not isinstance(text, str) or len(text.encode()) > LARGEST:
            raise BridgeError("An edit must be text of at most 64 KB.", "Shorten it.")
        if name in own:
            await asyncio.to_thread(context.save, own[name].place, text, seen)
            return
        name = context.PROJECT if name == _SHARED_PROJECT else name
        self._refresh(connection)
        shelf = self._shelf(connection)
        if name not in shelf.places:
            raise BridgeError(shelf.contents[name].why_read_only)
        try:
            if await asyncio.to_thread(context.save, shelf.places[name], text, seen):
                with self._edits.changing(connection.profile.url, FileEdits()) as edits:
                    edits.edited_at[name] = self.clock.now()
        finally:
            self._refresh(connection)

    def refusal(self, error: BridgeError) -> Json:
        reason = "changed" if isinstance(error, context.Changed) else "failed"
        return super().refusal(error) | {"reason": reason}

    async def look(self) -> None:
        for connection in self.members.connections:
            self._refresh(connection)
        self.changed(self._folders.changed_in_turn())

    def _on_turn_ended(self, conversation: str, turn: Turn) -> None:
        """Look at once at a folder in which a tool may have written."""
        agent = self._directory.conversations[conversation].agent if turn.tools else None
        if agent and (member := self.members.by_id.get(agent)):
            self.changed(self._folders.changed([member]))

    async def _before_run(self, conversation_id: str) -> Json:
        """Tell a session of each edit, since Hermes keeps the prompt that it began with."""
        if (member := self.members.speaking_in(conversation_id)) is None:
            return {}
        edits = (self._edits.get(member.connection.profile.url) or FileEdits()).edited_at
        told = self._told.get(member.id) or EditsTold()
        if news := [name for name, at in edits.items() if at > told.up_to]:
            conversations, agent = (
                self._directory.conversations,
                self._directory.agents.by_id(member.id),
            )
            conversation = conversations[conversation_id]
            begun = (
                conversation.billed is not None or conversation.reading or (agent and agent.is_copy)
            )
            contents = self._shelf(member.connection).contents
            with self.db.transaction():
                for name in news if begun else ():
                    if not (file := contents[name]).why_read_only:
                        note = _EDITED.format(name=name, text=file.text.strip())
                        conversations.add_note(conversation_id, note)
                self._told.put(member.id, EditsTold(up_to=max(edits.values())))
        return {}

    def _connection(self, owner: str) -> ProfileConnection:
        member = self.members.by_id.get(owner)
        return member.connection if member else self.members.connections[0]

    def _shelf(self, connection: ProfileConnection) -> _Shelf:
        if connection not in self._shelves:
            self._shelves[connection] = _read(connection)
        return self._shelves[connection]

    def _refresh(self, connection: ProfileConnection) -> None:
        old = self._shelf(connection)
        stale = {path for path, was in old.stamps.items() if stamp(path) != was}
        if not stale and old.home_of_project == _home_of_project(connection):
            return
        moved = not stale or stale - {place.path for place in old.places.values()}
        new = self._shelves[connection] = _read(connection, None if moved else old)
        if (new.contents, new.places) != (old.contents, old.places):
            self.changed([self.members.harness, *self.members.on(connection)])


def _home_of_project(connection: ProfileConnection) -> Path | None:
    """Name the home that sets the working folder. Before 0.21, all profiles have the gateway's."""
    own = Abilities.of(connection.health.features).remembers
    return connection.profile.home if own else connection.profile.gateway_home


def _read(connection: ProfileConnection, same_places: _Shelf | None = None) -> _Shelf:
    home, other = connection.profile.home, _home_of_project(connection)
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


def _with_content(row: Json, content: Content, shared: str | None) -> Json:
    """Add a file's text, or the shared file that has it. One too large for Chips gets neither."""
    if content.too_large or len(content.text.encode()) > LARGEST:
        return row
    text = {"shared": shared} if shared else {"text": content.text, "hash": content.hash}
    return row | editable(content.why_read_only) | text


def _about(place: Place | None) -> Json:
    if place and place.name == context.PROJECT:
        return {"about": in_brief(f"In Hermes's working folder, {shown(place.path.parent)}", 200)}
    return {}
