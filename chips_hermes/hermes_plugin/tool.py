"""A tool whose work the bridge does. A feature lists its own as `TOOLS`, in `<name>_tools.py`."""

from collections.abc import Callable
from typing import Any, NamedTuple

Fields = dict[str, Any]


class Refused(Exception):
    """The call is not passed to the bridge. The model is told these words."""


class Tool(NamedTuple):
    name: str
    description: str  # Short, since every turn pays for it.
    properties: Fields
    required: tuple[str, ...] = ()
    reads: bool = False  # It changes nothing, so the dial treats it as a read.
    runs_a_command: bool = False  # Its argument `command` is judged and shown as `terminal`'s is.
    wait: float = 60  # How long the bridge has to answer, in seconds, a restart included.
    # Runs first, on Hermes's thread. What it returns goes to the bridge too. May raise Refused.
    prepare: Callable[[Fields], Fields] | None = None

    @property
    def schema(self) -> Fields:
        parameters = {"type": "object", "properties": self.properties, "required": [*self.required]}
        return {"name": self.name, "description": self.description, "parameters": parameters}
