"""Finds the jobs and sub-agents that are a room's: those that its own turns' calls returned."""

import logging
from datetime import datetime

from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.bridge.directory.history import History
from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.errors import ConfigError
from chips_hermes.features.reminders import scheduler, wording
from chips_hermes.features.reminders.store import Delegated, Promises, Scheduled, Unbilled, Unread
from chips_hermes.hermes import background, sessions
from chips_hermes.turn.state import Turn

log = logging.getLogger(__name__)

# 0.19 may stamp a turn's messages only when it saves them, after a job of theirs has fired.
_STAMPED_WITHIN = 3600


class Discovery:
    """Tells the model how to leave something for later, and reads what each turn did leave."""

    def __init__(
        self,
        runtime: Runtime,
        promises: Promises,
        conversations: Conversations,
        workplaces: Workplaces,
        history: History,
    ) -> None:
        self._runtime, self._promises, self._history = runtime, promises, history
        self._conversations, self._workplaces = conversations, workplaces

    def instructions(self, conversation: str) -> str:
        connection = self._workplaces.connection_in(conversation)
        never = scheduler.never_fires(connection, self._runtime.clock.now())
        return wording.instructions(_zone_of(connection), jobs_fire=not never)

    def expect(self, conversation_id: str, turn: Turn) -> bool:
        """Have a turn read and its sub-agents billed, if it may have left any. Say whether."""
        run = turn.run  # It speaks only for the turn's last run.
        seen_whole = run.watched and run.id and not (run.index or turn.resumed)
        if seen_whole and background.TOOLS.isdisjoint(turn.tools):
            return False
        if not self._history.reached(turn.id):
            return False
        try:
            profile = self._workplaces.connection_in(conversation_id).profile
        except ConfigError:
            return False
        conversation = self._conversations[conversation_id]
        people = {each.participant_id for each in conversation.members if each.kind == "person"}
        unread = Unread(
            id=turn.mark,
            conversation=conversation_id,
            profile=(profile.name, profile.url),
            asker=turn.asker if turn.asker in people else conversation.asker,
            since=self._runtime.clock.now(),
            session=turn.session or conversation.session,
        )
        self._promises.add(unread)
        # Otherwise the plugin or the turn itself has counted them, or Chips has no run to bill.
        if not (run.subagents_metered or run.delegated or turn.unannounced):
            for session in turn.unbilled.values():
                cost = Unbilled(id=session, run=turn.id, since=unread.since, **unread.whose)
                self._promises.add(cost)
        return True

    async def read(self, connection: ProfileConnection, turn: Unread) -> None:
        """Replace an unread turn with a promise for each thing that it left."""
        left = background.left_by(await sessions.peek(connection.client, turn.session), turn.id)
        with self._runtime.db.transaction():
            if not self._promises.save(turn, kept=True) or left is None:
                return
            for job in left.jobs:
                log.info("Job %s will report to its room.", job.job_id)
                promise = Scheduled(id=job.job_id, since=left.began - _STAMPED_WITHIN, **turn.whose)
                promise.name = job.name if self._conversations.address(turn.conversation) else ""
                if job.next_run_at and job.schedule.startswith("once"):
                    promise.once_at = job.next_run_at.timestamp()
                self._promises.add(promise)
            for delegation in left.delegations:
                self._promises.add(
                    Delegated(id=delegation, since=turn.since, session=turn.session, **turn.whose)
                )


def _zone_of(connection: ProfileConnection) -> str:
    """Name the zone in which Hermes reads a schedule, where its files tell."""
    if connection.profile.home is None:
        return ""
    named = connection.variable("HERMES_TIMEZONE") or connection.setting("timezone")
    return str(named or f"now UTC{datetime.now().astimezone():%z}")
