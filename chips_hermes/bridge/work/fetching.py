"""Brings a message's attachments, and the room's files that it names, into the agent's folder."""

import asyncio
import hashlib
import re
from pathlib import Path

from chips_hermes.base import names
from chips_hermes.bridge.work.work import Work
from chips_hermes.chips import api, files
from chips_hermes.chips.events import Attachment, Context, Message
from chips_hermes.chips.text import file_name
from chips_hermes.store.past import Version
from chips_hermes.turn.happenings import Noticed
from chips_hermes.turn.prompt import File

CANNOT_EXCHANGE = "this Hermes cannot see the agent's folder, so files cannot be exchanged."
_TRIES = 6


async def fetch(work: Work, message: Message | None) -> list[File]:
    attached = message.attachments if message else ()
    wanted = {each.attachment_id: each for each in (*attached, *_named(work, message))}
    found = [await _file(work, each, each in attached) for each in wanted.values()]
    # A voice note's words arrive without its sound.
    if failed := [each for each in found if each.trouble and not each.transcript]:
        lines = (f"I could not open {file_name(each.name)}: {each.trouble}" for each in failed)
        work.feed(Noticed("files", "\n\n".join(lines)))
    return found


def _named(work: Work, message: Message | None) -> list[Attachment]:
    if message is None:
        return []
    room = work.room
    earlier = Context.model_validate(room.catch_up).files if room.catch_up else ()
    words = " ".join([message.text, *(each.transcript or "" for each in message.attachments)])
    attached = {each.filename for each in message.attachments}
    named = [
        Attachment(filename=each.name, **each.model_dump(exclude={"name"}))
        for each in message.context.files or earlier
        if each.name not in attached
        and (each.name in room.wanted or names.is_among(each.name, words))
    ]
    return named + list(message.replying_to.attachments if message.replying_to else ())


async def _file(work: Work, attachment: Attachment, attached: bool) -> File:
    path, trouble = None, ""
    try:
        if not work.seat.line.sees_folders:
            trouble = CANNOT_EXCHANGE
        elif (attachment.byte_size or 0) > work.hub.file_limit:
            trouble = "it is larger than Chips allows."
        else:
            path = _had(work, attachment) or await _download(work, attachment)
    except (api.Away, api.Refused) as error:
        trouble = f"{error} Send it again."
    except OSError as error:
        trouble = f"it cannot be saved in the agent's folder ({error.strerror})."
    return File(attachment.filename, path, trouble, attachment.transcript, attached)


def _had(work: Work, attachment: Attachment) -> str | None:
    """The agent's own copy of this very version, with whatever it has changed since."""
    for version in work.store.past.versions(work.room_id):
        if version.attachment == attachment.attachment_id and Path(version.path).is_file():
            return version.path
    return None


async def _download(work: Work, attachment: Attachment) -> str:
    hub, incoming = work.hub, work.seat.folder / "incoming"
    incoming.mkdir(exist_ok=True)
    draft = incoming / f".{work.id}.part"
    draft.unlink(missing_ok=True)
    try:
        with draft.open("xb") as file:

            async def attempt() -> str:
                await hub.socket.live.wait()
                return await files.download(
                    hub.api, work.room.space, attachment, file, hub.file_limit
                )

            digest = await api.persist(attempt, _TRIES)
        path = await asyncio.to_thread(
            _place, draft, names.safe(_last(attachment.filename)), digest
        )
    finally:
        draft.unlink(missing_ok=True)
    version = Version(str(path), attachment.filename, attachment.attachment_id, digest)
    work.store.past.add_version(work.room_id, version)
    return version.path


def _last(filename: str) -> str:
    return re.split(r"[/\\]", filename.rstrip("/\\"))[-1]


def _place(draft: Path, name: str, digest: str) -> Path:
    """Under the first name that is free, or that holds these same bytes."""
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
