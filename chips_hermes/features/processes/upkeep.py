"""Keeps the processes in step with agents and rooms: at a start, a rename and a delete."""

import shutil

from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.records import Conversation
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.chips import events
from chips_hermes.features.processes import actions
from chips_hermes.features.processes.endings import Endings
from chips_hermes.features.processes.process import RECORD, Process, is_kept
from chips_hermes.features.processes.registry import Registry


class Erase(Task):
    """Has no field `conversation`, since it must outlast the conversations that it names."""

    kind = "processes.erase"
    work = "Stopping the processes of a deleted agent or room"
    conversations: tuple[str, ...]


class Upkeep:
    """Takes up the processes that an earlier bridge left, and ends those that have no room."""

    def __init__(
        self, runtime: Runtime, registry: Registry, directory: Directory, endings: Endings
    ) -> None:
        self._runtime, self._registry, self._endings = runtime, registry, endings
        self._directory, self._conversations = directory, directory.conversations

    def listen(self, router: Router) -> None:
        self._runtime.tasks.register(Erase, self._erase)
        self._runtime.hooks.connected.add(self._take_up)
        router.on(events.SpaceErased, self._on_space_erased)
        router.on(events.AgentDeleted, self._on_deleted)
        router.on(events.AgentReleased, self._on_released)
        router.on(events.AgentUpdated, self._on_updated)

    def _take_up(self) -> None:
        strays = set()
        for folder in self._registry.folders():
            if process := Process.at(folder):
                self._endings.watch(process)
                # As after a new link, or a delete while this feature was off.
                if process.order.conversation not in self._conversations:
                    strays.add(process.order.conversation)
            elif not (is_kept(folder) or (folder / RECORD).exists()):
                shutil.rmtree(folder, ignore_errors=True)  # A start that was cut short.
        if strays:
            self._runtime.tasks.add(Erase(conversations=tuple(strays)), Erase.kind)

    def _on_space_erased(self, event: events.SpaceErased) -> None:
        self._queue([each for room in event.erased for each in self._conversations.in_space(room)])

    def _on_deleted(self, event: events.AgentDeleted) -> None:
        self._queue(self._directory.conversations_of(event.agent_id, event.key))

    def _on_released(self, event: events.AgentReleased) -> None:
        if event.delete and (own := self._directory.find(event.agent_id, event.space_id)):
            self._queue([own])

    def _on_updated(self, event: events.AgentUpdated) -> None:
        for process in self._registry.of_agent(event.agent_id):
            if event.name and event.name != process.order.agent:
                process.order.agent = event.name
                process.save()

    def _queue(self, conversations: list[Conversation]) -> None:
        if conversations and self._registry.root.exists():
            task = Erase(conversations=tuple(each.id for each in conversations))
            self._runtime.tasks.add(task, Erase.kind)

    async def _erase(self, task: Erase) -> None:
        every = self._registry.all()
        await actions.erase([p for p in every if p.order.conversation in task.conversations])
