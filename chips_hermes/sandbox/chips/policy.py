"""Whether an ask needs a person. Chips never sees the tool call: it trusts what the ask declares.

The reasons are in Chips's own form, since only they tell a harness what answered.
"""

from __future__ import annotations

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import TYPE_CHECKING

from . import commands
from .wire import Json, Refused, given, timestamp

if TYPE_CHECKING:
    from .participants import Person

Verdict = tuple[str, str]  # "allow", "ask" or "deny", and why.

HOLD_REASON = "its asks are off"
_HOT_RISKS = {"external", "external_communication", "destructive", "financial", "credential"}
_READS = {"read", "list", "get", "search", "fetch", "view", "lookup", "query"}
_LEVEL_REASONS = {
    1: "L1 · Ask first: reads are free",
    2: "L2 · Ask when it matters: runs and shows up in the receipt",
    3: "L3 · Autonomous, report back: runs end to end and reports back",
}
_HARNESS = "the harness's policy"


def matters(ask: Json) -> bool:
    action = ask["action"]
    flagged = action.get("external") or action.get("irreversible") or action.get("money_usd")
    return bool(flagged or _HOT_RISKS.intersection(ask["risk"]))


def command_of(ask: Json) -> str | None:
    command = commands.command_of(ask["action"])
    return command if command is None or isinstance(command, str) else shlex.join(command)


def why_answered_once(ask: Json) -> str | None:
    """Say why an ask takes neither This session nor Always, whoever would keep the answer."""
    if matters(ask):
        return "An ask that matters is answered once."
    command = commands.command_of(ask["action"])
    why = commands.why_answered_once(command) if command else None
    return f"A command {why} is answered once." if why else None


def rules_from(
    ask: Json, decision: str, by: Person | None = None, scope: str = "always"
) -> list[Json]:
    """Make the rules of a standing answer: one for each part's start, or one for the whole kind."""
    action, now = ask["action"], timestamp()
    flags = given(external=action.get("external"), irreversible=action.get("irreversible"))
    reason = (
        f"{by.name if by else 'Someone'} said always, on"
        if scope == "always"
        else "decided for this session at"
    )
    rule = {
        "match": action["kind"],
        "decision": "deny" if decision == "denied" else "allow",
        "reason": f"{reason} {now}",
        "made_at": now,
    } | given(made_by=by and by.id)
    command = commands.command_of(action)
    if command is None:
        return [rule | {"when": flags}]
    starts = map(commands.start_of, commands.parts_of(command) or [])
    return [rule | {"when": flags | {"starts_with": start}} for start in starts]


def written_rule(match: str, decision: str, by: Person) -> Json:
    if decision == "allow" and ("*" in match or commands.runs_a_shell(match)):
        raise Refused("invalid_event", "No rule lets everything through, or every command.")
    made = {"made_by": by.id, "made_at": timestamp()}
    return {"match": match, "when": {}, "decision": decision} | made


def _covers(rule: Json) -> tuple[str, Json]:
    return rule["match"], rule["when"]


def _has_time_left(hold: Json) -> bool:
    return "until" not in hold or bool(hold["until"] > timestamp())


