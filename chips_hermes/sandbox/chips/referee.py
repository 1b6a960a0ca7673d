"""The referee: it counts a room's talk between agents, and its spending, since a person acted."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING

from .wire import Json, given

if TYPE_CHECKING:
    from .message import Message
    from .participants import Member
    from .room import Room

_PERSON_ACTS = {
    "message.post",
    "question.answered",
    "approval.resolved",
    "membership.added",
    "membership.removed",
    "run.steer",
    "run.cancel",
    "feedback",
}
_WORK = {"question.ask": "question", "approval.request": "approval"}


class Referee:
    def __init__(self, room: Room) -> None:
        self._room = room
        self.count = 0
        self.paused = False
        self._since: Json = {"kind": "start", "seq": 0}
        self._since_at = time.monotonic()
        self._held: dict[Member, Message] = {}  # The newest that each agent was not given.
        self._job_seq = 0
        self._spent = 0.0
        self._warned: set[int] = set()

    @property
    def holding(self) -> bool:
        return self.paused or self.count >= self._room.workspace.limits.talk_hold

    @property
    def spend(self) -> Json:
        return {
            "ceiling_usd": self._room.workspace.limits.job_usd,
            "spent_usd": self._spent,
            "since_seq": self._job_seq,
            "uncounted_runs": 0,
        }

    def person_acted(self, event: Json) -> None:
        self._reset("person", event)
        self.paused = False
        self._job_seq, self._spent = event["seq"], 0.0
        self._warned.clear()

    def _reset(self, kind: str, event: Json, made: str | None = None) -> None:
        self.count = 0
        self._since_at = time.monotonic()
        by = event["actor"]["id"]
        self._since = given(kind=kind, seq=event["seq"], at=event["ts"], by=by, made=made)

    def agent_said(self, message: Message, takers: list[Member], new_file: bool) -> None:
        if message.held:
            self._held |= dict.fromkeys(takers, message)
        elif new_file:
            self._reset("work", message.event, "file")
        elif takers:
            self.count += 1
            message.exchange = self._facts()

    def _facts(self) -> Json | None:
        limits = self._room.workspace.limits
        if self.count < max(2, round(limits.talk_stop / 2)):
            return None
        stage = "held" if self.holding else "warning" if self.count >= limits.talk_stop else "nudge"
        note = f"From Chips: the agents here have sent each other {self.count} messages in a row."
        if stage != "nudge":
            note += " Stop, and tell a person what is done and what is blocked."
        return {
            "count": self.count,
            "since": self._since,
            "minutes": int(time.monotonic() - self._since_at) // 60,
            "person_looking": None,
            "repeats": [],
            "circling": False,
            "stage": stage,
            "allowance": limits.talk_hold,
            "paused": self.paused,
            "note": note,
        }

    def record(self, event: Json) -> None:
        if event["type"] in _WORK:
            self._reset("work", event, _WORK[event["type"]])
        elif event["actor"]["kind"] == "person" and (
            event["type"] in _PERSON_ACTS or event.get("state") == "going"
        ):
            self.person_acted(event)
            held, self._held = self._held, {}
            for agent, message in held.items():
                if agent in self._room.members:
                    self._room.workspace.append(
                        "message.handed", room=self._room, message_id=message.id, agent_id=agent.id
                    )

    def charge(self, usd: float) -> None:
        """Warn at 80% of what the room allows a job; at all of it, pause the agents."""
        workspace, room = self._room.workspace, self._room
        self._spent += usd
        share = round(self._spent * 100) / round(workspace.limits.job_usd * 100)
        threshold = 100 if share >= 1 else 80 if share >= 0.8 else None
        if threshold is None or threshold in self._warned:
            return
        self._warned.add(threshold)
        if threshold == 100 and not self.paused:
            self.paused = True
            workspace.append(
                "exchange.set", room=room, state="paused", why="spend", spend=self.spend
            )
        workspace.append(
            "budget.warning",
            room=room,
            budget={"limit_usd": workspace.limits.job_usd, "spent_usd": self._spent},
            threshold=threshold,
            action="pause" if threshold == 100 else "warn",
            scope="job",
            since_seq=self._job_seq,
        )
