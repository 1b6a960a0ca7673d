"""Where Chips's dial stands, for the harness and for each room, and which mode is applied.

Chips's hello gives only the harness's own level and rules. A room's, the workspace's cap and rules,
and the switch for Chips's rules are told once, as events, and a room's only to those who are in it
then. So until a room's past has been read from Chips's log, the room is at the strictest level.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property

from pydantic import Field

from chips_hermes.base.record import Record
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.records import Conversation
from chips_hermes.bridge.inbound.guard import (
    ALL_BUT_READS,
    EVERYTHING,
    WHAT_MATTERS,
    Guard,
    Level,
    Mode,
    Pick,
    strictest,
)
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips.credentials import Credentials
from chips_hermes.chips.events import Hello, Policy, PolicyUpdated, Rule
from chips_hermes.store.table import ONLY, Schema, Table

CAPABILITY = "autonomy"
_HARNESS = ""  # The key of the setting that holds where a room has none.
_STRICTEST, _FIRST_LEVEL = 0, 1


class Setting(Record):
    level: int = _FIRST_LEVEL
    strict: bool = False  # One of its rules may ask for more than its level does.
    seq: int = 0  # Of the event that set it.


class Limits(Record):
    """What holds over every setting."""

    cap: int = 2  # The workspace's.
    strict: bool = False  # One of the workspace's rules may ask for more than a level does.
    chips_rules: bool = True  # Nobody has switched Chips's rules off.
    seqs: dict[str, int] = Field(default_factory=dict)  # Of the event that set each of those three.
    known: bool = False  # Their past has been read.
    granted: bool = False  # Chips has shown that the harness has the dial, as its key did not say.


class KnownRoom(Record):
    """Says that a room's past has been read, and that the harness has been in it ever since."""


DIALS = Schema("dials", Setting)
DIAL_LIMITS = Schema("dial_limits", Limits)
DIAL_ROOMS = Schema("dial_rooms", KnownRoom)


@dataclass(frozen=True)
class _Stored:
    """The three tables as last committed. The plugin is told of every room before each run."""

    limits: Limits
    settings: dict[str, Setting]
    known: frozenset[str]


