"""Gets the bytes of a message's pictures, in a form and a size that a model takes."""

import asyncio
import io
import logging
import mimetypes
from contextlib import suppress
from functools import partial
from pathlib import Path

from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.chips import api, files
from chips_hermes.chips.events import Attachment
from chips_hermes.hermes import pictures

log = logging.getLogger(__name__)

_TRIES = 3


def is_picture(attachment: Attachment) -> bool:
    kind = attachment.mime_type or mimetypes.guess_type(attachment.filename)[0] or ""
    return kind.startswith("image/") and "svg" not in kind  # A model reads that as text.


async def fetch(
    chips: ChipsLink, space: str, attachment: Attachment, path: str | None
) -> bytes | None:
    """Take the agent's copy, or else the one that Chips makes for a viewer, as of a large photo."""
    if path and (content := await asyncio.to_thread(_read, Path(path))):
        return content
    buffer = io.BytesIO()
    download = partial(
        files.download, chips.api, space, attachment, buffer, pictures.LARGEST, variant="view"
    )
    try:
        await api.persist(download, _TRIES)
    except (api.Away, api.Refused) as error:
        log.info("A picture was not fetched for the model: %s", error)
        return None
    return _if_usable(buffer.getvalue())


def _read(path: Path) -> bytes | None:
    with suppress(OSError), path.open("rb") as file:
        return _if_usable(file.read(pictures.LARGEST + 1))
    return None


def _if_usable(content: bytes) -> bytes | None:
    return content if len(content) <= pictures.LARGEST and pictures.kind_of(content) else None
