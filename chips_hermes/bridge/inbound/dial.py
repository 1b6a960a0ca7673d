"""Where Chips's dial stands, for the harness and for each room.

Chips's hello gives only the harness's own level and rules. A room's, the workspace's cap and rules,
and the switch for Chips's rules are told once, as events, and a room's only to those who are in it
then. So until a room's past has been read from Chips's log, the room is at the strictest level.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

from pydantic import Field

from chips_hermes.base.record import Record
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips.credentials import Credentials
from chips_hermes.chips.events import Hello, Policy, PolicyUpdated, Rule
from chips_hermes.store.table import ONLY, Schema, Table

CAPABILITY = "autonomy"
_HARNESS = ""  # The key of the setting that holds where a room has none.
_STRICTEST, _FIRST_LEVEL = 0, 1
EVERYTHING = 3  # The level at which nothing needs a person.


class Setting(Record):
    level: int = _FIRST_LEVEL
    strict: bool = False  # One of its rules may ask for more than its level does.
    seq: int = 0  # Of the event that set it.


class Limits(Record):
    """What holds over every setting."""

    cap: int = 2  # The workspace's.
    strict: bool = False  # One of the workspace's rules may ask for more than a level does.
    chips_rules: bool = True  # Whether Chips answers any ask itself.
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

    def listen(self, router: Router) -> None:
        router.on(Hello, self._on_hello)
        router.on(PolicyUpdated, self._on_policy)
        self._runtime.hooks.left.add(self._on_left)

    @property
    def chips_answers(self) -> bool:
        """Say whether Chips's rules are on. If not, even what the dial allows is a card."""
        return self._stored.limits.chips_rules

    def rooms(self) -> list[str]:
        """List the rooms whose setting is known."""
        return sorted(self._stored.known)

    def setting(self, space: str | None = None) -> tuple[int | None, bool]:
        """Give a room's level, or None with no dial, and whether a rule may be stricter.

        With no room, give what holds in those that `rooms` does not list.
        """
        if self.granted is False:
            return None, False
        if space is None or not self.knows(space):
            return _STRICTEST, False
        limits, settings = self._stored.limits, self._stored.settings
        if not (self.granted or limits.granted):
            return None, False
        everywhere = settings.get(_HARNESS) or Setting(level=_STRICTEST)
        here = settings.get(space) or everywhere
        strict = (here.strict or everywhere.strict or limits.strict) and limits.chips_rules
        return min(here.level, limits.cap), strict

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
