"""Whether an ask needs a person. Chips never sees the tool call: it trusts what the ask declares.

Commands are read more simply than Chips reads them: by `shlex`, and without following one
command into another.
"""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from .wire import Json, Refused

_HOT_RISKS = {"external", "external_communication", "destructive", "financial", "credential"}
_READS = {"read", "list", "get", "search", "fetch", "view", "lookup", "query"}
# Level 2 leaves these to a person, whatever the ask declares.
_ALWAYS_ASKED = re.compile(
    r"(?<![\w.-])(rm|rmdir|dd|mkfs|sudo|su|doas|ssh|scp|rsync|curl|wget|shutdown|reboot"
    r"|git (push|reset|clean)|(npm|pnpm|yarn) publish|kubectl delete|-delete)(?![\w-])"
)
# No standing yes is given for those, nor for these.
_ANSWERED_ONCE = re.compile(
    r"(chmod|chown|kill|killall|pkill|cp|mv|tee|truncate|eval|exec|xargs|env|nohup|timeout|watch"
    r"|sed -i|(ba|z)?sh -c|python3? -c|(node|perl|ruby) -e)( |$)"
)
_TAKES_A_VERB = re.compile(r"git|p?npm|yarn|cargo|go|docker|gh|pip3?|uv|make|node|python3?|(ba)?sh")


def matters(ask: Json) -> bool:
    action = ask["action"]
    flagged = action.get("external") or action.get("irreversible") or action.get("money_usd")
    return bool(flagged or _HOT_RISKS.intersection(ask["risk"]))


def command_of(ask: Json) -> str | None:
    arguments = ask["action"].get("input")
    command = arguments.get("command") if isinstance(arguments, dict) else None
    if isinstance(command, list) and all(isinstance(word, str) for word in command):
        command = shlex.join(command)
    return command if isinstance(command, str) and command.strip() else None


def _standing_parts(command: str) -> list[list[str]] | None:
    """A command's parts, as words; None when no standing answer can cover it."""
    if re.search(r"[<>(){}$`]", command) or _ALWAYS_ASKED.search(command):
        return None
    lexer = shlex.shlex(command.replace("\n", ";"), posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    parts: list[list[str]] = [[]]
    try:
        for word in lexer:
            if word in ("&&", "||", ";", "|"):
                parts.append([])
            else:
                parts[-1].append(word)
    except ValueError:
        return None
    parts = [part for part in parts if part]
    for program, *words in parts:
        line = " ".join([PurePosixPath(program).name, *words])
        if "&" in words or "=" in program or _ANSWERED_ONCE.match(line):
            return None
    return parts


def rules_from(ask: Json, decision: str) -> list[Json]:
    """The rules that This session or Always makes of an answer."""
    if matters(ask):
        raise Refused("invalid_event", "An ask that matters is answered once.")
    rule = {"match": ask["action"]["kind"], "decision": "deny" if decision == "denied" else "allow"}
    command = command_of(ask)
    if command is None:
        return [rule | {"when": {}}]
    parts = _standing_parts(command)
    if parts is None:
        raise Refused("invalid_event", f"This command is answered once: {command}")
    return [rule | {"when": {"starts_with": _start(part)}} for part in parts]


def _start(part: list[str]) -> list[str]:
    flag = len(part) > 1 and re.fullmatch("--?[A-Za-z][A-Za-z-]*", part[1])
    return part[:2] if flag or _TAKES_A_VERB.fullmatch(part[0]) else part[:1]


@dataclass
class Policy:
    """One harness's dial and rules. The key None is everywhere; any other is a room's id."""

    levels: dict[str | None, int] = field(default_factory=lambda: {None: 1})
    rules: dict[str | None, list[Json]] = field(default_factory=dict)
    # Off, Chips answers no ask and keeps no "always". A new harness in Chips starts so.
    chips_rules: bool = True
    session_rules: dict[str, list[Json]] = field(default_factory=dict)
    _announced: bool | None = None

    def level(self, space_id: str | None) -> int:
        return self.levels.get(space_id, self.levels[None])

    def wire(self, space_id: str | None = None) -> Json:
        return {"autonomy": self.level(space_id), "rules": list(self.rules.get(space_id, []))}

    def announcement(self, space_id: str | None) -> Json:
        """As an event has it. The switch is there only when it has just been turned."""
        if space_id or self.chips_rules == self._announced:
            return self.wire(space_id)
        self._announced = self.chips_rules
        return self.wire() | {"chips_rules": self.chips_rules}

    def decide(
        self, ask: Json, session: str, cap: int, workspace_rules: Sequence[Json] = ()
    ) -> tuple[str, str] | None:
        """`approved` or `denied`, and why; None when a person must answer."""
        if not self.chips_rules:
            return None
        level = min(self.level(ask["space_id"]), cap)
        rules = [
            *workspace_rules,
            *self.session_rules.get(session, []),
            *self.rules.get(ask["space_id"], []),
            *self.rules.get(None, []),
        ]
        ruled = _ruling([r for r in rules if r["match"] == ask["action"]["kind"]], ask)
        if ruled == "ask":
            return None
        if ruled == "deny":
            return "denied", "A standing answer says no."
        if ruled == "allow" and level >= 1 and cap >= 2 and not matters(ask):
            return "approved", "A standing answer says yes."
        allowed = (
            False,
            ask["action"]["kind"].rpartition(".")[2] in _READS and not matters(ask),
            not matters(ask) and not _ALWAYS_ASKED.search(command_of(ask) or ""),
            True,
        )[level]
        return ("approved", f"Level {level} lets it through.") if allowed else None


def _ruling(rules: list[Json], ask: Json) -> str | None:
    whole = next((rule["decision"] for rule in rules if not rule["when"]), None)
    if whole or not rules:
        return whole
    said = {
        next((r["decision"] for r in rules if _begins(part, r["when"]["starts_with"])), None)
        for part in _standing_parts(command_of(ask) or "") or []
    }
    return "deny" if "deny" in said else "allow" if said == {"allow"} else None


def _begins(part: list[str], start: list[str]) -> bool:
    return part[: len(start)] == start
