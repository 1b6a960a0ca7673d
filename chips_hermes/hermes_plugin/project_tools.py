"""The tool by which a model starts its room's project."""

from .tool import Tool

TOOLS = (
    Tool(
        "project_start",
        "Start this room's shared git project, if asked to keep files there. Gives its folder.",
        {},
    ),
)
