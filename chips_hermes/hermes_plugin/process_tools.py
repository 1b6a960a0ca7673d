"""The tools for tracked processes. The bridge owns those, since Hermes loses its own."""

import importlib
import json
import logging
import os
from typing import Any

from . import host
from .tool import Fields, Refused, Tool

log = logging.getLogger(__name__)

_LONGEST_WAIT = 300
_UNCHECKED = (
    "It was not started, since this Hermes could not check it as it checks the terminal's "
    "commands. Use the terminal."
)


def _prepare(arguments: Fields) -> Fields:
    """Judge a command as `terminal` does, and give the environment that it would have there.

    All of this is internal to Hermes, so whatever fails is a refusal.
    """
    command = arguments.get("command")
    if not isinstance(command, str):
        raise Refused("command: must be a shell command, as text.")
    try:
        if (backend := _call("tools.terminal_tool", "_get_env_config")["env_type"]) != "local":
            raise Refused(
                f"Hermes's terminal backend is {backend}, and a process would run outside it. "
                "Use the terminal."
            )
        if why := _ends_the_gateway(command):
            raise Refused(why)
        verdict = _call("tools.approval", "check_all_command_guards", command, "local")
        if verdict.get("approved") is not True:
            raise Refused(str(verdict.get("message") or "BLOCKED: it was not allowed."))
        return {"environment": _call("tools.environments.local", "_make_run_env", {})}
    except Refused:
        raise
    except Exception:
        log.exception("The chips plugin could not check a command, so it was not started.")
        raise Refused(_UNCHECKED) from None


def _ends_the_gateway(command: str) -> str:
    """Make the check that `terminal` makes before its guard, in whichever form Hermes has it."""
    if check := getattr(_module("tools.terminal_tool"), "gateway_lifecycle_block", None):
        place = {"cwd": os.getcwd(), "workdir": None, "session_key": host.run_id()}  # noqa: PTH109
        blocked = check(command=command, env=None, env_type="local", **place)
        return str(json.loads(blocked)["error"]) if blocked else ""
    if _call("hermes_cli.cron", "_contains_gateway_lifecycle_command", command):
        return "BLOCKED: a command may not stop or restart the gateway from inside it."
    return ""


def _module(name: str) -> Any:
    return importlib.import_module(name)


def _call(module: str, name: str, *arguments: object) -> Any:
    return getattr(_module(module), name)(*arguments)


def _text(description: str) -> Fields:
    return {"type": "string", "description": description}


_ID = {"type": "string"}
_NUMBER = {"type": "integer"}
_TIMEOUT = {"type": "number", "description": f"Seconds: 15 by default, {_LONGEST_WAIT} at most."}

TOOLS = (
    Tool(
        "process_start",
        "Start a server or a long command that outlives this turn, and wait until it is ready. "
        "A crash is posted in the room. When it finishes, you get a turn with its result.",
        {
            "command": _text("A shell command that stays in the foreground."),
            "id": _text("A short name for it, such as web."),
            "cwd": _text("Your folder by default."),
            "port": _NUMBER | {"description": "It listens here. Your earlier holder is stopped."},
            "ready_url": _text("It is ready when this localhost URL answers."),
            "ready_log": _text("It is ready when it prints this plain text."),
            "timeout": _TIMEOUT,
        },
        ("command",),
        runs_a_command=True,
        wait=_LONGEST_WAIT + 60,
        prepare=_prepare,
    ),
    Tool("process_stop", "Stop a process from process_start.", {"id": _ID}, ("id",)),
    Tool("process_list", "List your processes from process_start.", {}, reads=True),
    Tool(
        "process_logs",
        "Read the end of a process's log.",
        {"id": _ID, "lines": _NUMBER},
        ("id",),
        reads=True,
    ),
    Tool(
        "process_wait_ready",
        "Wait until a process is ready, or a port takes connections.",
        {"id": _ID, "port": _NUMBER, "timeout": _TIMEOUT},
        reads=True,
        wait=_LONGEST_WAIT + 60,
    ),
    Tool("process_ping", "Check that processes can be managed.", {}, reads=True, wait=5),
)
