"""After a run: pushes its changes, and tells the room and the agent of what stayed behind."""

import asyncio
from collections import defaultdict
from functools import partial

from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.chips import ids, text
from chips_hermes.chips.outgoing import Post
from chips_hermes.features.projects import wording
from chips_hermes.features.projects.clone import Work
from chips_hermes.features.projects.discovery import Discovery
from chips_hermes.features.projects.keeper import Delivery, Disowned, InUse, Keeper
from chips_hermes.features.projects.keepers import Keepers
from chips_hermes.features.projects.records import Owed, Project
from chips_hermes.features.projects.sharing import Sharing
from chips_hermes.store.table import Table
from chips_hermes.turn import inputs
from chips_hermes.turn.state import Turn

PUSH_WITHIN = 10.0
RETRY_AFTER, _LONGEST_PAUSE = 30.0, 900.0
_LONGEST_SUBJECT = 72


class Push(Task):
    """Tries again to push what a conversation owes."""

    kind = "projects.push"
    work = "Pushing to a room's project"
    conversation: str


class Pusher:
    """The `Finisher` of a conversation that has a clone."""

    def __init__(
        self,
        runtime: Runtime,
        directory: Directory,
        outbox: Outbox,
        turns: TurnDriver,
        projects: Table[Project],
        discovery: Discovery,
        keepers: Keepers,
        sharing: Sharing,
    ) -> None:
        self._runtime, self._clock, self._directory = runtime, runtime.clock, directory
        self._outbox, self._turns, self._projects = outbox, turns, projects
        self._discovery, self._keepers, self._sharing = discovery, keepers, sharing
        self._one_at_a_time: dict[str, asyncio.Lock] = defaultdict(asyncio.Lock)
        runtime.tasks.register(Push, self._push_again)

    def has_work(self, conversation: str) -> bool:
        chat = self._directory.conversations.room_of(conversation)
        has_clone = self._projects.unchecked(chat).get("clone")
        return bool(has_clone) and not self._discovery.obstacle(chat)

    async def finish(self, conversation: str, turn: Turn) -> str | None:
        """Push what a completed run changed. Work that was cut short waits for the next."""
        if turn.run.failure or not (turn.run.ended and turn.run.ended.status == "completed"):
            return None
        chat = self._directory.conversations.room_of(conversation)
        run, now = f"{turn.id}:{turn.run.index}", self._clock.now()
        goal = self._turns.queue.request(turn.entry).goal
        subject = text.in_brief(goal, _LONGEST_SUBJECT) or "Change the project"
        with self._projects.changing(chat) as project:
            project.owed = Owed(run=run, subject=subject, since=now)
            self._runtime.tasks.set_timer(Push(conversation=chat), chat, now + RETRY_AFTER)
        if not await self._clock.wait(self._begin(chat), PUSH_WITHIN):
            self._put_off(chat, run, wording.SLOW)
        try:
            keeper = self._keepers.get(chat)
        except Disowned:
            return None
        if run in keeper.clone.ledger.conflicts.values():
            self._hand_over_conflicts(conversation, turn, keeper)
        return keeper.clone.ledger.landed.get(run)

    def _begin(self, conversation: str) -> asyncio.Event:
        return self._keepers.spawn(conversation, partial(self._deliver, conversation))

    async def _push_again(self, task: Push) -> float | None:
        conversation = task.conversation
        if self._owed(conversation) and self._sharing.is_idle(conversation):
            await self._begin(conversation).wait()
        if (owed := self._owed(conversation)) is None:
            return None
        now = self._clock.now()
        return now + min(max(now - owed.since, RETRY_AFTER), _LONGEST_PAUSE)

    def _owed(self, conversation: str) -> Owed | None:
        return self._projects[conversation].owed if self.has_work(conversation) else None

    async def _deliver(self, conversation: str) -> None:
        async with self._one_at_a_time[conversation]:
            if (owed := self._owed(conversation)) is None:
                return
            with self._runtime.failures.attempt(Push.work) as attempt:
                await self._try(conversation, owed)
            if attempt.error:
                self._put_off(conversation, owed.run, str(attempt.error))

    async def _try(self, conversation: str, owed: Owed) -> None:
        agent = self._directory.agent_of(self._directory.conversations[conversation])
        # git takes no name that is all punctuation.
        name = text.in_brief(agent.name, 120) if any(map(str.isalnum, agent.name)) else "Agent"
        work = Work(owed.run, owed.subject, name, f"{agent.id}@agents.chips.invalid")
        try:
            keeper = self._keepers.get(conversation)
            delivery = await keeper.deliver(work, partial(self._sharing.may_push, conversation))
        except InUse:
            return
        except Disowned:
            with self._runtime.db.transaction():
                self._tell_room(conversation, f"disowned:{owed.run}", wording.DISOWNED)
                self._conclude(conversation, owed.run, Delivery(), None)
            return
        self._conclude(conversation, owed.run, delivery, keeper.clone.ledger.landed.get(owed.run))
        self._keepers.spawn(conversation, keeper.tidy)

    def _conclude(
        self, conversation: str, run: str, delivery: Delivery, commit: str | None
    ) -> None:
        """Tell of what is newly held back, and of a push that landed after its reply."""
        with self._projects.changing(conversation) as project:
            lines = wording.not_pushed(delivery)
            if news := [line for line in lines if line not in project.told]:
                self._tell_room(conversation, f"held:{run}", wording.listed(news))
                if delivery.held or delivery.refusal:  # A briefing tells of conflicts.
                    self._directory.conversations.add_note(conversation, wording.listed(news))
            project.told = lines
            if project.owed and project.owed.run == run:
                if project.owed.late and commit:
                    key = ids.derive("project", run, "landed")
                    post = Post(idempotency_key=key, text=wording.LANDED, change=commit)
                    self._outbox.send(conversation, post)
                project.owed = None
                self._runtime.tasks.cancel_timer(Push, conversation)

    def _put_off(self, conversation: str, run: str, why: str) -> None:
        with self._projects.changing(conversation) as project:
            if project.owed and project.owed.run == run and not project.owed.late:
                project.owed.late = True
                if (words := wording.delayed(why)) not in project.told:
                    project.told.append(words)
                    self._tell_room(conversation, f"delayed:{run}", words)

    def _hand_over_conflicts(self, conversation: str, turn: Turn, keeper: Keeper) -> None:
        """Give the turn one more run to merge in. Any conflict after that waits for the next."""
        words = wording.conflict(keeper.clone.folder, list(keeper.clone.ledger.conflicts))
        steered = inputs.Steered(f"{turn.id}:conflict", words, "steer")
        with self._projects.changing(
            self._directory.conversations.room_of(conversation)
        ) as project:
            if project.handed != turn.id:
                project.handed = turn.id
                self._turns.feed(conversation, steered, turn.id)

    def _tell_room(self, conversation: str, tag: str, words: str) -> None:
        key = ids.derive("project", tag)
        turn = self._turns.current(conversation)
        if turn and not turn.stopped:
            self._turns.feed(conversation, inputs.Noticed(key, words))
        else:
            self._outbox.post(conversation, key, words)
