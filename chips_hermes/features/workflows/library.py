"""The designs on disk, beside the bridge's config. None of this needs a bridge."""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from filelock import lock_descriptor

from chips_hermes import config
from chips_hermes.base import lock
from chips_hermes.base.display import quoted, shown
from chips_hermes.base.paths import Paths, write_private
from chips_hermes.base.textfile import LARGEST, read_text
from chips_hermes.errors import BridgeError, ConfigError
from chips_hermes.features.workflows import fields, validation
from chips_hermes.features.workflows.design import Design
from chips_hermes.features.workflows.validation import Verdict

_TEMPLATES = Path(__file__).with_name("templates")
_USUAL_TEMPLATE = "draft-and-approve"
ABSENT = ""  # The version of a design that has no file.


class Changed(BridgeError):
    """A design's file is not the version that the asker has seen."""

    def __init__(self, name: str) -> None:
        super().__init__(f"The workflow {name} has been changed elsewhere.", "Look at it again.")


def version_of(text: str | None) -> str:
    if text is None:
        return ABSENT
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:16]


def name_of(filename: str) -> str:
    """Give the name that a file's own suggests, for a design that has none."""
    return filename.lower().removesuffix(".json").removesuffix(".designer")


def check_file(path: Path, *, rename: bool = False) -> Verdict:
    try:
        text = read_text(path)
    except ConfigError as error:
        return validation.unreadable(error)
    if text is None:
        raise BridgeError(f"There is no file {shown(path)}.", "Check its path.")
    return validation.check_text(text, shown(path), name=name_of(path.name), rename=rename)


def templates() -> dict[str, dict[str, Any]]:
    return {path.stem: json.loads(path.read_bytes()) for path in sorted(_TEMPLATES.glob("*.json"))}


class Library:
    """The folder `workflows`. A design's name is its file's, whatever the file says."""

    def __init__(self, paths: Paths) -> None:
        self.folder = config.locate(paths.config).parent / "workflows"

    def names(self) -> list[str]:
        stems = (path.stem for path in self.folder.glob("*.json"))
        return sorted(stem for stem in stems if fields.NAME.fullmatch(stem))

    def path(self, name: str) -> Path:
        if not fields.NAME.fullmatch(name):
            raise BridgeError(f"{quoted(name)} is not a workflow's name.", fields.NAME_RULE)
        return self.folder / f"{name}.json"

    def has(self, name: str) -> bool:
        return os.path.lexists(self.path(name))

    def read(self, name: str) -> str | None:
        """Give a design's text, if it has a file. Raises ConfigError."""
        return read_text(self.path(name))

    def check(self, name: str, version: str | None = None) -> Verdict:
        """Read a design as it is now. Raises BridgeError if there is none, or not that version."""
        self._require(name)
        try:
            text = self.read(name)
        except ConfigError as error:
            return validation.unreadable(error)
        if version not in (None, version_of(text)):
            raise Changed(name)
        return validation.check_text(text or "", shown(self.path(name)), name=name, rename=True)

    def design(self, name: str, version: str | None = None) -> Design:
        return self.check(name, version).require(name)

    def save(self, design: Design, over: str | None = None) -> str:
        """Write a design, and give its version. Raises Changed unless the file is at `over`."""
        text = json.dumps(design.document, ensure_ascii=False, indent=2) + "\n"
        if len(text.encode()) > LARGEST:
            text = json.dumps(design.document, ensure_ascii=False, separators=(",", ":"))
        if len(text.encode()) > LARGEST:
            raise BridgeError("As it would be saved, the design is over 1 MiB.", "Shorten it.")
        try:
            self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with lock.opened(self.folder) as descriptor:
                lock_descriptor(descriptor)
                if over is not None and over != version_of(self.read(design.name)):
                    raise Changed(design.name)
                write_private(Path(os.path.realpath(self.path(design.name))), text)
        except OSError as error:
            raise self._unwritable(error) from None
        return version_of(text)

    def create(self, name: str, template: str | None) -> Design:
        known, template = templates(), template or _USUAL_TEMPLATE
        if template not in known:
            fix = f"Use one of: {', '.join(known)}."
            raise BridgeError(f"There is no template {quoted(template)}.", fix)
        design = validation.check(known[template] | {"name": self.path(name).stem}).require(name)
        if self.has(name):
            raise BridgeError(f"There is a workflow {name} already.", "Choose another name.")
        self.save(design, over=ABSENT)
        return design

    def delete(self, name: str) -> None:
        self._require(name)
        try:
            with suppress(FileNotFoundError):
                self.path(name).unlink()
        except OSError as error:
            raise self._unwritable(error) from None

    def _require(self, name: str) -> None:
        if not self.has(name):
            known = ", ".join(self.names()[:30])
            fix = f"There are: {known}." if known else "None has been saved yet."
            raise BridgeError(f"There is no workflow {name}.", fix)

    def _unwritable(self, error: OSError) -> BridgeError:
        cause = f"{shown(self.folder)} cannot be written: {error.strerror}."
        return BridgeError(cause, "Check its owner and the disk.")
