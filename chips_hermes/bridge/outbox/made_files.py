"""The one exception for Hermes's home: a picture or a sound that a run's own tool has just made."""

import filecmp
import json
import logging
import os
import re
import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from chips_hermes.base import names
from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.errors import HermesError
from chips_hermes.hermes import history, sessions
from chips_hermes.turn.media import Mention

log = logging.getLogger(__name__)

_CACHES = (
    *("cache/images", "cache/audio", "cache/videos", "cache/documents", "cache/screenshots"),
    *("cache/generated", "downloads/connectors"),
    *("image_cache", "audio_cache", "video_cache", "document_cache", "browser_screenshots"),
)


@dataclass(frozen=True)
class Maker:
    """The run that a reply comes from."""

    session: str
    began: float
    mark: str | None = None  # Of its input, if the session holds other runs too.


@dataclass(frozen=True)
class MadeFiles:
    """Knows which files in a profile's media caches are one run's."""

    home: Path  # With no link in it.
    began: float
    results: Sequence[str]  # Of its tools.

    def holds(self, named: Path, real: Path) -> bool:
        if not any(real.is_relative_to(self.home / cache) for cache in _CACHES):
            return False
        paths = {str(named), str(real)}
        spellings = "|".join(map(re.escape, paths | {json.dumps(path)[1:-1] for path in paths}))
        whole = re.compile(rf"(?:{spellings})(?![\w/-]|\.\w)")
        return real.stat().st_mtime >= self.began and any(map(whole.search, self.results))


async def read(
    connection: ProfileConnection, maker: Maker, mentions: Sequence[Mention]
) -> MadeFiles | None:
    """Read what a run's tools returned, if its reply seems to name a file in a cache."""
    home = connection.profile.home
    paths = (path for mention in mentions for path in mention.paths)
    if home is None or not any(f"{cache}/" in path for path in paths for cache in _CACHES):
        return None
    try:
        messages = await sessions.peek(connection.client, maker.session)
    except HermesError as error:
        log.warning("The files that a run made cannot be told, so none is sent: %s", error)
        return None
    own = messages if maker.mark is None else history.after(messages, maker.mark) or []
    return MadeFiles(Path(os.path.realpath(home)), maker.began, history.tool_results(own))


def keep(copy: Path, folder: Path, name: str) -> Path:
    """Copy a file into the agent's folder, where it outlasts the cache. Nothing is overwritten."""
    folder.mkdir(parents=True, exist_ok=True)
    paths = (folder / each for each in names.numbered(*names.split(names.safe(name))))
    while True:
        path = next(paths)
        try:
            with path.open("xb") as target, copy.open("rb") as source:
                shutil.copyfileobj(source, target)
        except FileExistsError:
            if path.is_symlink() or not filecmp.cmp(copy, path, shallow=False):
                continue
        return path
