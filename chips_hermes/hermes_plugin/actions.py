"""What a tool call is, in the terms of Chips's dial. It is judged by its real arguments."""

import contextlib
import json
import re
from typing import Any, NamedTuple

from . import host, offering, reserved

# The highest level of the dial at which each needs a yes.
READ, WRITE, MATTERS = 0, 1, 2

_READS = {
    "a2a_history": "session.view",
    "a2a_list": "agent.list",
    "clarify": "question.view",
    "kanban_attachments": "task.list",
    "kanban_list": "task.list",
    "kanban_show": "task.view",
    "project_list": "project.list",
    "read_file": "file.read",
    "search_files": "file.search",
    "session_search": "session.search",
    "skill_view": "skill.view",
    "skills_list": "skill.list",
    "todo": "plan.view",
    "todo_list": "plan.view",
    "tool_describe": "tool.view",
    "tool_search": "tool.search",
    "vision_analyze": "image.view",
}
_KINDS = {"write_file": "file.write", "patch": "file.edit", "execute_code": "code.exec"}
_PROCESSES = ("process", "process_manage")
_LOOKING = {
    **dict.fromkeys(_PROCESSES, ("list", "poll", "log", "wait")),
    **dict.fromkeys(("cronjob", "cronjob_manage", "delegate_task", "desktop_project"), ("list",)),
}
# They change things on this machine alone.
_WRITES = re.compile(
    r"terminal|memory|skill_manage|video_analyze|kanban_\w+|project_(create|switch)"
    r"|(annotate|desktop)_preview|(close|read)_terminal|focus_pane|gui_tour|react_to_message"
    r"|read_window_below|set_theme|setup_beat|show_tip"
)
_RISKS = {
    "external_communication": re.compile(
        r"(send_|discord|yb_send_)\w*|feishu_drive_(add|reply)_comment|a2a_(call|orchestrate)"
    ),
    "external": re.compile(
        r"(web|browser|a2a|feishu|ha|mqtt|spotify|xai|yb)_\w+|x_search|(image|video)_generate"
        r"|text_to_speech|computer_use|drive_preview|kanban_attach_url|manage_(catalog|connections)"
    ),
}
_DELETING = {"delete", "remove", "remove_file"}
_PATCH_DELETES = re.compile(r"\*\*\*\s*Delete\s+File", re.IGNORECASE)
# Chips reads each command itself. This is for when it cannot be asked, so it errs towards asking.
_GRAVE = re.compile(
    r"(?<![\w.-])(rm|rmdir|unlink|shred|dd|mkfs\S*|sudo|su|doas|ssh|scp|sftp|rsync|curl|wget|nc"
    r"|shutdown|reboot|eval|push|publish|delete|destroy|-delete|git\b.{0,200}\b(reset|clean))(?![\w-])"
)
_QUOTING = re.compile(r"""\\\n|["'\\]""")
_A_SCRIPT = "execute_code script execution. It can run any command and change any file."


class Action(NamedTuple):
    kind: str
    asks_up_to: int
    risk: tuple[str, ...] = ()
    danger: str = ""  # Why Hermes's own guard flags it.


def is_known(tool: str) -> bool:
    """Say whether a tool has a class of its own. Any other, such as an MCP server's, is a write."""
    named = tool in _READS or tool in _KINDS or tool in _LOOKING
    named = named or tool in offering.every_tool()
    return named or any(names.fullmatch(tool) for names in (_WRITES, *_RISKS.values()))


def action_of(tool: str, arguments: dict[str, Any]) -> Action:
    name = re.sub(r"[^a-z0-9]+", "_", tool.lower())[:100]
    verbs = _verbs(arguments)
    if offering.runs_a_command(tool):
        command = str(arguments.get("command"))
        danger = host.danger_in(command)
        return Action("shell.exec", MATTERS if danger or _is_grave(command) else WRITE, (), danger)
    if tool in _READS:
        return Action(_READS[tool], READ)
    if (ours := offering.every_tool().get(tool)) and ours.reads:
        return Action(f"{name}.view", READ)
    if verbs and verbs <= set(_LOOKING.get(tool, ())):
        return Action(f"{name}.list", READ)
    for risk, names in _RISKS.items():
        if names.fullmatch(tool):
            return Action(f"tool_{name}.call", MATTERS, (risk,))
    patch = str(arguments.get("patch")) if tool == "patch" else ""
    if verbs & _DELETING or _PATCH_DELETES.search(patch):
        return Action(f"tool_{name}.delete", MATTERS, ("destructive",))
    typed = str(arguments.get("data", "")) if tool in _PROCESSES else ""  # Perhaps into a shell.
    if typed and (host.danger_in(typed) or _is_grave(typed)):
        return Action(f"tool_{name}.call", MATTERS, ("destructive",))
    # Never a kind that ends in the tool's own name: Chips would take `..._get` for a read.
    return Action(_KINDS.get(tool, f"tool_{name}.call"), WRITE)


def as_flagged(tool: str, arguments: dict[str, Any]) -> Action | None:
    """Give a call as the command that Hermes would flag, if it would. It flags every script."""
    if tool == "execute_code":
        return Action("shell.exec", MATTERS, (), _A_SCRIPT)
    if offering.runs_a_command(tool) and (why := host.any_flag_on(str(arguments.get("command")))):
        return Action("shell.exec", MATTERS, (), why)
    return None


def is_reserved(tool: str, arguments: dict[str, Any]) -> bool:
    """Say whether a call may run one of the bridge's commands that only a person may allow."""
    if offering.runs_a_command(tool):
        return reserved.is_run_by(str(arguments.get("command")))
    if tool == "execute_code":
        return reserved.is_run_by(str(arguments.get("code")))
    return tool in _PROCESSES and reserved.is_run_by(str(arguments.get("data")))


def _is_grave(command: str) -> bool:
    return any(_GRAVE.search(text) for text in (command, _QUOTING.sub("", command)))


def _verbs(arguments: object) -> set[str]:
    """Collect what a call does: its `action`, and that of each of its `operations`."""
    if isinstance(arguments, str):  # Hermes takes a list that a model has written as JSON.
        with contextlib.suppress(ValueError):
            return _verbs(json.loads(arguments))
    if isinstance(arguments, list):
        return {verb for operation in arguments for verb in _verbs(operation)}
    if not isinstance(arguments, dict):
        return set()
    verb = str(arguments.get("action") or "").strip().lower()
    return _verbs(arguments.get("operations")) | ({verb} if verb else set())
