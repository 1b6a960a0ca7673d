"""Approval cards and question cards. The first answer wins, and a card outlives its run."""

from __future__ import annotations

import time
from typing import TYPE_CHECKING, Any, Literal

from . import policy
from .participants import Person
from .wire import Json, Refused, given, timestamp, units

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
        self.lasts: str | None = event.get("lasts")  # Words on the card, which change no choice.
        self.approvers: list[str] = event["approvers"]
        self.risk: list[str] = event["risk"]
        self.matters = policy.matters(event)
        self.expires_in: int = event["expires_in"]
        self.decision: str | None = None
        self.decided_by: Literal["person", "rule", "clock", "harness"] | None = None
        self.reason: str | None = None
        self.outcome: str | None = None  # What `approval.executed` said.
        self._expires_at = timestamp(self.expires_in)
        self._timer = self._workspace.later(self.expires_in, self.expire)

    def __repr__(self) -> str:
        return f"<Card {self.command or self.kind!r:.120}: {self.decision}, {self.outcome}>"

    @property
    def text(self) -> str:
        """All the words that the card shows."""
        preview = self.event.get("preview", {})
        shown = (self.event.get("question"), self.event.get("effect"), *map(preview.get, _PREVIEW))
        return "\n".join(filter(None, shown))

    @property
    def offers(self) -> list[str]:
        """The lengths of yes that the apps show. Chips still takes `session`, but none shows it."""
        offers = ["once"]
        if self._rules_are_on and not self.matters:
            offers.append("hour")
        if policy.why_answered_once(self.event) is None:
            offers.append("always")
        return offers

    @property
    def _rules_are_on(self) -> bool:
        return self.run.agent.harness.policy.is_on(self._workspace.rules)

    def approve(
        self, scope: Scope = "once", by: Person | None = None, *, everywhere: bool = False
    ) -> None:
        """Say yes. `everywhere` widens an `always` from this room to every room."""
        if everywhere:
            (by or self._workspace.owner).must_administer("give an Always for every space")
            if scope != "always":
                raise Refused("invalid_event", "Every space is said of an Always.")
        self._person_decides("approved", scope, by, everywhere=everywhere or None)

    def let_it_work(self, minutes: int | None = None, by: Person | None = None) -> None:
        """Say yes, and have Chips say it to this agent here for some minutes, or until stopped."""
        if "hour" not in self.offers:
            raise Refused(
                "invalid_event",
                "A yes holds on only with Chips's rules on, and never for an ask that matters.",
            )
        if minutes is not None and not 5 <= minutes <= 240:
            raise Refused("invalid_event", "A yes holds on for 5 to 240 minutes.")
        lasting = {"for_minutes": minutes} if minutes else {"until_stopped": True}
        self._person_decides("approved", "once", by, **lasting)
        held = {"until": timestamp(minutes * 60)} if minutes else {}
        self.run.agent.harness.policy.held_yeses[self.run.room.id, self.run.agent.id] = held

    def deny(
        self, reason: str | None = None, scope: Scope = "once", by: Person | None = None
    ) -> None:
        self._person_decides("denied", scope, by, reason=reason)

    def edit(self, updated_input: object, by: Person | None = None) -> None:
        """Say yes to something other than what the card shows."""
        self._person_decides("edited", "once", by, updated_input=updated_input)

    def expire(self) -> None:
        """Let its time run out now."""
        fallback = self.event["fallback"]
        reason = f"nobody answered by {self._expires_at}, so the fallback applied: {fallback}"
        key = {"idempotency_key": f"{self.id}-expired"}
        self.resolve("clock", None, {"decision": "expired", "reason": reason} | key)

    async def decided(self, timeout: float | None = None) -> str:
        return await self.run.room.until(lambda: self.decision, timeout, f"an answer to {self!r}")

    async def executed(self, timeout: float | None = None) -> str:
        """The outcome that the harness reports: `executed`, `failed` or `skipped`."""
        return await self.run.room.until(lambda: self.outcome, timeout, f"the outcome of {self!r}")

    def _person_decides(
        self, decision: str, scope: Scope, by: Person | None, **fields: Any
    ) -> None:
        person = by or self._workspace.owner
        if units(fields.get("reason") or "") > 4000:
            raise Refused("invalid_event", "A reason is 4,000 UTF-16 units at most.")
        self.must_be_pending()
        if scope != "once" and (why := policy.why_answered_once(self.event)):
            raise Refused("invalid_event", why)
        if not self._may_answer(person):
            raise Refused("forbidden", "That approval is somebody else's to answer.")
        keeps = "harness" if scope == "always" and not self._rules_are_on else None
        answer = {"decision": decision, "scope": scope, "keeps": keeps, **fields}
        self.resolve("person", person, answer)
        if scope == "once" or keeps:
            return
        harness = self.run.agent.harness
        rules = policy.rules_from(self.event, decision, person, scope)
        if scope == "session":
            harness.policy.session_rules.setdefault(self.run.id, [])[:0] = rules
        else:
            room = None if fields.get("everywhere") else self.run.room
            if harness.policy.keep_always(room.id if room else None, rules):
                self._workspace.announce_policy(harness, room, person, by_chips=True)

    def _may_answer(self, person: Person) -> bool:
        role_here = self.run.room.members.get(person)
        if person.removed or (person.role == "guest" and role_here is None):
            return False
        if self.approvers:
            return person.id in self.approvers
        return role_here is not None and "guest" not in (role_here, person.role)

    def put_to_policy(self) -> None:
        run, workspace = self.run, self._workspace
        cap, policy = workspace.autonomy_cap, run.agent.harness.policy
        if ruled := policy.decide(self.event, run.id, cap, workspace.rules, run.agent.id):
            key = {"idempotency_key": f"{self.id}-policy"}
            self.resolve("rule", None, {"decision": ruled[0], "reason": ruled[1]} | key)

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
        self.decision, self.decided_by, self.reason = fields["decision"], how, fields.get("reason")
        stamped = {
            "approval_id": self.id,
            "resolved_by": by.id if by else "system",
            "resolved_at": timestamp(),
            "resolved_elsewhere": False,
            "approvers": self.approvers or None,
        }
        self._answer("approval.resolved", by, {"scope": "once"} | fields | stamped)


