"""Things going wrong on demand: `chips.trouble`. None of them counts as the harness's fault."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from .wire import Json, Refused

if TYPE_CHECKING:
    from .session import Session
    from .workspace import Workspace

# An event's type, or a test of the event; None matches any.
Match = str | Callable[[Json], object] | None

NONSENSE: tuple[Json | str | bytes, ...] = (
    "not JSON {",
    "[]",
    "null",
    b"\xff\x00",
    {},
    {"frame": "from_the_future", "x": 1},
    {"frame": "event"},
    {"frame": "event", "event": "words"},
    {"frame": "event", "event": {"type": "from.the_future"}},
    {"frame": "event", "event": {"type": "message.new", "text": 7}},
    {"frame": "events", "events": [1, None, {"type": "run.cancel"}]},
    {"frame": "ack", "idempotency_key": "never-sent", "seq": 1, "duplicate": False},
    {"frame": "ack"},
    {"frame": "error", "code": "internal", "message": "About nothing in particular."},
)
_NOT_UNDONE = ("space.", "agent.", "membership.", "role.", "harness.", "person.removed")


@dataclass
class Trap:
    """Trouble that is waiting to happen. `caught` is what it has happened to so far."""

    match: Match
    left: int
    code: str
    caught: list[Json]


class Trouble:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._traps: dict[str, list[Trap]] = defaultdict(list)

    def cut_sockets(self) -> None:
        """Drop every socket, with no close frame."""
        for session in self._sessions():
            session.cut()

    def half_open(self) -> None:
        """Leave every socket open, but deaf and silent for good, as after a laptop's sleep."""
        for session in self._sessions():
            session.go_silent()

    def too_far_behind(self) -> None:
        for session in self._sessions():
            session.fall_behind()

    def restore(self, seq: int) -> None:
        """Come back from a backup that was made when `len(chips.log)` was `seq`.

        Later events are forgotten, and their numbers are given out again. Only talk and
        levels are undone.
        A room's `messages`, `replies` and `runs` stay whole, as the record of what people saw.
        """
        workspace = self._workspace
        for event in workspace.log[seq:]:
            if event["type"].startswith(_NOT_UNDONE) or _sets_more_than_a_level(event):
                raise ValueError(f"The stand-in cannot undo {event['type']}.")
        self.cut_sockets()
        del workspace.log[seq:]
        for harness in workspace.harnesses:
            harness.policy.levels = {}
            for event in (event for event in workspace.log if event["type"] == "policy.updated"):
                workspace.autonomy_cap = event["workspace_max_autonomy"]
                if event["harness_id"] == harness.id:
                    harness.policy.levels[event.get("space_id")] = event["policy"]["autonomy"]
        workspace.keys = {key: e for key, e in workspace.keys.items() if e["seq"] <= seq}
        for run in [run for run in workspace.runs.values() if run.events[0]["seq"] > seq]:
            del workspace.runs[run.id]
            run.room.live_runs.pop(run, None)
            if run.lane:
                del workspace.lanes[run.lane.id]
        for room in workspace.rooms.values():
            room.events[:] = [event for event in room.events if event["seq"] <= seq]
            room.lines[:] = [event for event in room.lines if event["seq"] <= seq]
            room.marks = {member: min(mark, seq) for member, mark in room.marks.items()}

    def send(self, *frames: Json | str | bytes) -> None:
        """Send these frames as they are; with none, a set of malformed and unknown ones."""
        for session in self._sessions():
            for frame in frames or NONSENSE:
                session.send(frame)

    def lose_acks(self, match: Match = None, times: int = 1) -> Trap:
        """Apply the next matching events, but send no `ack`. Their echo still arrives."""
        return self._set("ack", match, times)

    def swallow(self, match: Match = None, times: int = 1) -> Trap:
        """Neither apply nor answer the next matching events, as a server fault does."""
        return self._set("swallow", match, times)

    def refuse(self, match: Match = None, times: int = 1, code: str = "invalid_event") -> Trap:
        return self._set("refuse", match, times, code)

    def fail_requests(self, route: str, times: int = 1, code: str = "internal") -> Trap:
        """Answer the next requests whose "METHOD /path" contains `route` with this error."""
        return self._set("http", lambda request: route in request["route"], times, code)

    def lose_answers(self, route: str, times: int = 1) -> Trap:
        """Carry out the next such requests, a push for one, but cut each off unanswered."""
        return self._set("answer", lambda request: route in request["route"], times)

    def expire_uploads(self) -> None:
        """Let every unfinished upload slot run out now."""
        for file in self._workspace.files.by_id.values():
            file.expires_at = 0

    def clear(self) -> None:
        for traps in self._traps.values():
            traps.clear()

    def loses_ack_of(self, event: Json) -> bool:
        return self._spring("ack", event) is not None

    def loses_answer_to(self, route: str) -> bool:
        return self._spring("answer", {"route": route}) is not None

    def swallows(self, event: Json) -> bool:
        return self._spring("swallow", event) is not None

    def refusal_of(self, event: Json) -> Refused | None:
        trap = self._spring("refuse", event)
        return Refused(trap.code, "The stand-in was told to refuse this.") if trap else None

    def failure_of(self, route: str) -> Refused | None:
        trap = self._spring("http", {"route": route})
        if trap is None:
            return None
        wait = {"retry_after_seconds": 1} if trap.code == "rate_limited" else {}
        return Refused(trap.code, "The stand-in was told to fail this.", since=None, **wait)

    def _sessions(self) -> list[Session]:
        return [session for harness in self._workspace.harnesses for session in harness.sessions]

    def _set(self, kind: str, match: Match, times: int, code: str = "") -> Trap:
        self._traps[kind].append(Trap(match, times, code, []))
        return self._traps[kind][-1]

    def _spring(self, kind: str, event: Json) -> Trap | None:
        for trap in self._traps[kind]:
            if (
                trap.match(event)
                if callable(trap.match)
                else trap.match in (None, event.get("type"))
            ):
                trap.caught.append(event)
                trap.left -= 1
                if trap.left <= 0:
                    self._traps[kind].remove(trap)
                return trap
        return None


def _sets_more_than_a_level(event: Json) -> bool:
    policy = event.get("policy", {})
    ruled = policy.get("rules") or {"chips_rules", "hold", "mode"} & policy.keys()
    return bool(ruled) or event["type"] == "policy.workspace_updated"
