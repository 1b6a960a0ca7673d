"""Makes a model's words ready for a room, and copies aside the files that may go with them."""

import asyncio
import hashlib
import os
import stat
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from chips_hermes.base import redact
from chips_hermes.bridge.directory.history import History
from chips_hermes.bridge.directory.workplaces import AgentContext
from chips_hermes.bridge.outbox import made_files
from chips_hermes.bridge.outbox.made_files import MadeFiles, Maker
from chips_hermes.bridge.outbox.spool import Spool
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.chips.outgoing import Parcel
from chips_hermes.chips.text import in_brief
from chips_hermes.turn import media, replies
from chips_hermes.turn.media import Mention
from chips_hermes.turn.replies import Found, Reply

CANNOT_EXCHANGE = "this Hermes cannot see the agent's folder, so files cannot be exchanged."
_TOO_MANY = f"a reply takes {media.MOST} files, so this and any after it are left out."
_CHUNK = 256 * 1024


class _Unsendable(Exception):
    pass


@dataclass(frozen=True)
class Bounds:
    """What may be sent."""

    folder: Path
    private: tuple[Path, ...]  # Nothing is sent from these, whatever `folder` is, but for `made`.
    limit: int
    made: MadeFiles | None = None
    in_the_room: Collection[str] = ()  # The digests of the files that it has already.


class FileCollector:
    """The one way from a model's words to a `Reply`. It knows from where a file may be sent."""

    def __init__(
        self, config: RuntimeConfig, chips: ChipsLink, spool: Spool, history: History
    ) -> None:
        self._config, self._chips, self._spool, self._history = config, chips, spool, history

    async def prepare(
        self, conversation: str, agent: AgentContext, said: str, name: str, maker: Maker | None
    ) -> Reply:
        """Make a reply of some words. Its files wait in the spool, under names from `name`."""
        if replies.is_plain(said):
            return replies.compose(said)
        mentions = await asyncio.to_thread(media.find, said)
        found: Found
        if agent.connection.sees_folders:
            bounds = self._bounds(conversation, agent)
            if maker:
                made = await made_files.read(agent.connection, maker, mentions)
                bounds = replace(bounds, made=made)
            found = await asyncio.to_thread(collect, mentions, bounds, self._spool.folder / name)
        else:
            found = [_refusal(each, CANNOT_EXCHANGE) if each.sure else None for each in mentions]
        return await asyncio.to_thread(replies.compose, said, mentions, found)

    def _bounds(self, conversation: str, agent: AgentContext) -> Bounds:
        config = self._config
        profiles = [*config.profiles, agent.connection.profile]
        homes = [home for each in profiles for home in (each.home, each.gateway_home) if home]
        private = (config.hermes_home, *homes, config.paths.state.parent, config.paths.log)
        known = {version.sha256 for version in self._history.versions(conversation)}
        return Bounds(agent.folder, private, self._chips.file_limit, in_the_room=known)


def collect(mentions: tuple[Mention, ...], bounds: Bounds, prefix: Path) -> Found:
    """Copy each mentioned file that may be sent, once, and say why each other may not."""
    found: list[Parcel | str | None] = []
    copied: dict[Path, Parcel] = {}
    settled: set[int] = set()
    for number, mention in enumerate(mentions):
        named = None if mention.place in settled else _locate(mention, bounds.folder)
        is_a_file = named and os.path.isfile(named)  # noqa: PTH113
        if mention.place in settled or not (mention.sure or is_a_file):
            found.append(None)
            continue
        settled.add(mention.place)
        copy = prefix.with_name(f"{prefix.name}-{number}")
        try:
            if mention.too_many or named is None:
                raise _Unsendable(_TOO_MANY if mention.too_many else "there is no such file.")
            if (real := Path(os.path.realpath(named))) not in copied:
                parcel = _parcel(named, real, bounds, copy)
                if mention.in_passing and parcel.sha256 in bounds.in_the_room:
                    raise _Unsendable("the room has it.")
                copied[real] = parcel
            found.append(copied[real])
        except (_Unsendable, OSError) as error:
            with suppress(OSError):
                copy.unlink()
            why = f"it cannot be read ({error.strerror})." if isinstance(error, OSError) else error
            found.append(None if mention.in_passing else _refusal(mention, str(why)))
    return tuple(found)


def _refusal(mention: Mention, why: str) -> str:
    return replies.refusal(mention.paths[0], why)


def _parcel(named: Path, real: Path, bounds: Bounds, copy: Path) -> Parcel:
    is_made = bounds.made is not None and bounds.made.holds(named, real)
    if not is_made:
        _check_place(real, bounds)
    digest = _copy(real, bounds.limit, copy)
    source = made_files.keep(copy, bounds.folder, real.name) if is_made else real
    storable = os.fsencode(source).decode(errors="replace")
    name = in_brief(os.fsencode(named.name).decode(errors="replace"), 200) or "file"
    return Parcel(name=name, copy_at=str(copy), source=storable, sha256=digest)


def _locate(mention: Mention, folder: Path) -> Path | None:
    # These forms of expanduser and lexists take any string without raising.
    paths = (folder / os.path.expanduser(each) for each in mention.paths if "\0" not in each)  # noqa: PTH111
    return next((path for path in paths if os.path.lexists(path)), None)


def _within(path: Path, folder: Path) -> bool:
    """Say whether a path is in a folder: by identity, since a disk may ignore case."""
    return folder.exists() and any(
        each.exists() and each.samefile(folder) for each in (path, *path.parents)
    )


def _check_place(real: Path, bounds: Bounds) -> None:
    if not _within(real, bounds.folder):
        raise _Unsendable("it is outside the agent's folder.")
    if any(_within(real, each) for each in bounds.private):
        raise _Unsendable("nothing is sent from Hermes's home or the bridge's state.")


def _copy(real: Path, limit: int, copy: Path) -> str:
    # Without O_NONBLOCK, opening a pipe would wait for its writer.
    descriptor = os.open(real, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise _Unsendable("it is not a regular file.")
    with os.fdopen(descriptor, "rb") as source:
        _check_size(os.fstat(descriptor).st_size, limit)
        copy.parent.mkdir(mode=0o700, exist_ok=True)
        with copy.open("wb") as target:
            return _pour(source, target, limit)


def _pour(source: BinaryIO, target: BinaryIO, limit: int) -> str:
    keys = [key.encode() for key in redact.known()]
    overlap = max(map(len, keys), default=1)
    digest, tail = hashlib.sha256(), b""
    while chunk := source.read(_CHUNK):
        seen = tail + chunk
        if any(key in seen for key in keys):
            raise _Unsendable("it holds a secret key.")
        tail = seen[-overlap:]
        digest.update(chunk)
        target.write(chunk)
        _check_size(target.tell(), limit)
    _check_size(target.tell(), limit)
    return digest.hexdigest()


def _check_size(size: int, limit: int) -> None:
    if size == 0:
        raise _Unsendable("it is empty.")
    if size > limit:
        raise _Unsendable(f"it is larger than the {limit / 2**20:.3g} MB that Chips takes.")
