"""Claims each room that someone opened from the + for this harness, so that it gets its agent."""

import asyncio
import logging
from contextlib import suppress

from chips_hermes.base.record import Record
from chips_hermes.bridge.directory.directory import Directory, claim_key
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.chips import api, events, ids, text
from chips_hermes.store.table import Schema, Table
from chips_hermes.turn import prompt

log = logging.getLogger(__name__)

_FIRST_WORDS_WITHIN = 2
_TITLE = 60


class Claim(Record):
    """How a conversation in a room from the + stands."""

    conversation: str
    unclaimed: bool = False  # Its turns and events wait for the claim.
    keyed: bool = False  # The room was opened for this harness, so Chips counts it as its own.
    untitled: bool = False  # Its first words will title it.


CLAIMS = Schema("lifecycle_claims", Claim)


class ClaimRoom(Task):
    kind = "lifecycle.claim"
    work = "Giving this room its agent"
    conversation: str
    title: str = ""


class FindUnclaimed(Task):
    kind = "lifecycle.find_unclaimed"
    work = "Looking for rooms that wait for an agent"


class Claims:
    """Holds a new room's work until Chips has given it an agent."""

    def __init__(
        self, runtime: Runtime, chips: ChipsLink, directory: Directory, router: Router
    ) -> None:
        self._runtime, self._chips = runtime, chips
        self._directory, self._router = directory, router
        self._claims = Table(runtime.db, CLAIMS)
        router.on(events.SpaceCreated, self._on_space_created)
        runtime.tasks.register(ClaimRoom, self._claim)
        runtime.tasks.register(FindUnclaimed, self._find_unclaimed)
        hooks = runtime.hooks
        hooks.holds.append(self._holds)
        hooks.message_taken.add(self._on_message)
        hooks.returned.add(self._on_returned)
        hooks.past_missed.add(lambda: runtime.tasks.add(FindUnclaimed(), "unclaimed"))

    def is_keyed(self, conversation: str) -> bool:
        return self._of(conversation).keyed

    def unkey(self, conversation: str) -> None:
        if self.is_keyed(conversation):
            with self._claims.changing(conversation) as claim:
                claim.keyed = False

    def _of(self, conversation: str) -> Claim:
        return self._claims.get(conversation) or Claim(conversation=conversation)

    def _holds(self, conversation: str) -> bool:
        # Before its claim, a run would be the harness's, and outlast its agent's leaving.
        unclaimed = self._claims.unchecked(conversation).get("unclaimed") is True
        return unclaimed and self._directory.conversations.address(conversation) is not None

    def _on_space_created(self, event: events.SpaceCreated) -> None:
        harness = self._directory.harness.id
        if harness in (event.asked_of, *event.also_asked_of):
            first = event.asked_of == harness
            self._begin(event.space_id, keyed=first, untitled=first and not event.title)

    def _begin(self, space: str, *, keyed: bool, untitled: bool) -> None:
        if not self._directory.conversations.in_space(space):
            key = self._directory.enter(self._directory.harness.id, space).id
            claim = Claim(conversation=key, unclaimed=True, keyed=keyed, untitled=untitled)
            self._claims.put(key, claim)
            self._runtime.tasks.add(ClaimRoom(conversation=key), key)

    def _on_message(self, conversation: str, message: events.Message) -> None:
        if self._of(conversation).untitled:
            with self._claims.changing(conversation) as claim:
                claim.untitled = False
            task = ClaimRoom(conversation=conversation, title=_title(prompt.goal(message)))
            self._runtime.tasks.add(task, conversation)
            self._runtime.changes.notify(conversation)

    def _on_returned(self, conversation: str) -> None:
        if self._of(conversation).unclaimed:
            self._runtime.tasks.add(ClaimRoom(conversation=conversation), conversation)

    async def _claim(self, task: ClaimRoom) -> None:
        key, conversations = task.conversation, self._directory.conversations
        if key not in conversations or not (self._of(key).unclaimed or task.title):
            return
        # Chips names the agent by the title, so the first words are worth a short wait.
        with suppress(TimeoutError):
            async with asyncio.timeout(_FIRST_WORDS_WITHIN):
                await self._runtime.changes.until(key, lambda: not self._of(key).untitled)
        if not task.title and self._runtime.tasks.pending(key).count(task.kind) > 1:
            return  # The next claim has the title.
        if not conversations[key].present:
            # Chips seats no agent in an archived room, so the claim waits for its return.
            with self._claims.changing(key, self._of(key)) as claim:
                claim.untitled = claim.untitled or bool(task.title)
            return
        try:
            await self._ask_chips(key, task.title)
        except api.Refused as refusal:
            log.info("A room was not claimed, so the harness answers there itself: %s", refusal)
        with self._claims.changing(key, self._of(key)) as claim:
            claim.unclaimed = False
        self._runtime.changes.notify(key)

    async def _ask_chips(self, conversation: str, title: str) -> None:
        directory, harness = self._directory, self._directory.harness
        space = directory.conversations[conversation].space
        await self._chips.api.claim(harness.id, space, claim_key(space), title)
        # The answer does not name the agent that Chips made, and its event may lag.
        if harness.has_agents and directory.conversations[conversation].agent == harness.id:
            for listed in await self._chips.api.agents(harness.id):
                if listed.key == claim_key(space) and directory.conversations[conversation].present:
                    with self._runtime.db.transaction():
                        directory.learn(listed)
                        directory.enter(listed.agent_id, space)

    async def _find_unclaimed(self, _: FindUnclaimed) -> None:
        """Take up the rooms that were opened from the + before the stream began."""
        await self._chips.registered.wait()
        with suppress(api.Refused):
            for space in await self._chips.api.unclaimed(self._directory.harness.id):
                message = _last_message(space, await self._chips.api.context(space))
                with self._runtime.db.transaction():
                    self._begin(space, keyed=True, untitled=True)
                    if message:
                        self._router.route(message)


def _last_message(space: str, context: events.Context) -> events.Message | None:
    """Make the event that the last thing a person said in a room would have come as."""
    said = [line for line in context.lines if line.message_id and line.sender.workspace_role]
    if not said:
        return None
    last, who = said[-1], said[-1].sender
    sender = events.Sender(
        participant_id=who.id, display_name=who.name, workspace_role=who.workspace_role
    )
    fields = {
        "type": "message.new",
        "id": ids.derive("evt", last.message_id),
        "ts": last.at,
        "space_id": space,
        "message_id": last.message_id,
        "text": last.text or last.transcript or "",
        "sender": sender,
        "context": {"lines": said[:-1], "files": context.files},
    }
    return events.Message.model_validate(fields)


def _title(words: str) -> str:
    line = text.one_line(text.clean(words))
    if text.units(line) <= _TITLE:
        return line
    start = text.head(line, _TITLE)
    return (start.rpartition(" ")[0] if " " in start[_TITLE // 2 :] else start) + "…"
