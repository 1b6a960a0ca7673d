"""The tools with which an agent has others work for it, and looks back through its room."""

from .tool import Tool

_TEXT = {"type": "string"}
_HOURS = 6 * 3600

TOOLS = (
    Tool(
        "agent_run",
        "Have another agent in Chips, by name, do a task, and wait for its answer. It knows only "
        "what the task says.",
        {"agent": _TEXT, "task": _TEXT},
        required=("agent", "task"),
        wait=_HOURS,
    ),
    Tool(
        "agent_resume",
        "Follow up with that agent, in the session that agent_run returned.",
        {"session": _TEXT, "text": _TEXT},
        required=("session", "text"),
        wait=_HOURS,
    ),
    Tool(
        "room_search",
        "Search this Chips room's whole history for a few words.",
        {"query": _TEXT},
        required=("query",),
        reads=True,
    ),
)
