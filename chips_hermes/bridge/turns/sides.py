"""Side conversations, whose turns run beside a room's chat and do not hold it up."""

from chips_hermes.bridge.directory.history import History
from chips_hermes.bridge.directory.records import Conversation, Conversations
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.bridge.turns.effects.slots import Slots
from chips_hermes.chips import ids
from chips_hermes.errors import ConfigError
from chips_hermes.hermes import sessions

_KEPT_WHEN_WIPED = {"id", "agent", "space", "session", "former", "beside", "profile"}


class EraseSide(Task):
    kind = "turns.erase_side"
    work = "Deleting the session of a lane or a workflow's step"
    side: str


class WipeSide(Task):
    kind = "turns.wipe_side"
    work = "Erasing a deleted room's words"
    side: str


def side_id(key: str) -> str:
    return ids.derive("side", key)


class Sides:
    """Opens side conversations, and ends and erases each with its room."""

    def __init__(
        self,
        runtime: Runtime,
        conversations: Conversations,
        workplaces: Workplaces,
        history: History,
        turns: TurnDriver,
        slots: Slots,
    ) -> None:
        self._runtime, self._conversations, self._workplaces = runtime, conversations, workplaces
        self._history, self._turns, self._slots = history, turns, slots
        runtime.tasks.register(EraseSide, lambda task: self._erase(task.side))
        runtime.tasks.register(WipeSide, self._wipe)
        runtime.hooks.left.add(self._on_left)
        runtime.hooks.wiped.add(self._on_wiped)
        runtime.hooks.erasers.append(self._erase_beside)

    def open(
        self,
        key: str,
        *,
        beside: str,
        profile: str | None = None,
        model: str | None = None,
        caller: str | None = None,
        yields: bool = True,
    ) -> str:
        """Give the id of the side conversation with this key, which begins with a fresh session.

        It has the agent, the folder and the guards of `beside`, and the guards of `caller` too.
        """
        room, id_ = self._conversations[self._conversations.room_of(beside)], side_id(key)
        side = self._conversations.get(id_) or Conversation(
            id=id_, agent=room.agent, space=room.space, session=sessions.name(id_), beside=room.id
        )
        side.profile, side.model, side.yields = profile, model, yields
        side.present, side.folder, side.rules = room.present, room.folder, room.rules
        side.members, side.asker = room.members, room.asker
        if caller:
            calling = self._conversations[caller]
            spaces = dict.fromkeys([calling.space, *calling.callers])
            side.callers = [space for space in spaces if space != side.space]
        self._conversations.save(side)
        return id_

    def reserve(self, key: str, gateway: str) -> bool:
        """Hold a place on a gateway for a side's next turn. False if none is free."""
        return self._slots.reserve(side_id(key), gateway)

    def release(self, key: str) -> None:
        """Give up a reserved place, unless a turn has it."""
        if not self._turns.is_busy(side_id(key)):
            self._slots.release(side_id(key))

    def erase(self, side: str) -> None:
        """Have a side conversation and its session deleted, once its turns have ended."""
        self._runtime.tasks.add(EraseSide(side=side), side)

    def _on_left(self, conversation: str) -> None:
        for side in self._conversations.sides_of(conversation):
            if side.present:
                side.present = False
                self._conversations.save(side)
                self._turns.abandon(side.id)

    def _on_wiped(self, conversation: str) -> None:
        for side in self._conversations.sides_of(conversation):
            self._runtime.tasks.add(WipeSide(side=side.id), f"words:{side.id}")

    async def _wipe(self, task: WipeSide) -> None:
        await self._until_idle(task.side)
        if was := self._conversations.get(task.side):
            kept = was.model_dump(include=_KEPT_WHEN_WIPED)
            with self._runtime.db.transaction():
                self._history.forget(was.id)
                self._conversations.save(Conversation(**kept, present=False))
                self._runtime.hooks.wiped.fire(was.id)

    async def _erase_beside(self, conversation: str) -> None:
        for side in self._conversations.sides_of(conversation):
            await self._erase(side.id)

    async def _erase(self, id_: str) -> None:
        await self._until_idle(id_)
        if (side := self._conversations.get(id_)) is None:
            return
        try:
            connection = self._workplaces.connection_in(id_)
        except ConfigError:  # Its profile has left the config, and its session is out of reach.
            connection = None
        if connection:
            await connection.abilities()
            for erase in self._runtime.hooks.erasers:
                await erase(id_)
            for session in (side.session, *side.former):
                await sessions.destroy(connection.client, session)
        with self._runtime.db.transaction():
            self._runtime.db.erase(id_)
            self._conversations.remove(id_)

    async def _until_idle(self, side: str) -> None:
        await self._runtime.changes.until(side, lambda: not self._turns.is_busy(side))
