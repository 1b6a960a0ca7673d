"""A shared workspace: finding or making its folder, its AGENTS.md, and pointing agents at it."""

import os
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter
from pydantic import BaseModel, Field

from chips_hermes import config as config_file
from chips_hermes.base.display import quoted, shown
from chips_hermes.base.paths import Paths
from chips_hermes.errors import ConfigError
from chips_hermes.hermes import project_rules
from chips_hermes.panel import trial
from chips_hermes.panel.context import ThePanel
from chips_hermes.panel.errors import Refusal
from chips_hermes.panel.routes.settings import form, saving
from chips_hermes.panel.routes.settings.saving import Outcome
from chips_hermes.startup.config_edit import Draft

router = APIRouter()

MOST_LISTED = 1000
LONGEST_INSTRUCTIONS = 20_000  # What every model is given whole.
_INSTRUCTIONS = "AGENTS.md"


class Folder(BaseModel):
    path: str
    parent: str | None
    exists: bool
    unusable: str  # Why agents cannot keep files in it.
    folders: list[str]
    unlisted: int  # How many more it holds.
    has_agents_md: bool
    instructions: list[str]  # The files that an agent working in it is given today.


class NewFolder(BaseModel):
    parent: str
    name: str


class Workspace(BaseModel):
    revision: str
    folder: str
    agents: Annotated[list[int], Field(min_length=1, max_length=config_file.MOST_AGENTS)]
    instructions: Annotated[str, Field(max_length=LONGEST_INSTRUCTIONS)] = ""


@router.get("/folder")
def look_into_folder(panel: ThePanel, path: str = "~") -> Folder:
    return _describe(panel.paths, _resolved(panel.paths, path))


@router.post("/folder")
def make_folder(new: NewFolder, panel: ThePanel) -> Folder:
    name = new.name.strip()
    if "/" in name or name in ("", ".", "..") or not name.isprintable():
        raise Refusal("folder_name", f"{quoted(name)} is no folder's name.", "Give one with no /.")
    folder = _resolved(panel.paths, new.parent) / name
    trial.refuse_outside(panel.paths, folder)
    _make(folder)
    return _describe(panel.paths, folder)


@router.post("/workspace")
async def share_workspace(workspace: Workspace, panel: ThePanel) -> Outcome:
    """Point agents at a folder. It gets the instructions only if it has no AGENTS.md."""
    folder = _resolved(panel.paths, workspace.folder)

    def share(draft: Draft) -> Outcome:
        if found := saving.folder_mistakes(folder, "folder"):
            return Outcome(mistakes=found)
        for index in workspace.agents:
            draft = draft.with_agent_fields(index, {"folder": shown(folder)})
        draft.check()
        _make(folder)
        if workspace.instructions.strip() and not _has_agents_md(folder):
            _write_new(folder / _INSTRUCTIONS, workspace.instructions)
        draft.save()
        return Outcome()

    return await saving.change(panel, workspace.revision, share)


def _resolved(paths: Paths, written: str) -> Path:
    """Read a path as the config's "folder" is read."""
    fields, file = {"folder": written}, config_file.locate(paths.config)
    if found := form.mistakes(fields, file):
        raise ConfigError(found[0].cause, found[0].fix)
    if folder := config_file.validate(fields, file).folder:
        trial.refuse_outside(paths, folder)
        return folder
    raise ConfigError("No folder is named.", "Choose one.")


def _describe(paths: Paths, folder: Path) -> Folder:
    names, exists = [], True
    try:
        with os.scandir(folder) as entries:
            names = sorted(
                (entry.name for entry in entries if _is_offered(entry)), key=str.casefold
            )
    except (FileNotFoundError, NotADirectoryError):
        exists = False
    except OSError as error:
        raise ConfigError(
            f"{shown(folder)} cannot be opened: {error.strerror}.", "Choose another folder."
        ) from None
    unusable = saving.folder_mistakes(folder, "folder")
    rules = project_rules.find(folder, LONGEST_INSTRUCTIONS) if exists else []
    has_parent = folder.parent != folder and trial.allows(paths, folder.parent)
    return Folder(
        path=shown(folder),
        parent=shown(folder.parent) if has_parent else None,
        exists=exists,
        unusable=unusable[0].cause if unusable else "",
        folders=names[:MOST_LISTED],
        unlisted=len(names[MOST_LISTED:]),
        has_agents_md=_has_agents_md(folder),
        instructions=[shown(found.path) for found in rules],
    )


def _is_offered(entry: os.DirEntry[str]) -> bool:
    """Leave out files, hidden folders, and names that the config could not hold."""
    name = entry.name
    is_plain = not name.startswith(".") and name.isprintable() and name == name.rstrip()
    return is_plain and os.path.isdir(entry)  # noqa: PTH112 (never raises)


def _has_agents_md(folder: Path) -> bool:
    return any(os.path.lexists(folder / name) for name in (_INSTRUCTIONS, _INSTRUCTIONS.lower()))


def _make(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(
            f"{shown(folder)} cannot be made: {error.strerror}.", "Choose another name or place."
        ) from None


def _write_new(file: Path, text: str) -> None:
    try:
        with file.open("x", encoding="utf-8", errors="replace") as new:
            new.write(text.rstrip() + "\n")
    except FileExistsError:
        return  # It has come meanwhile, and stays.
    except OSError as error:
        file.unlink(missing_ok=True)
        raise ConfigError(
            f"{shown(file)} cannot be written: {error.strerror}.", "Check that the disk has room."
        ) from None
