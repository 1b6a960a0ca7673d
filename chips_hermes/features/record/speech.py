"""Takes people's own words back out of what the model was told. It undoes `turn.prompt`."""

import re
from dataclasses import dataclass, field

from chips_hermes.config import ROLES

_ROLE = "|".join([*ROLES, "agent"])
_SPEAKER = re.compile(rf"(?:\A|(?<=\n\n))(?!>)([^\n]+?)(?: \((?:{_ROLE})\))? says:\n")
_OVERHEARD = re.compile(r"(?:\A|(?<=\n\n))Overheard in the room from (.+), and not addressed to")
# `prompt.spoken` quotes a line that could pass for one of the bridge's.
_DISARMED = re.compile(r"^> (?=.*\) says:|.*says:[^\S\n]*$|[^\S\n]*\[Chips,)", re.MULTILINE)
_FILE = re.compile(r'^Attached "(.*)" (?:is saved at|is shown with|was not fetched)', re.MULTILINE)
# The paragraphs that may stand between one person's words and the next's.
_BETWEEN = re.compile(
    r'\n\n(?=(?:Attached|The room\'s file) ".*" (?:is saved at|is shown with|was not fetched)'
    r"|Meanwhile, in the room:\n|The message is a reply to this one|The room's files, each fetched)"
)
_NO_WORDS = "(no words)"


@dataclass(frozen=True)
class Speech:
    speaker: str
    text: str
    files: list[str] = field(default_factory=list)


def speeches_in(told: str) -> list[Speech]:
    """List what people said. It is empty for words of the bridge's alone, as a heartbeat has."""
    before, *rest = _SPEAKER.split(told)
    found = []
    for speaker, following in zip(rest[::2], rest[1::2], strict=True):
        text = _DISARMED.sub("", _BETWEEN.split(following, maxsplit=1)[0]).strip()
        found.append(Speech(speaker, "" if text == _NO_WORDS else text, _FILE.findall(before)))
        before = following
    if not found and (overheard := _OVERHEARD.match(told)):
        quoted = told.partition("\n")[2]
        return [Speech(overheard[1], re.sub(r"^> ?", "", quoted, flags=re.MULTILINE))]
    return found
