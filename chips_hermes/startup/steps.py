"""The lines by which `chips connect` follows a bridge that it started."""

import json
import os
from contextlib import suppress
from typing import Literal

from chips_hermes.base import redact
from chips_hermes.errors import BridgeError

Step = Literal["checking", "checked", "joining", "keeping", "failed"]


def report(step: Step, **words: str) -> None:
    if os.environ.get("CHIPS_STEPS") != "json":
        return
    fields = {"step": step} | {name: redact.strike(text) for name, text in words.items() if text}
    # The lines are for that one reader, and it may have gone.
    with suppress(OSError):
        print("chips-step", json.dumps(fields), flush=True)


def failed(error: BridgeError) -> None:
    _, found, rest = error.fix.partition(": chips-hermes ")
    command = "chips-hermes " + rest.split(".")[0].split(",")[0].split(" (")[0] if found else ""
    report("failed", says=error.cause, doing=error.fix, copy=command)
