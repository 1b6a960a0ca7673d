"""The bridge's own commands that only a person may allow. The bridge reads them so too.

Each would let a model answer a card, turn on a schedule, loosen a guard, join another Chips, or
stop or change the bridge or Hermes. A text is judged by its words alone, in any order, so that a
shell's line, a script and a variable read alike.
"""

import re
from itertools import pairwise

COMMANDS = (
    ("workflow", "approve"),
    ("workflow", "schedule"),
    ("ps", "restart"),
    ("agents",),
    ("setup",),
    ("panel",),
    ("try", "--panel"),
    ("keep",),
    ("leave",),
    *((what, verb) for what in ("bridge", "gateway") for verb in ("start", "stop", "restart")),
    ("hermes", "install"),
    ("hermes", "update"),
    ("hermes", "dashboard"),
)
_NAME = re.compile(r"(?:.*/)?(?:chips[-_]hermes(?:\.cli|\.exe|@.*)?|chips-hermes/run)")
_PANEL_IN_SHORT = ("--pa", "--pan", "--pane")  # An option may be cut short.
_QUOTING = re.compile(r"""\\\n|["'\\]""")
_ESCAPED_SPACE = re.compile(r"\\[nrt]")
_WORD = re.compile(r"[^\s;|&<>()\[\]{},=:$`]+|[$`]")


def is_run_by(text: str) -> bool:
    """Say whether a command, a script or typed text may run one. It errs towards yes."""
    readings = {text, _ESCAPED_SPACE.sub(" ", text)}
    return any(_has_one(_WORD.findall(_QUOTING.sub("", each).lower())) for each in readings)


def _has_one(words: list[str]) -> bool:
    # The agents' folders are under one of the same name.
    places = [
        at
        for at, (before, word) in enumerate(pairwise(["", *words]))
        if "hermes" in word and before != "cd" and _NAME.fullmatch(word)
    ]
    if not places:
        return False
    said = {"--panel" if word in _PANEL_IN_SHORT else word for word in words}
    return any(said.issuperset(command) for command in COMMANDS) or any(
        _is_computed(words[at + 1 : at + 3]) for at in places
    )


def _is_computed(following: list[str]) -> bool:
    """Say whether the shell is left to work out which command it is."""
    groups = {command[0] for command in COMMANDS if len(command) > 1}
    verb = next((word for word in following if word not in groups), "")
    return verb in ("$", "`")
