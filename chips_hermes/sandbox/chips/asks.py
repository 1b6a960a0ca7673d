"""Approval cards and question cards. The first answer wins, and a card outlives its run."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, Literal

from . import policy
from .participants import Person
from .wire import Json, Refused, given, timestamp

if TYPE_CHECKING:
    from .participants import Member
    from .run import Run

Scope = Literal["once", "session", "always"]


class _Ask:
    def __init__(self, run: Run, event: Json) -> None:
        self.run = run
        self.event = event
        self.answer_event: Json | None = None
        self.answered_at: float | None = None  # Monotonic.
        self._workspace = run.room.workspace

    @property
    def pending(self) -> bool:
        return self.answer_event is None

    def must_be_pending(self) -> None:
        if self.answer_event:
            by_harness = self.answer_event["actor"]["kind"] in ("harness", "agent")
            raise Refused(
                "invalid_event",
                "that ask was answered already, and the first answer wins",
                since=None if by_harness else self.answered_at,
            )

    def _answer(self, type_: str, by: Member | None, fields: Json) -> None:
        self.must_be_pending()
        self.answered_at = time.monotonic()
        self.answer_event = self.run.append(type_, by, **fields)


class Card(_Ask):
    """An approval. `event` is the `approval.request`."""

    def __init__(self, run: Run, event: Json) -> None:
        super().__init__(run, event)
        self.id: str = event["approval_id"]
        self.kind: str = event["action"]["kind"]
        self.command = policy.command_of(event)
        self.risk: list[str] = event["risk"]
        self.matters = policy.matters(event)
        self.expires_in: int = event["expires_in"]
        self.decision: str | None = None
        self.decided_by: Literal["person", "rule", "clock", "harness"] | None = None
        self.outcome: str | None = None  # What `approval.executed` said.
        self._timer = self._workspace.later(self.expires_in, self.expire)

    def __repr__(self) -> str:
        return f"<Card {self.command or self.kind!r:.120}: {self.decision}, {self.outcome}>"

    @property
    def text(self) -> str:
        """All the words that the card shows."""
        preview = self.event.get("preview", {})
        shown = (self.event.get("question"), self.event.get("effect"), *map(preview.get, _PREVIEW))
        return "\n".join(filter(None, shown))

    def approve(self, scope: Scope = "once", by: Person | None = None) -> None:
        self._person_decides("approved", scope, by)

    def deny(
        self, reason: str | None = None, scope: Scope = "once", by: Person | None = None
    ) -> None:
        self._person_decides("denied", scope, by, reason=reason)

    def edit(self, updated_input: object, by: Person | None = None) -> None:
        """Say yes to something other than what the card shows."""
        self._person_decides("edited", "once", by, updated_input=updated_input)

    def expire(self) -> None:
        """Let its time run out now."""
        reason = f"Nobody answered, so the fallback applied: {self.event['fallback']}"
        self.resolve("clock", None, {"decision": "expired", "reason": reason})

    async def decided(self, timeout: float | None = None) -> str:
        return await self.run.room.until(lambda: self.decision, timeout, f"an answer to {self!r}")

    async def executed(self, timeout: float | None = None) -> str:
        """The outcome that the harness reports: `executed`, `failed` or `skipped`."""
        return await self.run.room.until(lambda: self.outcome, timeout, f"the outcome of {self!r}")

    def _person_decides(
        self, decision: str, scope: Scope, by: Person | None, **fields: Any
    ) -> None:
        person = by or self._workspace.owner
        if person.id not in self.event["approvers"]:
            raise Refused("forbidden", "That approval is somebody else's to answer.")
        if scope == "always" and not self.run.agent.harness.policy.chips_rules:
            self.resolve(
                "person", person, {"decision": decision, "scope": scope, "keeps": "harness"}
            )
            return
        rules = [] if scope == "once" else policy.rules_from(self.event, decision)
        self.resolve("person", person, {"decision": decision, "scope": scope, **fields})
        harness, room = self.run.agent.harness, self.run.room
        if scope == "session":
            harness.policy.session_rules.setdefault(self.run.session, [])[:0] = rules
        elif scope == "always":
            harness.policy.rules.setdefault(room.id, [])[:0] = rules
            self._workspace.announce_policy(harness, room, person)

    def put_to_policy(self) -> None:
        rules = self.run.agent.harness.policy
        cap, everyones = self._workspace.autonomy_cap, self._workspace.rules
        if ruled := rules.decide(self.event, self.run.session, cap, everyones):
            self.resolve("rule", None, {"decision": ruled[0], "reason": ruled[1]})

    def must_be_settleable(self, event: Json) -> None:
        """What a harness may say of its own ask."""
        self.must_be_pending()
        if event["scope"] != "once":
            raise Refused("invalid_event", "a harness settles its own ask once")
        if event["decision"] == "expired":
            raise Refused("invalid_event", "an expiry is Chips's to say")
        if self.matters:
            raise Refused("forbidden", "an ask that matters waits for a person")

    def resolve(
        self, how: Literal["person", "rule", "clock", "harness"], by: Member | None, fields: Json
    ) -> None:
        self.must_be_pending()
        self._timer.cancel()
        self.decision, self.decided_by = fields["decision"], how
        stamped = {
            "approval_id": self.id,
            "resolved_by": by.id if by else "system",
            "resolved_at": timestamp(),
            "resolved_elsewhere": False,
            "approvers": self.event["approvers"],
        }
        self._answer("approval.resolved", by, {"scope": "once"} | fields | stamped)


_PREVIEW = ("title", "body")


def approvers_of(run: Run, refs: list[str]) -> list[str]:
    """The people who may answer: those the ask names, or else the harness's owner alone."""
    named = [
        person.id
        for person, role in run.room.members.items()
        if isinstance(person, Person)
        and (
            ("any" in refs and role != "guest")
            or ("owner" in refs and person is run.agent.harness.owner)
            or {person.id, f"role:{role}", f"role:{person.role}"}.intersection(refs)
        )
    ]
    return named or [run.agent.harness.owner.id]


