"""Keeps Chips's copy of our own rules true, and tells a room where a mode is not in force."""

import logging
from contextlib import suppress

from chips_hermes.base.net import segment
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.inbound.dial import Dial
from chips_hermes.bridge.inbound.guard import Mode
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips import api, events, ids
from chips_hermes.errors import ConfigError
from chips_hermes.features.modes import report
from chips_hermes.features.modes.picks import Picks
from chips_hermes.features.modes.survey import Survey
from chips_hermes.turn.request import Request

log = logging.getLogger(__name__)

_TAKES_RULES, _TAKES_MODES = "own_rules", "harness_mode"


class Reporter:
    """Sends the report on each connection, and again whenever it would read otherwise."""

    def __init__(
        self,
        runtime: Runtime,
        chips: ChipsLink,
        directory: Directory,
        outbox: Outbox,
        dial: Dial,
        picks: Picks,
        survey: Survey,
    ) -> None:
        self._runtime, self._chips, self._directory = runtime, chips, directory
        self._outbox, self._dial, self._picks, self._survey = outbox, dial, picks, survey
        self._takes: tuple[str, ...] = ()
        self._sent: report.Json | None = None
        self._is_due = self._is_sending = False
        self._warned: dict[str, str] = {}  # By conversation, the time of the pick.

    def listen(self, router: Router) -> None:
        router.on(events.Hello, self._on_hello)
        hooks = self._runtime.hooks
        for hook in (hooks.connected, hooks.dial_turned, hooks.reconfigured, hooks.health_checked):
            hook.add(self._look)
        hooks.request_begun.add(self._on_request)
        self._picks.changed = self._look

    def _on_hello(self, hello: events.Hello) -> None:
        self._takes, self._sent = hello.server.takes, None

    def _look(self) -> None:
        self._is_due = _TAKES_RULES in self._takes and self._chips.live.is_set()
        if self._is_due and not self._is_sending:
            sending = self._runtime.background.spawn("Reporting our rules to Chips", self._send)
            self._is_sending = sending is not None

    async def _send(self) -> None:
        try:
            while self._is_due:
                self._is_due = False
                await api.persist(self._put)
        finally:
            self._is_sending = False

    async def _put(self) -> None:
        rules = self._rules()
        if rules == self._sent or _TAKES_RULES not in self._takes or not self._chips.live.is_set():
            return
        path = f"/v1/harnesses/{segment(self._directory.harness.id)}/own-rules"
        self._sent = None  # A request that fails may still have arrived.
        try:
            await self._chips.api.call("PUT", path, rules)
        except api.Refused as refusal:
            log.warning("Chips did not take the report of what runs unasked: %s", refusal)
        self._sent = rules

    def _rules(self) -> report.Json:
        mode, picked = pick.mode if (pick := self._dial.pick) else None, self._picks.current
        return report.own_rules(
            self._survey.everywhere(),
            mode,
            self._dial.usual_setting(mode),
            picked.refusal if picked else "",
            offer=_TAKES_MODES in self._takes,
        )

    def _on_request(self, conversation: str, _: Request) -> None:
        pick, picked = self._dial.pick, self._picks.current
        if pick and picked and pick.mode.asks_when_flagged:
            work = "Checking that a mode is in force"
            self._runtime.background.spawn(work, self._warn, conversation, pick.mode, picked.at)

    async def _warn(self, conversation: str, mode: Mode, picked_at: str) -> None:
        if self._warned.get(conversation) == picked_at:
            return
        with suppress(ConfigError):  # Its turn meets that too, and tells its room.
            habits = await self._survey.in_conversation(conversation, mode)
            if not habits.keeps(mode):
                self._warned[conversation] = picked_at
                words = (
                    f"The mode {mode.title()} is not in force for me, because of my Hermes: "
                    f"{habits.lacks}"
                )
                self._outbox.post(conversation, ids.derive("mode", conversation, picked_at), words)
