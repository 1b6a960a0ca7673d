"""One run's link to the bridge: its brief, which is a file, and the bridge's socket.

Each message is a line of JSON on a connection of its own, and is answered by one.
"""

import contextlib
import json
import os
import socket
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import host, modes

BRIEFS = Path(__file__).parent / "turns"
_ANSWER_WITHIN = 2.0
_LEAVE_ALONE_FOR = 15.0  # A bridge that did not answer in time.
_LOOK_EVERY = 0.2

Message = dict[str, Any]


def note_loaded() -> None:
    """A file for each process that has the plugin, since nothing else shows it from outside."""
    with contextlib.suppress(OSError, ValueError):
        BRIEFS.mkdir(mode=0o700, exist_ok=True)
        (BRIEFS / f"{os.getpid()}.loaded").touch()
        for earlier in BRIEFS.glob("*.loaded"):
            try:
                os.kill(int(earlier.stem), 0)
            except ProcessLookupError:
                earlier.unlink()


def _read(name: str) -> Message:
    fields = json.loads((BRIEFS / name).read_bytes())
    if not isinstance(fields, dict):
        raise ValueError(f"{name} is damaged.")
    return fields


class Link:
    """What one run shares with the agents that work for it."""

    def __init__(self, mark: str, brief: Message) -> None:
        self.mark = mark
        self.brief = brief  # As last read. What decides about a call reads it afresh.
        self.taken: set[str] = set()
        self.summary = ""
        self._silent_until = 0.0

    @classmethod
    def of(cls, mark: str) -> "Link | None":
        """Link to the run with this mark, if it has a brief that can be read."""
        try:
            return cls(mark, _read(f"{mark}.json"))
        except (OSError, ValueError):
            return None

    def read_brief(self) -> Message:
        """Read the brief as it is now. Raises if it cannot be."""
        self.brief = _read(f"{self.mark}.json")
        with contextlib.suppress(OSError):  # The bridge clears away those that nothing uses.
            os.utime(BRIEFS / f"{self.mark}.json")
        return self.brief

    def read_dial(self) -> Message:
        """Read where the dial and the mode stand now. Raises if it cannot be."""
        if "dial" not in self.brief:  # From a bridge that was put back to its first release.
            return self.brief
        rooms = [self.brief["room"], *self.brief.get("callers", ())]
        return modes.setting(_read(self.brief["dial"]), rooms)

    def begin(self) -> None:
        # A bridge that died as it asked for the run has no other way to learn its id.
        with contextlib.suppress(OSError):
            (BRIEFS / f"{self.mark}.run").write_text(host.run_id())
        self.tell({"type": "began"})

    def tell(self, message: Message) -> Message:
        """Never raises, and does not wait for a bridge that is away."""
        if time.monotonic() < self._silent_until:
            return {}
        deadline = time.monotonic() + _ANSWER_WITHIN
        with contextlib.suppress(Exception):
            if (answer := self._exchange(message, lambda: time.monotonic() < deadline)) is not None:
                return answer
            self._silent_until = time.monotonic() + _LEAVE_ALONE_FOR
        return {}

    def ask(self, message: Message, wait: float | None = None) -> Message:
        """Wait for an answer, across any restart of the bridge. Empty if no answer comes."""
        deadline = time.time() + (wait or self.brief["wait"])

        def waiting() -> bool:
            return time.time() < deadline and not host.interrupted()

        with host.waiting_for_a_person():
            while waiting():
                try:
                    answer = self._exchange(message | {"deadline": deadline}, waiting)
                except OSError:
                    time.sleep(_LOOK_EVERY)
                else:
                    return answer if answer and not host.interrupted() else {}
        return {}

    def _exchange(self, message: Message, waiting: Callable[[], bool]) -> Message | None:
        brief = self.brief
        about = {"turn": brief["turn"], "leg": brief["leg"]}
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(_ANSWER_WITHIN)
            connection.connect(brief["socket"])
            connection.sendall(json.dumps(message | about).encode() + b"\n")
            connection.settimeout(_LOOK_EVERY)
            line = b""
            while not line.endswith(b"\n"):
                if not waiting():
                    return None
                with contextlib.suppress(TimeoutError):
                    if not (chunk := connection.recv(65536)):
                        raise ConnectionResetError
                    line += chunk
        answer: Message = json.loads(line)
        return answer
