"""Reads `!name words` or `/name words` out of a message. Whether it is a command is not said."""

import re
from typing import NamedTuple

from chips_hermes.chips.events import Message

_WORD = re.compile(r"[!/]([^\W_][\w-]{0,99})(?!\S)")
_ANY_MENTION = re.compile(r"(?<!\S)@\S+")


class Invocation(NamedTuple):
    name: str  # In lower case, with hyphens for underscores, as Hermes names a skill's command.
    words: str


def read(message: Message) -> Invocation | None:
    """Give what a person's message starts with, after any mentions. An agent invokes nothing."""
    text = message.text
    if message.sender.kind != "person" or not ("!" in text or "/" in text):
        return None
    names = sorted((each.name for each in message.room.members if each.name), key=len, reverse=True)
    # A name may hold spaces, so the members' come first.
    mention = "@(?:" + "|".join([*(rf"{re.escape(name)}(?!\w)" for name in names), r"\S+"]) + ")"
    leading = re.match(rf"\s*(?>{mention}[\s,:]*)*+", text, re.IGNORECASE)
    if not (found := _WORD.match(text, leading.end() if leading else 0)):
        return None
    words = text[found.end() :].strip()
    return Invocation(found[1].lower().replace("_", "-"), _less_last_mentions(words, names))


def _less_last_mentions(words: str, names: list[str]) -> str:
    """Take off the mentions that only say whom the command is for."""
    for name in names:
        words = words.removesuffix(f"@{name}").rstrip()
    others = words
    for name in names:
        others = others.replace(f"@{name}", "")
    return words if _ANY_MENTION.sub("", others).strip() else ""