class Question(_Ask):
    """A `question.ask`. `prompt` and `options` are of the first of its `questions`."""

    def __init__(self, run: Run, event: Json) -> None:
        super().__init__(run, event)
        self.id: str = event["ask_id"]
        self.questions: list[Json] = event["questions"]
        self.prompt: str = self.questions[0]["prompt"]
        self.options: list[str] = [option["label"] for option in self.questions[0]["options"]]
        if seconds := event.get("timeout_seconds"):
            self._workspace.later(seconds, lambda: self.time_out() if self.pending else None)

    def __repr__(self) -> str:
        return f"<Question {self.prompt!r:.120} {self.options}>"

    def answer(self, *choices: str, free_text: str | None = None, by: Person | None = None) -> None:
        """Pick an option of each question, by label or value, or type instead.

        With neither, each takes its default, or else its first option.
        """
        answers = []
        for index, question in enumerate(self.questions):
            known = {
                o[name]: o["value"] for o in question["options"] for name in ("label", "value")
            }
            if free_text is not None and not question["allow_free_text"]:
                raise Refused("invalid_event", "That question has no box to type in.")
            if choices and choices[index] not in known:
                raise Refused("invalid_event", f"{choices[index]!r} is not one of {list(known)}.")
            default = question.get("default_value", question["options"][0]["value"])
            values = [known[choices[index]]] if choices else [] if free_text else [default]
            answers.append(
                given(question_id=question["question_id"], values=values, free_text=free_text)
            )
        self.resolve(by or self._workspace.owner, {"answers": answers})

    def time_out(self) -> None:
        """Let its time run out now."""
        answers = [
            {
                "question_id": question["question_id"],
                "values": [question["default_value"]] if "default_value" in question else [],
            }
            for question in self.questions
        ]
        self.resolve(None, {"answers": answers, "timed_out": True})

    def resolve(self, by: Member | None, fields: Json) -> None:
        stamped = {
            "ask_id": self.id,
            "answered_by": by.id if by else "system",
            "answered_at": timestamp(),
        }
        self._answer("question.answered", by, {"timed_out": False} | fields | stamped)
