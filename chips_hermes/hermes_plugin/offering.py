"""The features' tools. A model is shown one only in a run whose bridge has it."""

import functools
import importlib
import pkgutil
import re
from collections.abc import Container
from pathlib import Path
from typing import Any

from .tool import Fields, Tool

_SEARCH = "tool_search"  # 0.22 lists a plugin's tools in this one's description.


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


def _named(tool: Any) -> Fields:
    """Find the part of a tool's definition that has its name, as each provider lays it out."""
    named = tool.get("function", tool) if isinstance(tool, dict) else {}
    return named if isinstance(named, dict) else {}


def _unlisted(tool: Any, hidden: list[str]) -> Any:
    named = _named(tool)
    if named.get("name") != _SEARCH:
        return tool
    lines = rf"\n- ({'|'.join(hidden)})(:.*)?(?=\n|\Z)"
    shorter = named | {"description": re.sub(lines, "", str(named.get("description", "")))}
    return shorter if named is tool else tool | {"function": shorter}
