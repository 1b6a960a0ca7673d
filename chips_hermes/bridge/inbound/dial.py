"""Where Chips's dial stands, for the harness and for each room where it was turned."""

from chips_hermes.base.record import Record
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips.credentials import Credentials
from chips_hermes.chips.events import Hello, Policy, PolicyUpdated
from chips_hermes.store.table import ONLY, Schema, Table

_HARNESS = ""  # The key of the setting that holds where a room has none.


class Setting(Record):
    level: int = 1
    strict: bool = False  # One of its rules may ask for more than its level does.


class Limits(Record):
    """What holds over every setting."""

    cap: int = 2  # The workspace's.
    chips_rules: bool = True  # Whether Chips answers any ask itself.


DIALS = Schema("dials", Setting)
DIAL_LIMITS = Schema("dial_limits", Limits)


class Dial:
    """Keeps what Chips has said of how much an agent may do unasked."""

    def __init__(self, runtime: Runtime, credentials: Credentials, directory: Directory) -> None:
        self._runtime, self._directory = runtime, directory
        # Only the answer to joining says what was granted.
        self._granted = "autonomy" in (credentials.capabilities or ())
        self._settings, self._limits = Table(runtime.db, DIALS), Table(runtime.db, DIAL_LIMITS)

    def listen(self, router: Router) -> None:
        router.on(Hello, self._on_hello)
        router.on(PolicyUpdated, self._on_policy)

    @property
    def chips_answers(self) -> bool:
        """Say whether Chips's rules are on. If not, even what the dial allows is a card."""
        return (self._limits.get(ONLY) or Limits()).chips_rules

    def rooms(self) -> list[str]:
        """List the rooms that have a setting of their own."""
        return [space for space in self._settings.all() if space != _HARNESS]

    def setting(self, space: str = _HARNESS) -> tuple[int | None, bool]:
        """Give a room's level, or None with no dial, and whether a rule may be stricter."""
        if not self._granted:
            return None, False
        limits = self._limits.get(ONLY) or Limits()
        everywhere = self._settings.get(_HARNESS) or Setting()
        here = self._settings.get(space) or everywhere
        strict = (here.strict or everywhere.strict) and limits.chips_rules
        return min(here.level, limits.cap), strict

    def _on_hello(self, hello: Hello) -> None:
        self._keep(_HARNESS, hello.policy.model_copy(update={"autonomy": hello.autonomy}))
        self._runtime.db.once_committed(self._runtime.hooks.dial_turned.fire)

    def _on_policy(self, event: PolicyUpdated) -> None:
        if event.workspace_max_autonomy is not None:
            with self._limits.changing(ONLY, Limits()) as limits:
                limits.cap = event.workspace_max_autonomy
        if event.policy and event.harness_id == self._directory.harness.id:
            self._keep(event.space_id or _HARNESS, event.policy)
        self._runtime.db.once_committed(self._runtime.hooks.dial_turned.fire)

    def _keep(self, key: str, policy: Policy) -> None:
        strict = any(rule.decision != "allow" and not rule.off for rule in policy.rules)
        self._settings.put(key, Setting(level=policy.autonomy, strict=strict))
        if key == _HARNESS and policy.chips_rules is not None:
            with self._limits.changing(ONLY, Limits()) as limits:
                limits.chips_rules = policy.chips_rules
