"""Lists, reads, checks and saves designs.

A design travels as JSON text, so that neither side's types change what it does not know.
"""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from fastapi import APIRouter
from pydantic import Base64Bytes, BaseModel

from chips_hermes.base import redact
from chips_hermes.base.display import quoted
from chips_hermes.base.textfile import decode
from chips_hermes.errors import ConfigError
from chips_hermes.features.workflows import library, validation
from chips_hermes.features.workflows.library import Library
from chips_hermes.panel.context import ThePanel
from chips_hermes.panel.errors import Refusal
from chips_hermes.panel.routes.workflows.asking import ask

router = APIRouter()
_SOURCE = "The design"


class WorkflowSummary(BaseModel):
    name: str
    version: str
    valid: bool
    title: str = ""
    description: str = ""
    steps: int = 0


class WorkflowTemplate(BaseModel):
    name: str
    document: str


class WorkflowFile(BaseModel):
    version: str  # Empty if there is no file.
    document: str | None = None  # Plain JSON, if a canvas can draw it.
    text: str = ""  # Otherwise, the file as it is.
    holds_key: bool = False  # The reply has it struck, so saving would take it out.


class WorkflowText(BaseModel):
    text: str


class WorkflowEdit(WorkflowText):
    version: str  # The one that was edited.


class WorkflowVersion(BaseModel):
    version: str


class WorkflowUpload(BaseModel):
    filename: str
    content: Base64Bytes


class WorkflowRead(BaseModel):
    name: str  # Its own, or else its file's. It may not be a valid one.
    document: str


class WorkflowDefect(BaseModel):
    node: str
    field: str
    msg: str


class WorkflowVerdict(BaseModel):
    valid: bool
    defects: list[WorkflowDefect]
    warnings: list[WorkflowDefect]


@router.get("/designs")
def list_designs(panel: ThePanel) -> list[WorkflowSummary]:
    designs, found = Library(panel.paths), []
    for name in designs.names():
        try:
            found.append(_summary(name, designs.read(name)))
        except ConfigError:
            found.append(WorkflowSummary(name=name, version="", valid=False))
    return found


@router.get("/templates")
def list_templates() -> list[WorkflowTemplate]:
    known = library.templates().items()
    return [WorkflowTemplate(name=name, document=json.dumps(design)) for name, design in known]


@router.get("/designs/{name}")
def read_design(name: str, panel: ThePanel) -> WorkflowFile:
    text = Library(panel.paths).read(name)
    found = WorkflowFile(version=library.version_of(text))
    if text is not None:
        found.holds_key = redact.strike(text) != text
        try:
            found.document = json.dumps(_drawable(text, _SOURCE))
        except ConfigError:
            found.text = text
    return found


@router.post("/designs/{name}/check")
def check_design(name: str, given: WorkflowText) -> WorkflowVerdict:
    verdict = validation.check_text(given.text, _SOURCE, name=name, rename=True)
    return WorkflowVerdict.model_validate(verdict.as_json())


@router.put("/designs/{name}")
def save_design(name: str, given: WorkflowEdit, panel: ThePanel) -> WorkflowVersion:
    """Save a valid design, unless its file is no longer the version that was edited."""
    design = validation.check_text(given.text, _SOURCE, name=name, rename=True).require(name)
    try:
        return WorkflowVersion(version=Library(panel.paths).save(design, over=given.version))
    except library.Changed as error:
        raise Refusal("changed", error.cause, error.fix, 409) from None


@router.delete("/designs/{name}", status_code=204)
async def delete_design(name: str, panel: ThePanel) -> None:
    """Delete a design. This needs the bridge, which turns its schedule off."""
    await ask(panel, "delete", workflow=name)


@router.post("/read")
def read_upload(given: WorkflowUpload) -> WorkflowRead:
    """Read a file as people save it, for a canvas. It may have defects, and nothing is saved."""
    document = _drawable(decode(given.content, Path(given.filename)), quoted(given.filename))
    own = document.get("name")
    name = own.strip() if isinstance(own, str) else ""
    return WorkflowRead(name=name or library.name_of(given.filename), document=json.dumps(document))


@lru_cache(256)  # An open page asks for the list all the time.
def _summary(name: str, text: str | None) -> WorkflowSummary:
    design = validation.check_text(text or "", _SOURCE, name=name, rename=True).design
    found = WorkflowSummary(name=name, version=library.version_of(text), valid=design is not None)
    if design:
        found.title, found.description = design.title, design.description
        found.steps = len(design.nodes) - 1
    return found


def _drawable(text: str, source: str) -> dict[str, Any]:
    """Parse a design. Raises ConfigError unless a canvas could hold it and lose nothing."""
    document = validation.parse(text, source)
    if _has_distinct_nodes(document.get("nodes")) and _is_plain_json(document):
        return document
    defects = validation.check(document | {"name": "any"}).defects
    found = " ".join(map(str, defects[:5]))
    raise ConfigError(f"{source} cannot be drawn as a workflow. {found}", "Correct it.")


def _has_distinct_nodes(nodes: object) -> bool:
    if not isinstance(nodes, list) or len(nodes) > validation.MOST_NODES:
        return False
    ids = [node.get("id") for node in nodes if isinstance(node, dict)]
    return len({name for name in ids if isinstance(name, str) and name.strip()}) == len(nodes)


def _is_plain_json(document: object) -> bool:
    try:
        json.dumps(document, allow_nan=False, ensure_ascii=False).encode()
    except ValueError:
        return False
    return True
