"""The commands that every door gives, and the arguments of the model's tools."""

from typing import Annotated, Any

from pydantic import Field

from chips_hermes.bridge.control.server import Command
from chips_hermes.bridge.plugin_host.tools import Arguments

ON_THIS_MACHINE = ("cli", "panel")  # Askers who are the user, and may do anything.
MODEL = "model:"  # Starts the asker of a command that a model gives. Its person's id follows.


class WorkflowCommand(Command):
    conversation: str | None = None  # The room that asks, which sees only its own runs.
    cause: str = ""  # The same if the call is repeated, so that it is carried out once.


class List(WorkflowCommand):
    name = "workflow.list"


class New(WorkflowCommand):
    name = "workflow.new"
    workflow: str
    template: str | None = None


class Show(WorkflowCommand):
    name = "workflow.show"
    workflow: str


class Validate(WorkflowCommand):
    name = "workflow.validate"
    text: str
    source: str = "The design"  # What an error calls it.
    workflow: str = ""  # The name for a design that has none.
    rename: bool = False  # It takes that name even if it has one.


class Save(Validate):
    name = "workflow.save"


class Import(WorkflowCommand):
    name = "workflow.import"


class Delete(WorkflowCommand):
    name = "workflow.delete"
    workflow: str


class Start(WorkflowCommand):
    name = "workflow.run"
    workflow: str
    input: str = ""
    room: str | None = None  # Chips's id for it. By default Main's.
    version: str | None = None  # Of the design that the asker has seen. Any other is refused.


class Schedule(Start):
    name = "workflow.schedule"
    on: bool


class Runs(WorkflowCommand):
    name = "workflow.runs"
    workflow: str | None = None
    limit: Annotated[int, Field(ge=1, le=10_000)] = 50


class Status(WorkflowCommand):
    name = "workflow.status"
    run: str


class Watch(Status):
    """Waits a few seconds for a run to differ from what was `seen`, and gives its progress."""

    name = "workflow.watch"
    seen: int = -1


class Approve(Status):
    name = "workflow.approve"
    gate: str
    answer: str
    words: str = ""


class Retry(Status):
    name = "workflow.retry"
    node: str | None = None


class Cancel(Status):
    name = "workflow.cancel"


class Choices(WorkflowCommand):
    """Asks for the profiles, rooms and channels that a design or a run can name."""

    name = "workflow.choices"


class Models(WorkflowCommand):
    name = "workflow.models"
    profile: str = ""  # By default Main's.


COMMANDS = (
    *(List, New, Show, Validate, Save, Import, Delete),
    *(Start, Schedule, Runs, Status, Watch, Approve, Retry, Cancel),
    *(Choices, Models),
)


class ToolArguments(Arguments):
    """Those of all five tools, of which each takes a few."""

    name: str = ""
    design: dict[str, Any] | str = ""
    input: Any = ""
    retry: str = ""
    run_id: str = ""
