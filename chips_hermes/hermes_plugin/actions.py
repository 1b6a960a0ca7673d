"""What a tool call is, in the terms of Chips's dial, and how it is shown."""

import json
import re
from typing import Any, NamedTuple

from . import host

# The highest level of the dial at which each needs a yes.
READ, WRITE, MATTERS = 0, 1, 2

_READS = {
    "read_file": "file.read",
    "search_files": "file.search",
    "session_search": "session.search",
    "skill_view": "skill.view",
    "skills_list": "skill.list",
    "todo": "plan.view",
    "tool_describe": "tool.view",
    "tool_search": "tool.search",
    "vision_analyze": "image.view",
}
_WRITES = {"write_file": "file.write", "patch": "file.edit", "execute_code": "code.exec"}
_LOOKING = {
    "process": ("list", "poll", "log", "wait"),
    "cronjob": ("list",),
    "cronjob_manage": ("list",),
}
_DELETING = ("delete", "remove", "remove_file")
# By the start of a tool's name.
_RISKS = {
    "web_": "external",
    "x_search": "external",
    "browser_": "external",
    "image_generate": "external",
    "video_generate": "external",
    "ha_call": "external",
    "send_": "external_communication",
    "discord": "external_communication",
}
# Chips reads each command itself. This is for when it cannot be asked, so it errs towards asking.
_GRAVE = re.compile(
    r"(?<![\w.-])(rm|rmdir|unlink|shred|dd|mkfs\S*|sudo|su|doas|ssh|scp|sftp|rsync|curl|wget|nc"
    r"|shutdown|reboot|eval|push|publish|delete|destroy|-delete|git\b.{0,200}\b(reset|clean))(?![\w-])"
)
_SECRET = re.compile(r"(?i)password|passphrase|secret|token$|api[_-]?key|authorization|cookie")
_OPERATORS = re.compile(r"([;|&<>()`\n]+)")
_PRIVATE_KEY = re.compile(r"(?<=PRIVATE KEY-----)(?:\n[A-Za-z0-9+/=]{16,}+)++")
_TELLING = ("command", "path", "query", "pattern", "url", "urls", "goal", "question", "name")


class Action(NamedTuple):
    kind: str
    asks_up_to: int
    risk: tuple[str, ...] = ()
    danger: str = ""  # Why Hermes's own guard flags it.


def action_of(tool: str, arguments: dict[str, Any]) -> Action:
    name = re.sub(r"[^a-z0-9]+", "_", tool.lower())[:100]
    verb = arguments.get("action")
    if tool == "terminal":
        command = str(arguments.get("command"))
        danger = host.danger_in(command)
        grave = danger or _GRAVE.search(command)
        return Action("shell.exec", MATTERS if grave else WRITE, danger=danger)
    if tool in _READS:
        return Action(_READS[tool], READ)
    if verb in _LOOKING.get(tool, ()):
        return Action(f"{name}.list", READ)
    if risks := tuple(risk for start, risk in _RISKS.items() if tool.startswith(start)):
        return Action(f"tool_{name}.call", MATTERS, risks)
    if verb in _DELETING or (tool == "patch" and "*** Delete File" in str(arguments.get("patch"))):
        return Action(f"tool_{name}.delete", MATTERS, ("destructive",))
    # Never a kind that ends in the tool's own name: Chips would take `..._get` for a read.
    return Action(_WRITES.get(tool, f"tool_{name}.call"), WRITE)


def shown(arguments: dict[str, Any]) -> dict[str, str]:
    """Every argument, as text, without secrets."""
    struck = _struck(arguments)
    for name in ("command", "code"):
        if isinstance(arguments.get(name), str):
            struck[name] = _struck_in_pieces(arguments[name])
    return {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in struck.items()
    }


def preview(arguments: dict[str, Any]) -> str:
    telling = [arguments.get("action"), *(arguments.get(name) for name in (*_TELLING, "code"))]
    words = [" ".join(map(str, each)) if isinstance(each, list) else each for each in telling]
    return host.without_secrets(" ".join([str(each) for each in words if each][:2])[:4000])


def _struck_in_pieces(command: str) -> str:
    """Hermes strikes a value up to the next space, which could hide a command that follows it."""
    pieces = _OPERATORS.split(_PRIVATE_KEY.sub("\n[private key]", command))
    return "".join(host.without_secrets(piece) if piece.strip() else piece for piece in pieces)


def _struck(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            str(name): "[secret]" if _SECRET.search(str(name)) else _struck(inner)
            for name, inner in value.items()
        }
    if isinstance(value, list):
        return [_struck(each) for each in value]
    return host.without_secrets(value) if isinstance(value, str) else value
