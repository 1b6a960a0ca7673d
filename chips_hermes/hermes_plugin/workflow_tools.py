"""The tools for workflows. The bridge's answers teach a design's form, so no turn pays for that."""

from .tool import Tool

_TEXT = {"type": "string"}
_DESIGN = {"design": {"type": "string", "description": "JSON"}}

TOOLS = (
    Tool(
        "workflow_design_load",
        "Load a workflow (agent steps, conditions, approvals, a schedule). With no name, list "
        "them and learn the format: do that first.",
        {"name": _TEXT},
        reads=True,
    ),
    Tool("workflow_design_validate", "Check a workflow.", _DESIGN, ("design",), reads=True),
    Tool("workflow_design_save", "Check and save a workflow.", _DESIGN, ("design",)),
    Tool(
        "workflow_design_run",
        "Start a saved workflow here, or retry the run whose id is `retry`. Returns at once.",
        {"name": _TEXT, "input": _TEXT, "retry": _TEXT},
    ),
    Tool(
        "workflow_status",
        "Show a workflow run, or list this room's.",
        {"run_id": _TEXT},
        reads=True,
    ),
)
