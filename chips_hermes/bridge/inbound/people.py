"""Follows each person's role in the workspace, and who owns the harness."""

import logging

from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.inbound.authorization import REMOVED, Authorization
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.inbound.waiting_work import WaitingWork
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.chips import api, events

log = logging.getLogger(__name__)

_SUBJECT = "roles"


class ReadRoles(Task):
    kind = "inbound.read_roles"
    work = "Reading people's roles from Chips"


class People:
    """Hears of each change as it is made, and asks Chips about those from before it listened."""

    def __init__(
        self,
        runtime: Runtime,
        chips: ChipsLink,
        directory: Directory,
        authorization: Authorization,
        waiting: WaitingWork,
    ) -> None:
        self._runtime, self._chips, self._directory = runtime, chips, directory
        self._authorization, self._waiting = authorization, waiting
        self._changes_heard = 0
        runtime.tasks.register(ReadRoles, self._read_roles)
        runtime.hooks.connected.add(self._on_connected)
        runtime.hooks.message_taken.add(self._on_message)

    def listen(self, router: Router) -> None:
        router.on(events.RoleSet, self._on_role)
        router.on(events.PersonRemoved, self._on_removed)
        router.on(events.HarnessTransferred, self._on_transferred)

    def start_over(self) -> None:
        """Ask for every role again, since Chips has gone back to a backup."""
        self._changes_heard += 1
        self._authorization.forget_roles()
        self._ask_chips()

    def _ask_chips(self) -> None:
        if not self._runtime.tasks.pending(_SUBJECT):
            self._runtime.tasks.add(ReadRoles(), _SUBJECT)

    def _on_role(self, event: events.RoleSet) -> None:
        self._change(event.participant_id, event.role)

    def _on_removed(self, event: events.PersonRemoved) -> None:
        self._change(event.participant_id, REMOVED)

    def _change(self, person: str, role: str) -> None:
        self._changes_heard += 1
        self._authorization.set_role(person, role)
        self._waiting.judge_again()

    def _on_transferred(self, event: events.HarnessTransferred) -> None:
        if event.harness_id == self._directory.harness.id:
            self._directory.harness.owner = event.to_owner_id
            self._directory.save_harness()

    def _on_connected(self) -> None:
        if not self._directory.harness.knows_roles:
            self._ask_chips()

    def _on_message(self, _: str, message: events.Message) -> None:
        """Learn who else may steer this turn, in a room that was entered since the last reading."""
        people = (member for member in message.room.members if member.kind == "person")
        if not all(self._authorization.knows(person.participant_id) for person in people):
            self._ask_chips()

    async def _read_roles(self, _: ReadRoles) -> float | None:
        changes = self._changes_heard
        try:
            listed = await self._chips.api.participants()
        except api.Refused as refusal:
            log.warning("Chips does not list people's roles: %s", refusal)
            return None
        if changes != self._changes_heard:  # The answer may be older than what was heard meanwhile.
            return self._runtime.clock.now()
        with self._runtime.db.transaction():
            for each in listed:
                if each.kind == "person" and each.role:
                    self._authorization.set_role(each.id, REMOVED if each.removed_at else each.role)
            self._waiting.judge_again()
            self._directory.harness.knows_roles = True
            self._directory.save_harness()
        return None
