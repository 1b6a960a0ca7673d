"""Attachments: upload slots, the bytes on disk, signed URLs, and each room's file versions."""

from __future__ import annotations

import hashlib
import hmac
import mimetypes
import secrets
import shutil
import tempfile
import time
from collections.abc import AsyncIterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from .wire import Json, Refused, given, new_id, timestamp

if TYPE_CHECKING:
    from .message import Message
    from .participants import Harness, Member
    from .room import Room
    from .workspace import Workspace


@dataclass(eq=False)
class Attachment:
    """A file in Chips. Write to `path` to make it differ from its hash; unlink it to lose it."""

    id: str
    filename: str
    path: Path
    uploader: Member
    declared_size: int | None = None
    expires_at: float = 0
    byte_size: int = 0
    sha256: str = ""  # Empty until all of it is in.
    transcript: str | None = None
    replaces: Attachment | None = None
    rooms: list[Room] = field(default_factory=list)
    receiving: bool = False

    def read(self) -> bytes:
        return self.path.read_bytes()

    def wire(self) -> Json:
        return given(
            attachment_id=self.id,
            filename=self.filename,
            mime_type=mimetypes.guess_type(self.filename)[0] or "application/octet-stream",
            byte_size=self.byte_size,
            sha256=self.sha256,
            transcript=self.transcript,
            replaces=self.replaces and self.replaces.id,
        )

    def seal(self) -> None:
        self.byte_size = self.path.stat().st_size
        with self.path.open("rb") as file:
            self.sha256 = hashlib.file_digest(file, "sha256").hexdigest()


class Files:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._secret = secrets.token_bytes(32)
        self.by_id: dict[str, Attachment] = {}

    @cached_property
    def _folder(self) -> Path:
        return Path(tempfile.mkdtemp(prefix="chips-stand-in-"))

    def close(self) -> None:
        if self.by_id:
            shutil.rmtree(self._folder, ignore_errors=True)

    def _new(self, filename: str, uploader: Member) -> Attachment:
        id_ = new_id("att")
        self.by_id[id_] = Attachment(id_, filename.strip()[:255], self._folder / id_, uploader)
        return self.by_id[id_]

    def attach(
        self, filename: str, content: bytes | str | Path, by: Member, transcript: str | None
    ) -> Attachment:
        file = self._new(filename, by)
        if isinstance(content, Path):
            shutil.copyfile(content, file.path)
        else:
            file.path.write_bytes(content.encode() if isinstance(content, str) else content)
        file.transcript = transcript
        file.seal()
        return file

    def open_slot(self, harness: Harness, filename: str, size: int | None) -> Attachment:
        if not filename.strip():
            raise Refused("invalid_event", "`filename` is what the file is called.")
        self._must_fit(size or 0)
        slot = self._new(filename, harness)
        slot.declared_size = size
        slot.expires_at = time.time() + self._workspace.limits.upload_slot
        return slot

    def slot(self, harness: Harness, id_: str) -> Attachment:
        slot = self.by_id.get(id_)
        if slot is None:
            raise Refused("not_found", f"No upload {id_} here.")
        if slot.uploader is not harness:
            raise Refused("forbidden", "That upload slot is somebody else's.")
        if not slot.sha256 and slot.expires_at <= time.time():
            raise Refused("invalid_event", "That upload slot has expired; ask for another.")
        return slot

    async def receive(
        self, slot: Attachment, offset: int | None, chunks: AsyncIterable[bytes]
    ) -> None:
        """Take the whole file, or the piece at `offset`. One that is cut short counts nothing."""
        if offset is not None and slot.declared_size is None:
            raise Refused("invalid_event", "That slot named no size, so it takes the bytes whole.")
        if slot.receiving or offset not in (None, slot.byte_size):
            raise Refused(
                "invalid_event",
                f"That upload has {slot.byte_size} bytes; send the piece that starts there.",
            )
        size = start = offset or 0
        slot.receiving = True
        try:
            with slot.path.open("ab") as file:
                file.truncate(start)
                async for chunk in chunks:
                    size += len(chunk)
                    self._must_fit(size)
                    file.write(chunk)
        finally:
            slot.receiving = False
        if size == start:
            raise Refused("invalid_event", "Send the file's bytes as the body.")
        if offset is not None and size > (slot.declared_size or 0):
            raise Refused("invalid_event", "That piece goes past the size that the slot named.")
        slot.byte_size = size
        slot.expires_at = time.time() + self._workspace.limits.upload_slot
        if offset is None or size == slot.declared_size:
            slot.seal()

    def _must_fit(self, size: int) -> None:
        most = self._workspace.limits.attachment_bytes
        if size > most:
            raise Refused("invalid_event", f"That file is over this server's {most} bytes.")

    def grant(self, id_: str, harness: Harness) -> Json:
        lasts = self._workspace.limits.signed_url
        expires = str(int(time.time() + lasts))
        query = f"tok={harness.token_id}&exp={expires}&sig={self._sign(id_, harness, expires)}"
        return {
            "url": f"{self._workspace.url}/v1/attachments/{id_}?{query}",
            "url_expires_at": timestamp(lasts),
        }

    def _sign(self, id_: str, harness: Harness, expires: str) -> str:
        return hmac.digest(self._secret, f"{id_} {harness.id} {expires}".encode(), "sha256").hex()

    def readable(self, harness: Harness, id_: str, query: Mapping[str, str]) -> Attachment:
        file = self.by_id.get(id_)
        if file is None or not file.sha256 or not file.path.exists():
            raise Refused("not_found", "No attachment with that id here.")
        if "sig" in query:
            if query["sig"] != self._sign(id_, harness, query.get("exp", "")):
                raise Refused("forbidden", "That link is not good here: bad signature.")
            if int(query["exp"]) <= time.time():
                raise Refused("forbidden", "That link is not good here: expired.")
        elif file.uploader is not harness and not any(harness in r.members for r in file.rooms):
            # Only the harness's own membership counts here, and not its agents'.
            raise Refused("forbidden", "That attachment was not sent in a space you are in.")
        return file


@dataclass(frozen=True)
class Version:
    number: int
    file: Attachment
    message: Message


class RoomFiles:
    """The files of one name are its versions. `room.files["notes.md"]` is the current one."""

    def __init__(self) -> None:
        self._current: dict[str, Version] = {}  # Oldest change first.
        self.versions: list[Version] = []
        self.newest: tuple[Version, ...] = ()  # Replaced, never changed: messages keep theirs.

    def __getitem__(self, name: str) -> Version:
        return self._current[name]

    def __contains__(self, name: str) -> bool:
        return name in self._current

    def must_be_current(self, file: Attachment, made_from: Attachment) -> None:
        now = self._current[file.filename]
        if now.file.sha256 not in (file.sha256, made_from.sha256):
            raise Refused(
                "stale_file",
                f"{file.filename} is now v{now.number}, by {now.message.by.name}."
                " Fetch it and redo.",
            )

    def add(self, file: Attachment, message: Message) -> bool:
        """Whether its bytes made a new version."""
        before = self._current.get(file.filename)
        if before and before.file.sha256 == file.sha256:
            return False
        self._current.pop(file.filename, None)
        self._current[file.filename] = Version(before.number + 1 if before else 1, file, message)
        self.versions.append(self._current[file.filename])
        self.newest = tuple(islice(reversed(self._current.values()), 20))
        return True
