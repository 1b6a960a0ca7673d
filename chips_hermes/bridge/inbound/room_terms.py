"""What holds for a turn in its room: who answers its cards, and what needs none."""

from contextlib import suppress
from dataclasses import dataclass

from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.inbound.dial import Dial
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.bridge.runtime.hooks import Hooks
from chips_hermes.config import ASKER
from chips_hermes.errors import ConfigError
from chips_hermes.turn.terms import Terms

_STANDING = "A person has allowed this very command here."
_OFF = "The bridge allowed it unasked, since the mode is Off."


@dataclass(frozen=True)
class RoomTerms(Terms):
    """Reads one conversation's terms from the config, the dial, the mode and its standing yeses."""

    config: RuntimeConfig
    hooks: Hooks
    conversations: Conversations
    workplaces: Workplaces
    dial: Dial
    conversation: str

    def folder(self) -> str:
        with suppress(ConfigError):
            return str(self.workplaces.context(self.conversation).folder)
        return ""

    def needs_finishing(self) -> bool:
        return any(finisher.has_work(self.conversation) for finisher in self.hooks.finishers)

    def approvers(self, asker: str) -> tuple[str, ...] | None:
        named = self.config.approvers
        others = [f"role:{role}" for role in sorted(named - {"owner", ASKER})]
        if ASKER in named and asker.startswith("usr_"):
            others.append(asker)
        return ("owner", *others) if others else None

    def needs_a_person(self, *, flagged: bool, reads: bool = False) -> bool:
        guard = self.dial.guard(self.conversations[self.conversation])
        return guard.needs_a_person(flagged=flagged, reads=reads)

    def waiver(self, command: str, rule: str | None) -> str:
        record = self.conversations[self.conversation]
        if self.dial.stands(record, rule, flagged=True):
            return _STANDING
        return _OFF if self.dial.guard(record).waives_asks else ""