@dataclass
class Policy:
    """One harness's dial and rules. The key None is everywhere; any other is a room's id."""

    levels: dict[str | None, int] = field(default_factory=lambda: {None: 1})
    rules: dict[str | None, list[Json]] = field(default_factory=dict)
    chips_rules: bool | None = None  # The switch. None until a person turns it.
    session_rules: dict[str, list[Json]] = field(default_factory=dict)  # A session is one run.
    hold: Json | None = None  # Stop asking.
    mode: Json | None = None  # A person's pick. It stays here when its time is up.
    held_yeses: dict[tuple[str, str], Json] = field(default_factory=dict)  # By room and agent.
    _announced: bool | None = None

    def level(self, space_id: str | None) -> int:
        return self.levels.get(space_id, self.levels[None])

    def is_on(self, workspace_rules: Sequence[Json]) -> bool:
        """Say whether Chips answers any ask. A switch never turned is on once anything is set."""
        if self.chips_rules is not None:
            return self.chips_rules
        has_rules = any(self.rules.values()) or bool(workspace_rules)
        return has_rules or max(self.levels.values()) > 1 or self.hold is not None

    def wire(self, space_id: str | None = None) -> Json:
        return {"autonomy": self.level(space_id), "rules": list(self.rules.get(space_id, []))}

    def announcement(self, space_id: str | None) -> Json:
        """As an event has it. The switch is there only when it has just been turned."""
        if space_id or self.chips_rules == self._announced:
            return self.wire(space_id)
        self._announced = self.chips_rules
        return self.wire() | {"chips_rules": self.chips_rules}

    def keep_always(self, space_id: str | None, rules: list[Json]) -> bool:
        """Put an Always's rules first, each in place of its twin. Say whether any was new."""
        kept = self.rules.get(space_id, [])
        said = [(_covers(rule), rule["decision"]) for rule in kept]
        fresh = [rule for rule in rules if (_covers(rule), rule["decision"]) not in said]
        replaced = [_covers(rule) for rule in fresh]
        self.rules[space_id] = fresh + [rule for rule in kept if _covers(rule) not in replaced]
        return bool(fresh)

    def end_held_yeses(self) -> list[tuple[str, str]]:
        """End every yes that holds on. Give the room and the agent of each that had time left."""
        ended = [where for where, held in self.held_yeses.items() if _has_time_left(held)]
        self.held_yeses.clear()
        return ended

    def decide(
        self,
        ask: Json,
        session: str,
        cap: int,
        workspace_rules: Sequence[Json] = (),
        agent: str = "",
    ) -> tuple[str, str] | None:
        """Give Chips's own answer, `approved` or `denied`, and why. None leaves it to a person."""
        if not self.is_on(workspace_rules):
            return None
        room = ask["space_id"]
        level = min(self.level(room), cap)
        may_allow = level >= 1 and cap >= 2
        standing = [*self.rules.get(room, []), *self.rules.get(None, [])]
        rules = self.session_rules.get(session, []) + standing
        verdict = (
            _by_rules(workspace_rules, ask, "the workspace", may_allow=True)
            or _by_rules(rules, ask, _HARNESS, may_allow)
            or (self._by_hold(ask, agent) if may_allow else None)
            or _by_level(level, ask)
        )
        if verdict is None or verdict[0] == "ask":
            return None
        return "approved" if verdict[0] == "allow" else "denied", verdict[1]

    def _by_hold(self, ask: Json, agent: str) -> Verdict | None:
        if _is_left_to_a_person(ask):
            return None
        held = self.held_yeses.get((ask["space_id"], agent))
        if held is not None and _has_time_left(held) and not matters(ask):
            return "allow", f"allowed by a person until {held.get('until', 'they stop it')}"
        if (
            self.hold
            and _has_time_left(self.hold)
            and (self.hold.get("matters") or not matters(ask))
        ):
            until = self.hold.get("until")
            return "allow", f"{HOLD_REASON} until {until}" if until else HOLD_REASON
        return None


def _is_left_to_a_person(ask: Json) -> bool:
    command = commands.command_of(ask["action"])
    return command is not None and commands.is_left_to_a_person(command)


def _by_level(level: int, ask: Json) -> Verdict | None:
    allowed = (
        False,
        ask["action"]["kind"].rpartition(".")[2] in _READS and not matters(ask),
        not matters(ask) and not _is_left_to_a_person(ask),
        True,
    )[level]
    return ("allow", _LEVEL_REASONS[level]) if allowed else None


def _by_rules(rules: Sequence[Json], ask: Json, whose: str, may_allow: bool) -> Verdict | None:
    """Ask one owner's rules. A no comes before a yes, and no yes covers an ask that matters."""
    command = commands.command_of(ask["action"])
    parts = (commands.parts_of(command) if command else None) or []
    speaking = [
        rule
        for rule in rules
        if fnmatchcase(ask["action"]["kind"], rule["match"])
        and not (rule["decision"] == "allow" and matters(ask))
    ]
    for_kind = [rule for rule in speaking if "starts_with" not in rule["when"]][:1]
    for_parts = [[rule for rule in speaking if _begins(part, rule)] for part in parts]
    for rule in [*(rule for found in for_parts for rule in found), *for_kind]:
        if rule["decision"] != "allow":
            return _ruled(rule, whose)
    if not may_allow:
        return None
    if for_parts and all(for_parts) and why_answered_once(ask) is None:
        starts = ", ".join(" ".join(found[0]["when"]["starts_with"]) + " …" for found in for_parts)
        return "allow", f"every part of the command is allowed always ({starts}), by {whose}"
    return _ruled(for_kind[0], whose) if for_kind else None


def _begins(part: list[str], rule: Json) -> bool:
    start = rule["when"].get("starts_with")
    return start is not None and part[: len(start)] == start


def _ruled(rule: Json, whose: str) -> Verdict:
    return rule["decision"], rule.get("reason", f"{rule['match']} → {rule['decision']}, by {whose}")
