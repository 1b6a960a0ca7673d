"""Sends text to one of Hermes's channels, with `hermes send`. That has no idempotency key."""

import asyncio
import json
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from chips_hermes.errors import HermesError
from chips_hermes.hermes.command import Command, last_words

_WITHIN = 120
_DIRECTIVE = re.compile(r"(?<=media)(?=:)|(?<=\[)(?=\[(?:audio_as_voice|as_document)\]\])", re.I)
_JOINER = "\N{WORD JOINER}"


class Receipt(NamedTuple):
    ok: bool | None  # None if it may have arrived.
    detail: str


def as_plain_text(words: str) -> str:
    """Put an unseen character into each directive. `MEDIA:<path>` would attach a local file."""
    return _DIRECTIVE.sub(_JOINER, words)


async def send(home: Path, target: str, words: str) -> Receipt:
    arguments = ("send", f"--to={target}", "--json", "--file", "-")
    try:
        async with asyncio.timeout(_WITHIN):
            outcome = await Command(home).run(*arguments, stdin=as_plain_text(words))
    except HermesError as error:
        return Receipt(False, str(error))
    except TimeoutError:
        return Receipt(None, f"`hermes send` had not ended after {_WITHIN} s. It may have arrived.")
    answer = _answer_in(outcome.output)
    if outcome.code == 0 and answer.get("success"):
        return Receipt(True, "sent")
    # One that a signal ended may have sent it first.
    ok = None if outcome.code < 0 else False
    return Receipt(ok, last_words(str(answer.get("error") or outcome.output)))


def _answer_in(output: str) -> dict[str, object]:
    """Find the JSON object among the warnings that Hermes may print around it."""
    for start in re.finditer(r"^\{", output, re.MULTILINE):
        with suppress(ValueError):
            return dict(json.JSONDecoder().raw_decode(output, start.start())[0])
    return {}
