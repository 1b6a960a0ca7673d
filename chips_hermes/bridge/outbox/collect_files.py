"""Copies the files that a reply names, if they may be sent, to where they wait for their post."""

import asyncio
import hashlib
import os
import stat
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from chips_hermes.base import redact
from chips_hermes.bridge.directory.workplaces import AgentContext
from chips_hermes.bridge.outbox.spool import Spool
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.chips.outgoing import Parcel
from chips_hermes.chips.text import file_name, in_brief
from chips_hermes.turn.media import Mention

CANNOT_EXCHANGE = "this Hermes cannot see the agent's folder, so files cannot be exchanged."
Found = tuple[Parcel | str | None, ...]
_CHUNK = 256 * 1024


class _Unsendable(Exception):
    pass


@dataclass(frozen=True)
class Bounds:
    folder: Path
    private: tuple[Path, ...]  # Nothing is sent from these, whatever `folder` is.
    limit: int


class FileCollector:
    """Knows from where a file may be sent, and how large it may be."""

    def __init__(self, config: RuntimeConfig, chips: ChipsLink, spool: Spool) -> None:
        self._config, self._chips, self._spool = config, chips, spool

    async def collect(self, agent: AgentContext, mentions: tuple[Mention, ...], name: str) -> Found:
        """Copy the mentioned files to the spool, under names that start with `name`."""
        if not agent.connection.sees_folders:
            return tuple(_refusal(m, CANNOT_EXCHANGE) if m.sure else None for m in mentions)
        config = self._config
        profiles = [*config.profiles, agent.connection.profile]
        homes = [home for each in profiles for home in (each.home, each.gateway_home) if home]
        private = (config.hermes_home, *homes, config.paths.state.parent, config.paths.log)
        bounds = Bounds(agent.folder, private, self._chips.file_limit)
        return await asyncio.to_thread(collect, mentions, bounds, self._spool.folder / name)


def collect(mentions: tuple[Mention, ...], bounds: Bounds, prefix: Path) -> Found:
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
            if named is None:
                raise _Unsendable("there is no such file.")
            if (real := Path(os.path.realpath(named))) not in copied:
                digest = _copy(real, bounds, copy)
                name = in_brief(named.name, 200) or "file"
                copied[real] = Parcel(name=name, copy_at=str(copy), source=str(real), sha256=digest)
            found.append(copied[real])
        except (_Unsendable, OSError) as error:
            copy.unlink(missing_ok=True)
            why = f"it cannot be read ({error.strerror})." if isinstance(error, OSError) else error
            found.append(_refusal(mention, str(why)))
    return tuple(found)


def _refusal(mention: Mention, why: str) -> str:
    return f"{file_name(mention.paths[0])} was not sent: {why}"


def _locate(mention: Mention, folder: Path) -> Path | None:
    # These forms of expanduser and lexists take any string without raising.
    paths = (folder / os.path.expanduser(each) for each in mention.paths if "\0" not in each)  # noqa: PTH111
    return next((path for path in paths if os.path.lexists(path)), None)


def _within(path: Path, folder: Path) -> bool:
    """Say whether a path is in a folder: by identity, since a disk may ignore case."""
    return folder.exists() and any(
        each.exists() and each.samefile(folder) for each in (path, *path.parents)
    )


def _copy(real: Path, bounds: Bounds, copy: Path) -> str:
    if not _within(real, bounds.folder):
        raise _Unsendable("it is outside the agent's folder.")
    if any(_within(real, each) for each in bounds.private):
        raise _Unsendable("nothing is sent from Hermes's home or the bridge's state.")
    # Without O_NONBLOCK, opening a pipe would wait for its writer.
    descriptor = os.open(real, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
    if not stat.S_ISREG(os.fstat(descriptor).st_mode):
        os.close(descriptor)
        raise _Unsendable("it is not a regular file.")
    with os.fdopen(descriptor, "rb") as source:
        _check_size(os.fstat(descriptor).st_size, bounds.limit)
        copy.parent.mkdir(mode=0o700, exist_ok=True)
        with copy.open("wb") as target:
            return _pour(source, target, bounds.limit)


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
