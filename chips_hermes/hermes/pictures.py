"""How a picture goes into a run's input. Hermes describes it to a model that cannot see."""

import base64
from collections.abc import Mapping, Sequence
from typing import Any

from chips_hermes.base.wire import encode

LARGEST = 3_750_000  # In bytes. As base64 that is 5 MB, the least that a large provider takes.
_LARGEST_BODY = 9_900_000  # Hermes takes 10 MB.
_AROUND_A_PICTURE = 100
_STARTS = {b"\x89PNG\r\n\x1a\n": "png", b"\xff\xd8\xff": "jpeg", b"GIF8": "gif"}

Input = str | list[dict[str, Any]]


def kind_of(content: bytes) -> str | None:
    """Name a picture's format by its first bytes, if it is one that models take."""
    if content[:4] == b"RIFF" and content[8:12] == b"WEBP":
        return "webp"
    return next((kind for start, kind in _STARTS.items() if content.startswith(start)), None)


def room_in(body: Mapping[str, Any]) -> int:
    """Say how many bytes of pictures a request can still take."""
    return (_LARGEST_BODY - len(encode(body))) * 3 // 4


def size_of(picture: bytes) -> int:
    return len(picture) + _AROUND_A_PICTURE


def as_input(words: str, pictures: Sequence[bytes]) -> Input:
    if not pictures:
        return words
    urls = (
        f"data:image/{kind_of(picture)};base64,{base64.b64encode(picture).decode()}"
        for picture in pictures
    )
    parts = [{"type": "image_url", "image_url": {"url": url}} for url in urls]
    return [{"role": "user", "content": [{"type": "text", "text": words}, *parts]}]


def continued(given: Input, more: Sequence[str]) -> Input:
    """Add paragraphs to the words of an input that `as_input` made."""
    if isinstance(given, str):
        return "\n\n".join([given, *more])
    first, *pictures = given[0]["content"]
    words = "\n\n".join([first["text"], *more])
    return [given[0] | {"content": [first | {"text": words}, *pictures]}]
