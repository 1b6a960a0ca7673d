"""The commands. Parses, calls, prints.

`parser` lists them. Each is a plain function or coroutine in a module of its own, imported only
when it is run. It takes `config_path` and its options by name, returns an exit code or None, and
raises BridgeError.
"""

import importlib
import os
import sys
from collections.abc import Coroutine, Sequence
from io import TextIOWrapper
from typing import Any, NoReturn

from chips_hermes.base import redact
from chips_hermes.cli import advice
from chips_hermes.cli.parser import parse
from chips_hermes.errors import BridgeError
from chips_hermes.startup import steps

_INTERRUPTED = 130


def main(words: Sequence[str] | None = None) -> NoReturn:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, TextIOWrapper):
            stream.reconfigure(errors="backslashreplace", line_buffering=True)
    options: dict[str, Any] = {}
    try:
        target, options = parse(words)
        code = _run(target, options)
    except BridgeError as error:
        steps.failed(error)
        said = advice.for_config(str(error), options.get("config_path"))
        print(redact.strike(said), file=sys.stderr)
        code = 1
    except KeyboardInterrupt:
        code = _INTERRUPTED
    except BrokenPipeError:
        # As in `logs | head`. Python would complain again while flushing at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        code = 0
    sys.exit(code)


def _run(target: str, options: dict[str, Any]) -> int:
    module, _, function = target.partition(".")
    outcome = getattr(importlib.import_module(f"{__name__}.{module}"), function)(**options)
    if isinstance(outcome, Coroutine):
        import asyncio

        outcome = asyncio.run(outcome)
    return int(outcome or 0)