class Dial:
    """Keeps what Chips has said of how much an agent may do unasked."""

    def __init__(self, runtime: Runtime, credentials: Credentials, directory: Directory) -> None:
        self._runtime, self._directory = runtime, directory
        # Only the answer to joining says what was granted. None for a key that came without one.
        grants = credentials.capabilities
        self.granted = None if grants is None else CAPABILITY in grants
        self._settings, self._limits = Table(runtime.db, DIALS), Table(runtime.db, DIAL_LIMITS)
        self._known = Table(runtime.db, DIAL_ROOMS)
        self._pick: Pick | None = None
        self.on_pick: list[Callable[[], None]] = []

    def listen(self, router: Router) -> None:
        router.on(Hello, self._on_hello)
        router.on(PolicyUpdated, self._on_policy)
        self._runtime.hooks.left.add(self._on_left)

    @property
    def pick(self) -> Pick | None:
        """Give the mode that is applied now, if one is."""
        pick = self._pick
        is_over = pick and pick.until is not None and self._runtime.clock.now() >= pick.until
        return None if is_over else pick

    def apply(self, pick: Pick | None) -> None:
        """Have a mode take the place of the harness's level. Its caller stores it."""
        if pick != self._pick:
            self._pick = pick
            self._changed()
            for listener in self.on_pick:
                self._runtime.db.once_committed(listener)

    def rooms(self) -> list[str]:
        """List the rooms whose setting is known."""
        return sorted(self._stored.known)

    def setting(self, space: str | None = None, mode: Mode | None = None) -> Level:
        """Give what holds in a room under a mode, or by the dial alone.

        With no room, give what holds in those that `rooms` does not list.
        """
        if self.granted is not False and (space is None or not self.knows(space)):
            return Level(_STRICTEST, False)
        return self._combine(self._stored.settings.get(space or ""), mode, self._stored.limits.cap)

    def is_ever_at(self, level: int) -> bool:
        """Say whether the harness, or any room, is known to be set to this level."""
        return any(setting.level == level for setting in self._stored.settings.values())

    def usual_setting(self, mode: Mode | None) -> Level:
        """Give the loosest that can hold in a room with no level of its own."""
        limits = self._stored.limits
        return self._combine(None, mode, limits.cap if limits.known else EVERYTHING)

    def guard(self, conversation: Conversation) -> Guard:
        """Give the strictest of what holds in a conversation's room and in its callers'."""
        mode = pick.mode if (pick := self.pick) else None
        rooms = {conversation.space, *conversation.callers}
        dials = {self.setting(room) for room in rooms}
        in_chips = strictest(dials)
        # Below level 2 Chips says yes only by what one room has allowed.
        is_even = len(dials) == 1 and not in_chips.has_rules
        is_even &= in_chips.level is None or in_chips.level >= WHAT_MATTERS
        held = strictest(self.setting(room, mode) for room in rooms)
        return Guard(held, mode, in_chips, is_uneven=len(rooms) > 1 and not is_even)

    def chips_judges(self, conversation: Conversation) -> bool:
        """Say whether a call that the level would let through should be put to Chips.

        Chips's rules are off for a new harness. But a rule or a level of 2 turns them on with no
        event, and only then is a call put to it. So they are off only if someone switched them off.
        """
        return self._stored.limits.chips_rules and self.guard(conversation).defers_to_chips

    def stands(self, conversation: Conversation, rule: str | None, *, flagged: bool) -> bool:
        """Say whether a person's standing yes holds, here and in each caller's room."""
        conversations = self._directory.conversations
        if not any(each.allows(rule) for each in conversations.with_room(conversation)):
            return False
        in_space = conversations.in_space
        return self.guard(conversation).lets_a_yes_stand(flagged=flagged) and all(
            any(each.allows(rule) for each in in_space(room)) for room in conversation.callers
        )

    def _combine(self, own: Setting | None, mode: Mode | None, cap: int) -> Level:
        limits, settings = self._stored.limits, self._stored.settings
        by_mode = Level(ALL_BUT_READS if mode is Mode.CAREFUL else None, False)
        if not (self.granted or (self.granted is None and limits.granted)):
            return by_mode
        everywhere = settings.get(_HARNESS) or Setting(level=_STRICTEST)
        here = own or (Setting(level=EVERYTHING) if mode else everywhere)
        strict = (here.strict or everywhere.strict or limits.strict) and limits.chips_rules
        return strictest([Level(min(here.level, cap), strict), by_mode])

    def knows(self, space: str | None = None) -> bool:
        """Say whether a room's past has been read, or with none the workspace's."""
        return self._stored.limits.known and (space is None or space in self._stored.known)

    def learn(self, past: Iterable[PolicyUpdated], space: str | None = None) -> None:
        """Take in all of a room's past, or of the workspace's. What is newer stays."""
        before = self._stored.limits
        with self._runtime.db.transaction():
            limits = self._read_limits()
            for event in past:
                self._apply(event, limits, is_newest=False)
            if space is None:
                limits.known = True
            else:
                self._known.put(space, KnownRoom())
            self._limits.put(ONLY, limits)
            # Otherwise no other room's setting has changed.
            self._changed(announce=limits != before)

    def learn_grant(self) -> None:
        """Note that Chips lists the dial among what the harness was granted."""
        self._limits.put(ONLY, self._read_limits().model_copy(update={"granted": True}))
        self._changed()

    def forget(self) -> None:
        """Doubt all but what hello said, since Chips has gone back to a backup."""
        for space in self._known.keys():  # noqa: SIM118
            self._known.remove(space)
        for space in set(self._settings.keys()) - {_HARNESS}:
            self._settings.remove(space)
        self._limits.put(ONLY, Limits(granted=self._read_limits().granted))
        self._changed()

    @cached_property
    def _stored(self) -> _Stored:
        settings = self._settings.all()
        unreadable = set(self._settings.keys()) - settings.keys()
        return _Stored(self._read_limits(), settings, frozenset(self._known.keys()) - unreadable)

    def _read_limits(self) -> Limits:
        return self._limits.all().get(ONLY) or Limits()

    def _changed(self, *, announce: bool = True) -> None:
        self._runtime.db.once_committed(lambda: vars(self).pop("_stored", None))
        if announce:
            self._runtime.db.once_committed(self._runtime.hooks.dial_turned.fire)

    def _on_hello(self, hello: Hello) -> None:
        limits = self._read_limits()
        self._keep(_HARNESS, hello.policy.model_copy(update={"autonomy": hello.autonomy}), 0)
        limits.granted |= hello.autonomy != _FIRST_LEVEL
        if hello.policy.chips_rules is not None:
            limits.chips_rules = hello.policy.chips_rules
        self._limits.put(ONLY, limits)
        self._changed()

    def _on_policy(self, event: PolicyUpdated) -> None:
        limits = self._read_limits()
        self._apply(event, limits, is_newest=True)
        self._limits.put(ONLY, limits)
        self._changed()

    def _on_left(self, conversation: str) -> None:
        conversations = self._directory.conversations
        space = conversations[conversation].space
        if space in self._known and not any(each.present for each in conversations.in_space(space)):
            self._known.remove(space)
            self._changed()

    def _apply(self, event: PolicyUpdated, limits: Limits, *, is_newest: bool) -> None:
        """Store an event's setting, and change `limits` by it."""
        said: dict[str, object] = {"cap": event.workspace_max_autonomy}
        if event.type == "policy.workspace_updated":
            said["strict"] = _any_is_stricter(event.rules)
        elif event.policy and event.harness_id == self._directory.harness.id:
            # Chips offers to turn the dial only of a harness that has it.
            limits.granted |= event.policy.autonomy != _FIRST_LEVEL
            if not event.space_id:
                said["chips_rules"] = event.policy.chips_rules
            if is_newest or (event.space_id and self._seq_of(event.space_id) <= event.seq):
                self._keep(event.space_id or _HARNESS, event.policy, event.seq)
        for name, value in said.items():
            if value is not None and (is_newest or limits.seqs.get(name, 0) <= event.seq):
                setattr(limits, name, value)
                limits.seqs[name] = event.seq

    def _seq_of(self, space: str) -> int:
        seq = self._settings.unchecked(space).get("seq")
        return seq if isinstance(seq, int) else 0

    def _keep(self, key: str, policy: Policy, seq: int) -> None:
        strict = _any_is_stricter(policy.rules)
        self._settings.put(key, Setting(level=policy.autonomy, strict=strict, seq=seq))


def _any_is_stricter(rules: Iterable[Rule]) -> bool:
    return any(rule.decision != "allow" and not rule.off for rule in rules)
