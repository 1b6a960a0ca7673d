"""The plugin's tools. A model is shown a feature's only in a run whose bridge has it."""

import functools
import importlib
import pkgutil
import re
from collections.abc import Container, Sequence
from pathlib import Path
from typing import Any

from . import host
from .tool import Fields, Tool

TOOLSET = "chips"
QUESTION = Tool(
    "chips_ask",
    "Only in a Chips room: put a question card in the room, and wait for a person's answer. "
    "They pick an option or type their own.",
    {
        "question": {"type": "string"},
        "options": {
            "type": "array",
            "items": {"type": "string"},
            "description": "Two to four short answers to pick from.",
        },
    },
    required=("question", "options"),
)
_SEARCH = "tool_search"  # 0.22 lists a plugin's tools in this one's description.
_CATALOG = "Deferred tool catalog"


@functools.cache
def every_tool() -> dict[str, Tool]:
    names = sorted(module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)]))
    lists = (importlib.import_module(f".{n}", __package__) for n in names if n.endswith("_tools"))
    return {tool.name: tool for module in lists for tool in module.TOOLS}


def runs_a_command(name: str) -> bool:
    tool = every_tool().get(name)
    return name == "terminal" or bool(tool and tool.runs_a_command)


def narrowed(request: Any, offered: Container[str]) -> Any:
    """Give a request for the model, less each of these tools that is not `offered`."""
    hidden = [name for name in every_tool() if name not in offered]
    tools = request.get("tools") if isinstance(request, dict) else None
    if not hidden or not isinstance(tools, list):
        return request
    kept = [_unlisted(tool, hidden) for tool in tools if _named(tool).get("name") not in hidden]
    rest = {name: value for name, value in request.items() if name != "tools"}
    return rest | {"tools": kept} if kept else rest


def completed(request: Any, offered: Container[str]) -> Any:
    """Give a request for the model whose list of deferred tools lacks none that is `offered`.

    0.22 keeps that list as it was at a session's first turn. So a room that is older than the
    plugin, or than one of its tools, would never hear of that tool, though it can call it.
    """
    tools = request.get("tools") if isinstance(request, dict) else None
    if not isinstance(tools, list):
        return request
    ours = [QUESTION, *(tool for name, tool in every_tool().items() if name in offered)]
    direct = {_named(tool).get("name") for tool in tools}
    deferred = [tool for tool in ours if tool.name not in direct]
    return request | {"tools": [_listed(tool, deferred) for tool in tools]}


def _listed(tool: Any, deferred: Sequence[Tool]) -> Any:
    named = _named(tool)
    text = str(named.get("description", ""))
    if named.get("name") != _SEARCH or _CATALOG not in text:
        return tool
    known = set(re.findall(r"\w+", text))
    lines = [
        f"- {missing.name}: {missing.description.partition('. ')[0]}"
        for missing in deferred
        if missing.name not in known
    ]
    if not (lines and host.has_toolset(TOOLSET)):
        return tool
    return _described(tool, "\n".join([text, f"More {TOOLSET} tools:", *lines]))


def _described(tool: Any, description: str) -> Any:
    named = _named(tool)
    changed = named | {"description": description}
    return changed if named is tool else tool | {"function": changed}


def _named(tool: Any) -> Fields:
    """Find the part of a tool's definition that has its name, as each provider lays it out."""
    named = tool.get("function", tool) if isinstance(tool, dict) else {}
    return named if isinstance(named, dict) else {}


def _unlisted(tool: Any, hidden: list[str]) -> Any:
    named = _named(tool)
    if named.get("name") != _SEARCH:
        return tool
    lines = rf"\n- ({'|'.join(hidden)})(:.*)?(?=\n|\Z)"
    return _described(tool, re.sub(lines, "", str(named.get("description", ""))))