_PREVIEW = ("title", "body")


def approvers_of(run: Run, refs: list[str]) -> list[str]:
    """List who may answer. An empty list means anybody in the room but a guest."""
    owner, members = run.agent.harness.owner, run.room.members
    refs = [ref for ref in refs if ref != "lead" and not ref.startswith("hrn_")] or ["owner"]
    if named := [person.id for ref in refs for person in _named_by(ref, run)]:
        return list(dict.fromkeys(named))
    if owner in members:
        return [owner.id]
    if run.lane and run.lane.person in members:
        return [run.lane.person.id]
    return [owner.id] if "owner" in refs else []


def _named_by(ref: str, run: Run) -> list[Person]:
    """Only an id reaches somebody outside the room, and never a guest."""
    members = run.room.members
    here = [member for member in members if isinstance(member, Person)]
    if ref == "owner":
        return [person for person in here if person is run.agent.harness.owner]
    if ref == "any":
        return [person for person in here if "guest" not in (members[person], person.role)]
    if ref.startswith("role:"):
        role = ref.removeprefix("role:")
        return [person for person in here if role in (members[person], person.role)]
    person = run.room.workspace.members.get(ref)
    return (
        [person]
        if isinstance(person, Person) and (person in here or person.role != "guest")
        else []
    )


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
        key = {"idempotency_key": f"{self.id}-timeout"}
        self.resolve(None, {"answers": answers, "timed_out": True} | key)

    def resolve(self, by: Member | None, fields: Json) -> None:
        stamped = {
            "ask_id": self.id,
            "answered_by": by.id if by else "system",
            "answered_at": timestamp(),
        }
        self._answer("question.answered", by, {"timed_out": False} | fields | stamped)
