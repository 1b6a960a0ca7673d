"""Brings a message's attachments, and the room's files that it names, into the agent's folder."""

import asyncio
import hashlib
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from chips_hermes.base import names
from chips_hermes.bridge.directory.history import History, Version
from chips_hermes.bridge.directory.records import Conversation
from chips_hermes.bridge.outbox.collect_files import CANNOT_EXCHANGE
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.turns.effects import fetch_pictures
from chips_hermes.bridge.turns.effects.context import TurnContext
from chips_hermes.chips import api, files
from chips_hermes.chips.events import Attachment, Message
from chips_hermes.chips.text import file_name
from chips_hermes.turn.inputs import Noticed
from chips_hermes.turn.prompt import File

INCOMING = "incoming"
_IGNORE_ALL = "# Files that people sent in Chips.\n*\n"
_MOST_PICTURES, _MOST_PICTURE_BYTES = 10, 7_000_000  # In one turn.
_TRIES = 6
_AT_ONCE = 8  # Each holds a file open.


class FileFetcher:
    """Downloads files from Chips, a few at a time, unless the agent already has them."""

    def __init__(self, chips: ChipsLink, history: History) -> None:
        self._chips, self._history = chips, history
        self._downloading = asyncio.Semaphore(_AT_ONCE)

    async def fetch(self, context: TurnContext, messages: Sequence[Message]) -> list[File]:
        """Fetch the messages' files, and tell the room of each that could not be had."""
        found: list[File] = []
        for message in messages:
            attached = message.attachments
            named = _named(context.conversation, message)
            for attachment in {each.attachment_id: each for each in (*attached, *named)}.values():
                file = await self._file(context, attachment, attachment in attached)
                file = replace(file, message=message.message_id)
                if fetch_pictures.is_picture(attachment):
                    file = await self._with_picture(context, attachment, file, found)
                found.append(file)
        self._keep_out_of_git(context)
        # A voice note's words arrive without its sound, and a picture without its file.
        if failed := [f for f in found if f.trouble and not (f.transcript or f.picture)]:
            lines = (f"I could not open {file_name(file.name)}: {file.trouble}" for file in failed)
            context.feed(Noticed("files", "\n\n".join(dict.fromkeys(lines))))
        return found

    def _keep_out_of_git(self, context: TurnContext) -> None:
        """Have git ignore what was sent, even before the folder became a repository.

        A project's own `incoming/`, in which nothing was saved, is left alone, as is its own file.
        """
        incoming = context.agent.folder / INCOMING
        with suppress(OSError):
            if not incoming.is_dir() or os.path.lexists(incoming / ".gitignore"):
                return
            in_git = any(os.path.lexists(each / ".git") for each in incoming.resolve().parents)
            saved = self._history.versions(context.conversation_id) if in_git else ()
            if any(Path(version.path).parent == incoming for version in saved):
                (incoming / ".gitignore").write_text(_IGNORE_ALL)

    async def _with_picture(
        self, context: TurnContext, attachment: Attachment, file: File, before: Sequence[File]
    ) -> File:
        """Add a picture's bytes, unless the turn has enough or Hermes is set to take none."""
        shown = [each.picture for each in before if each.picture]
        as_text = context.agent.connection.setting("agent", "image_input_mode") == "text"
        lost = file.trouble not in ("", CANNOT_EXCHANGE)
        if not (lost or (as_text and file.path) or len(shown) >= _MOST_PICTURES):
            space = context.conversation.space
            async with self._downloading:
                picture = await fetch_pictures.fetch(self._chips, space, attachment, file.path)
            if picture and len(picture) + sum(map(len, shown)) <= _MOST_PICTURE_BYTES:
                return replace(file, is_picture=True, picture=picture)
        return replace(file, is_picture=True)

    async def _file(self, context: TurnContext, attachment: Attachment, attached: bool) -> File:
        path, trouble = None, ""
        try:
            if not context.agent.connection.sees_folders:
                trouble = CANNOT_EXCHANGE
            elif (attachment.byte_size or 0) > self._chips.file_limit:
                trouble = "it is larger than Chips allows."
            elif (path := self._own_copy(context, attachment)) is None:
                async with self._downloading:
                    path = await self._download(context, attachment)
        except (api.Away, api.Refused) as error:
            trouble = f"{error} Send it again."
        except OSError as error:
            trouble = f"it cannot be saved in the agent's folder ({error.strerror})."
        return File(attachment.filename, path, trouble, attachment.transcript, attached)

    def _own_copy(self, context: TurnContext, attachment: Attachment) -> str | None:
        """Find the agent's copy of this very version, with whatever it has changed since."""
        for version in self._history.versions(context.conversation_id):
            if version.attachment == attachment.attachment_id and Path(version.path).is_file():
                return version.path
        return None

    async def _download(self, context: TurnContext, attachment: Attachment) -> str:
        chips, space = self._chips, context.conversation.space
        incoming = context.agent.folder / INCOMING
        incoming.mkdir(exist_ok=True)
        draft = incoming / f".{context.id}.part"
        draft.unlink(missing_ok=True)
        try:
            with draft.open("xb") as file:

                async def attempt() -> str:
                    await chips.live.wait()
                    return await files.download(
                        chips.api, space, attachment, file, chips.file_limit
                    )

                digest = await api.persist(attempt, _TRIES)
            name = names.safe(_last(attachment.filename))
            path = await asyncio.to_thread(_place, draft, name, digest)
        finally:
            draft.unlink(missing_ok=True)
        version = Version(str(path), attachment.filename, attachment.attachment_id, digest)
        self._history.add_version(context.conversation_id, version)
        return version.path


def _named(conversation: Conversation, message: Message) -> list[Attachment]:
    """List the room's earlier files that a message names or replies to."""
    earlier = conversation.catch_up.files if conversation.catch_up else ()
    words = " ".join([message.text, *(each.transcript or "" for each in message.attachments)])
    attached = {attachment.filename for attachment in message.attachments}
    named = [
        Attachment(filename=file.name, **file.model_dump(exclude={"name"}))
        for file in message.context.files or earlier
        if file.name not in attached
        and (file.name in conversation.wanted or names.is_among(file.name, words))
    ]
    return named + list(message.replying_to.attachments if message.replying_to else ())


def _last(filename: str) -> str:
    return re.split(r"[/\\]", filename.rstrip("/\\"))[-1]


def _place(draft: Path, name: str, digest: str) -> Path:
    """Move a file under the first name that is free, or that holds these same bytes."""
    paths = (draft.with_name(each) for each in names.numbered(*names.split(name)))
    while True:
        path = next(paths)
        try:
            path.touch(exist_ok=False)
        except FileExistsError:
            if _holds(path, draft.stat().st_size, digest):
                return path
        else:
            return draft.replace(path)


def _holds(path: Path, size: int, digest: str) -> bool:
    if path.is_symlink() or not path.is_file() or path.stat().st_size != size:
        return False
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest() == digest
