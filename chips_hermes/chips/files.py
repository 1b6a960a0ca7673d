"""Moves files to and from Chips, a little at a time."""

import hashlib
from collections.abc import AsyncIterator
from pathlib import Path
from typing import BinaryIO
from urllib.parse import parse_qsl, urlencode

import httpx

from chips_hermes.base.net import segment
from chips_hermes.chips.api import Api, Away, Refused, persist
from chips_hermes.chips.events import Attachment, Context
from chips_hermes.chips.text import clean

DEFAULT_LIMIT = 100 * 1024 * 1024
_PIECE = 4 * 1024 * 1024
_CHUNK = 256 * 1024
_TRIES = 6
# Chips reads a video or a voice note before it answers the last piece.
_PATIENT = httpx.Timeout(180, connect=10)


async def download(
    api: Api, space: str, attachment: Attachment, into: BinaryIO, limit: int, variant: str = ""
) -> str:
    """Write the attachment's bytes and return their hash. Raises Away or Refused.

    With the `variant` "view", they may be of a copy of a picture that Chips made for showing it.
    """
    try:
        return await _fetch(api, attachment, attachment.url, into, limit, variant)
    except Refused as refusal:
        if refusal.status != 403:
            raise
    # The signature has expired. The unsigned route does not count a harness's agents as members.
    route = f"/v1/spaces/{segment(space)}/files?name={segment(attachment.filename)}"
    for version in Context.model_validate(await api.call("GET", route)).files:
        # The same bytes sent again make no new version.
        same = version.sha256 is not None and version.sha256 == attachment.sha256
        if same or version.attachment_id == attachment.attachment_id:
            fresh = attachment.model_copy(update={"attachment_id": version.attachment_id})
            return await _fetch(api, fresh, version.url, into, limit, variant)
    raise Refused("not_found", "It is no longer among the room's files.")


async def _fetch(
    api: Api, attachment: Attachment, url: str, into: BinaryIO, limit: int, variant: str
) -> str:
    # Only the signature is taken from the URL, so the key never goes to another origin.
    query = parse_qsl(url.partition("?")[2])
    if variant:
        query.append(("variant", variant))
        attachment = attachment.model_copy(update={"byte_size": None, "sha256": None})
    path = f"/v1/attachments/{segment(attachment.attachment_id)}?{urlencode(query)}"
    most = limit if attachment.byte_size is None else min(attachment.byte_size, limit)
    digest = hashlib.sha256()
    into.seek(0)
    into.truncate()
    with api.reaching():
        async with api.transfers, api.http.stream("GET", path) as response:
            if not response.is_success:
                await response.aread()
                api.read(response)
            async for chunk in response.aiter_bytes():
                if into.tell() + len(chunk) > most:
                    raise Refused("too_large", "It is larger than Chips said it was.")
                digest.update(chunk)
                into.write(chunk)
    if attachment.sha256 not in (None, digest.hexdigest()):
        raise Refused("damaged", "What arrived does not match its checksum.")
    return digest.hexdigest()


async def upload(api: Api, path: Path, name: str) -> str:
    """Send a file and return its attachment id. Raises Away or Refused."""
    size = path.stat().st_size
    slot = await api.call("POST", "/v1/uploads", {"filename": clean(name), "byte_size": size})
    attachment = slot.get("attachment_id")
    if not isinstance(attachment, str):
        raise Away("Chips opened an upload without an id.")
    route = f"/v1/uploads/{segment(attachment)}"
    in_pieces = slot.get("pieces") is True and size > _PIECE
    sent, unsure = 0, False

    async def next_piece() -> None:
        nonlocal sent, unsure
        if unsure:
            so_far = await api.call("GET", route)
            received = so_far.get("received_bytes") if in_pieces else 0
            sent = size if so_far.get("attachment") else received if type(received) is int else 0
            if sent >= size:
                return
        length = min(_PIECE, size - sent) if in_pieces else size
        unsure = True
        async with api.transfers:
            with api.reaching():
                response = await api.http.put(
                    route,
                    params={"offset": sent} if in_pieces else None,
                    content=_chunks(path, sent, length),
                    headers={
                        "Content-Length": str(length),
                        "Content-Type": "application/octet-stream",
                    },
                    timeout=_PATIENT,
                )
        api.read(response)
        sent, unsure = sent + length, False

    try:
        while sent < size:
            await persist(next_piece, _TRIES)
    except Refused as refusal:
        if unsure and refusal.status == 404:
            raise Away("An upload's slot expired while Chips was away.") from None
        raise
    return attachment


async def _chunks(path: Path, start: int, length: int) -> AsyncIterator[bytes]:
    with path.open("rb") as file:
        file.seek(start)
        while length > 0 and (chunk := file.read(min(_CHUNK, length))):
            length -= len(chunk)
            yield chunk
