"""Edits one variable in the text of a `.env`, and leaves every other character where it was."""

import io
import re

from dotenv.parser import Binding, parse_stream

from chips_hermes.hermes.setup.files import BOM, Unfit, newline_of

_ASSIGNMENT = re.compile(
    r"""[^=]*=(?:[ \t]*(?=[^\s#]))?
    (?P<value>'(?:\\'|[^'])*'|"(?:\\"|[^"])*"|[^\r\n]*?)
    (?:[ \t]+\#[^\r\n]*)?\s*""",
    re.VERBOSE,
)


def read(text: str, name: str) -> str | None:
    found = _last(text, name)
    return found[1].value if found else None


def spelling(text: str, name: str) -> str | None:
    """The value as it is written, quotes and all."""
    span = _value_span(text, name)
    return text[span[0] : span[1]] if span else None


def assign(text: str, name: str, source: str) -> str:
    """Sets the value to `source`, in its place or else on a new last line."""
    if span := _value_span(text, name):
        return text[: span[0]] + source + text[span[1] :]
    newline = newline_of(text)
    lead = newline if text and not text.endswith(("\n", "\r")) else ""
    edited = f"{text}{lead}{name}={source}{newline}"
    if spelling(edited, name) != source:
        raise Unfit("has a quote that is never closed")
    return edited


def remove(text: str, name: str) -> str:
    if not (found := _last(text, name)):
        return text
    start, statement = found[0], found[1].original.string
    blank_lines = len(statement) - len(statement.lstrip())
    return text[: start + blank_lines] + text[start + len(statement) :]


def _value_span(text: str, name: str) -> tuple[int, int] | None:
    found = _last(text, name)
    match = found and _ASSIGNMENT.fullmatch(found[1].original.string)
    if not (found and match):
        return None
    return found[0] + match.start("value"), found[0] + match.end("value")


def _last(text: str, name: str) -> tuple[int, Binding] | None:
    """The statement that counts, and where it starts."""
    if text.startswith(BOM):
        text = f"#{text[1:]}"  # To Hermes, the mark is part of the first name, and so hides it.
    found, start = None, 0
    for binding in parse_stream(io.StringIO(text, newline="")):
        if binding.key == name:
            found = start, binding
        start += len(binding.original.string)
    return found
