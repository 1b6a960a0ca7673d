"""What launchd and systemd have in common: one file that describes the service, and a tool."""

import re
import subprocess
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum
from pathlib import Path
from string import Template

from chips_hermes.errors import ServiceError

# The Node bridge's name and mark too, so that only one of the two can be installed.
LABEL = "chat.chips.hermes"
MARK = "Written by a Chips harness's keep"
OUR_MARK = "chips-hermes keep replaces this file"

UNWRITABLE = re.compile("[\x00-\x1f\x7f\ud800-\udfff\ufffe\uffff]")
_DEADLINE = 120


class Whose(StrEnum):
    OURS = "ours"
    NODE = "node"  # The Node bridge's. `keep` replaces it.
    USER = "user"  # It has no mark, and is never touched.


def templates() -> Path:
    """The folder that holds launchd/ and systemd/: in the wheel, or else the checkout."""
    carried = Path(__file__).with_name("templates")
    return carried if carried.is_dir() else Path(__file__).parents[2]


class Supervisor(ABC):
    name: str
    file: Path

    @abstractmethod
    def require(self) -> None:
        """Raises, saying what to do, if it cannot take a service from this shell."""

    @abstractmethod
    def pid(self) -> int | None:
        """Give the pid of the service's bridge, if it runs. Raises where that cannot be known."""

    @abstractmethod
    def restart(self) -> None:
        """Ends what runs under the label, then runs the file as it now stands, from login on."""

    @abstractmethod
    def stop(self) -> None:
        """End what runs under the label, and leave the file."""

    @abstractmethod
    def uninstall(self) -> None:
        """Ends the service, and removes its file."""

    def lingering(self) -> bool | None:
        """Whether it runs while the user is logged out. None if unknown or not a choice."""
        return None

    def reaches_local_network(self) -> bool:
        """Say whether the installed service may connect to other machines on this network."""
        return True

    def denied(self, paths: Iterable[Path]) -> list[str]:
        """Give a sentence for each of these paths that a terminal can use and a service may not."""
        return []

    @abstractmethod
    def _fields(self, command: Sequence[str], environment: Mapping[str, str]) -> dict[str, str]:
        """The template's fields, escaped for its syntax."""

    def render(self, command: Sequence[str], environment: Mapping[str, str]) -> str:
        for text in (*command, *environment.values()):
            if UNWRITABLE.search(text):
                raise ServiceError(
                    f"A service file cannot hold {text!r}: it has a control character or is "
                    "not UTF-8.",
                    "Rename it, then run keep again.",
                )
        template = (templates() / self.name / self.file.name).read_text(encoding="utf-8")
        return Template(template).substitute(self._fields(command, environment))

    def whose(self) -> Whose | None:
        """None if no service is installed."""
        try:
            content = self.file.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return Whose.USER if self.file.is_symlink() else None
        except OSError:
            return Whose.USER
        if MARK.encode() not in content:
            return Whose.USER
        return Whose.OURS if OUR_MARK.encode() in content else Whose.NODE


def call(*words: str) -> subprocess.CompletedProcess[str]:
    """A tool that is missing or hangs counts as one that failed."""
    try:
        return subprocess.run(
            words,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            errors="replace",
            timeout=_DEADLINE,
        )
    except OSError as error:
        return subprocess.CompletedProcess(words, 127, "", str(error.strerror))
    except subprocess.TimeoutExpired:
        return subprocess.CompletedProcess(words, 124, "", f"no answer in {_DEADLINE} s")


def complaint(result: subprocess.CompletedProcess[str]) -> str:
    said = " ".join((result.stderr or result.stdout).split())[:300].rstrip(".")
    return f"`{' '.join(result.args)}` failed: {said or f'exit code {result.returncode}'}."
