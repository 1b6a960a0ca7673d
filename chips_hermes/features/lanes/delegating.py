"""The tools `agent_run` and `agent_resume`, with which one agent has another work in a lane."""

from contextlib import suppress
from typing import Annotated

from pydantic import AfterValidator

from chips_hermes.base.display import quoted
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.outbox.lanes import Lane, Lanes
from chips_hermes.bridge.plugin_host.tools import Answer, Arguments, ToolCall
from chips_hermes.bridge.runtime.housekeeping import KEPT_FOR
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.bridge.turns.sides import Sides, side_id
from chips_hermes.chips import api, events, ids, text
from chips_hermes.chips.outgoing import LaneTask
from chips_hermes.errors import BridgeError, ChipsError
from chips_hermes.features.lanes.records import (
    CONTACTS,
    DELEGATIONS,
    ORIGIN,
    Contact,
    Delegation,
    Ending,
)
from chips_hermes.store.table import Table
from chips_hermes.turn import inputs, prompt, steps
from chips_hermes.turn.state import Turn

_LONGEST_TASK = 4000  # Chips's limit.
_DEEPEST = 3
_ASK_AGAIN_AFTER = 1.0
_STEPS_TOLD = 100
_STOPPED = "A person stopped this task. Do not start it again unless you are asked."
_CALLER_GONE = "The agent that asked for this no longer waits for it, so it was stopped."
_NOT_ROUTED = (
    "Chips did not route this task: that agent already works on it, the chain of agents is too "
    "long, or the person whom it is for is not in this room. Do the work yourself."
)


def _fits(words: str) -> str:
    if not 0 < text.units(words.strip()) <= _LONGEST_TASK:
        raise ValueError(f"Give 1 to {_LONGEST_TASK} characters. Put more in a file, and name it.")
    return words.strip()


class Run(Arguments):
    agent: str
    task: Annotated[str, AfterValidator(_fits)]


class Resume(Arguments):
    session: str
    text: Annotated[str, AfterValidator(_fits)]


class Forget(Task):
    kind = "lanes.forget"
    work = "Deleting an agent's finished task"
    contact: str


class Delegating:
    """Sends each call as a task through Chips, and answers it when its lane has ended."""

    def __init__(
        self,
        runtime: Runtime,
        chips: ChipsLink,
        directory: Directory,
        workplaces: Workplaces,
        turns: TurnDriver,
        sides: Sides,
        lanes: Lanes,
    ) -> None:
        self._runtime, self._chips, self._directory = runtime, chips, directory
        self._workplaces, self._turns, self._sides, self._lanes = workplaces, turns, sides, lanes
        self._contacts, self._calls = Table(runtime.db, CONTACTS), Table(runtime.db, DELEGATIONS)
        runtime.tasks.register(Forget, self._forget)
        runtime.hooks.run_closed.add(lambda _, turn, __: self._abandon(turn))
        runtime.hooks.wiped.add(self._on_wiped)

    def listen(self, router: Router) -> None:
        router.on(events.LaneUpdated, self._on_updated)

    async def run(self, call: ToolCall, asked: Run) -> Answer:
        if _lane_of(call) not in self._calls:
            agent, name = await self._find(asked.agent)
            chain = self._chain_at(call.conversation)
            if agent in chain:
                raise BridgeError(f"{name} is already at work on this, so that would be a loop.")
            if len(chain) > _DEEPEST:
                raise BridgeError(f"A task may be handed on {_DEEPEST} times. Do this yourself.")
            contact = Contact(
                conversation=call.conversation,
                agent=agent,
                name=name,
                is_ours=self._directory.is_ours(agent),
                chain=chain,
                first_task=text.clip(asked.task, 500),
            )
            self._send(call, ids.derive("ses", call.id), contact, asked.task)
        return await self._result(_lane_of(call))

    async def resume(self, call: ToolCall, asked: Resume) -> Answer:
        if _lane_of(call) not in self._calls:
            contact = self._contacts.get(asked.session)
            if contact is None or contact.conversation != call.conversation:
                raise BridgeError("You have no such session in this room.", "Call agent_run.")
            if self._is_working(asked.session):
                raise BridgeError(f"{contact.name} is still working.", "Wait for its answer.")
            words = asked.text
            if not contact.is_ours:  # Its harness knows only the room that the lane is in.
                recall = f"\n\nThis follows up on your task:\n{prompt.quoted(contact.first_task)}"
                words = text.clip(words + recall, _LONGEST_TASK)
            self._send(call, asked.session, contact, words)
        return await self._result(_lane_of(call))

    def place(self, requested: events.RunRequested, room: str) -> str:
        """Give the conversation for a task: a side one if an agent of ours asked, else `room`.

        Raises BridgeError if it is not to be started.
        """
        if not self._directory.is_ours(requested.requested_by):
            return room
        call = self._calls.get(requested.lane_id)
        contact = self._contacts.get(call.contact) if call else None
        if call is None or contact is None or call.ending:
            raise BridgeError(_CALLER_GONE)
        if contact.space not in ("", requested.space_id):
            raise BridgeError(f"{contact.name} has moved to another room.", "Call agent_run anew.")
        call.run, contact.space = requested.run_id, requested.space_id
        self._calls.put(call.lane, call)
        self._contacts.put(call.contact, contact)
        return self._sides.open(call.contact, beside=room, caller=call.conversation, yields=False)

    def end_call(self, lane: str, error: str) -> None:
        self._end(lane, Ending(error=error, steps=[]))

    def on_turn_ended(self, _: str, turn: Turn) -> None:
        for call in self._calls.where("run", turn.id) if turn.origin == ORIGIN else ():
            error = _STOPPED if turn.stopped else turn.run.failure
            self._end(call.lane, Ending(answer=turn.reply, error=error, steps=turn.trail))
        self._abandon(turn)

    async def _find(self, wanted: str) -> tuple[str, str]:
        """Give the id and the name of an agent of ours, or of one that shares a room with any."""
        key = wanted.strip().removeprefix("@").casefold()
        known = {
            agent.id: agent.name for agent in self._directory.agents.all().values() if agent.id
        }
        if not any(key in (id_.casefold(), name.casefold()) for id_, name in known.items()):
            for other in await self._participants():
                if other.kind in ("agent", "harness") and not other.removed_at:
                    known.setdefault(other.id, other.display_name)
        found = [
            (id_, name) for id_, name in known.items() if key in (id_.casefold(), name.casefold())
        ]
        if len(found) == 1:
            return found[0]
        listed = ", ".join(f"{text.one_line(name)} ({id_})" for id_, name in found or known.items())
        cause = "Several agents are" if found else "No agent is"
        raise BridgeError(
            f"{cause} called {quoted(wanted)}.", text.clip(f"Name one: {listed}", 4000)
        )

    async def _participants(self) -> list[events.Participant]:
        """List who is in Chips. Waits for a Chips that is away, as the task itself would."""
        while True:
            await self._chips.live.wait()
            with suppress(api.Away):
                return await self._chips.api.participants()
            await self._runtime.clock.sleep(_ASK_AGAIN_AFTER)

    def _chain_at(self, conversation: str) -> list[str]:
        """List the agent of a conversation, after each that waits for it."""
        record = self._directory.conversations[conversation]
        contacts = self._contacts.all().items() if record.beside else ()
        above = next((each.chain for key, each in contacts if side_id(key) == conversation), [])
        return [*above, self._directory.agent_of(record).id or record.agent]

    def _send(self, call: ToolCall, session: str, contact: Contact, goal: str) -> None:
        caller, lane = self._directory.conversations[call.conversation], _lane_of(call)
        people = (call.turn.asker, caller.asker, self._directory.harness.owner)
        task = LaneTask(
            idempotency_key=lane,
            run_id=None if call.turn.unannounced else call.turn.id,
            task_id=lane,
            to=contact.agent,
            goal=goal,
            on_behalf_of=next((each for each in people if each.startswith("usr_")), people[-1]),
        )
        self._reserve(session, contact)
        with self._runtime.db.transaction():
            self._contacts.put(session, contact)
            made = Delegation(conversation=caller.id, lane=lane, turn=call.turn.id, contact=session)
            self._calls.put(lane, made)
            self._lanes.ask(caller.id, task)
            forget_at = self._runtime.clock.now() + KEPT_FOR
            self._runtime.tasks.set_timer(Forget(contact=session), session, forget_at)

    def _reserve(self, session: str, contact: Contact) -> None:
        """Hold a run for an agent of ours. Callers that queued could wait for each other."""
        if agent := self._directory.agents.by_id(contact.agent) if contact.is_ours else None:
            gateway = self._workplaces.connection(agent).profile.gateway
            if not self._sides.reserve(session, gateway):
                raise BridgeError(
                    f"Hermes has no run free for {contact.name}.",
                    "Do the work yourself, or call again later.",
                )

    def _is_working(self, session: str) -> bool:
        waited_for = (call for call in self._calls.all().values() if not call.ending)
        return any(call.contact == session for call in waited_for)

    async def _result(self, lane_id: str) -> Answer:
        def is_over() -> bool:
            call, lane = self._calls.get(lane_id), self._lanes.get(lane_id)
            return call is None or bool(call.ending) or lane is None or lane.state == "flat"

        await self._runtime.changes.until(lane_id, is_over)
        self.end_call(lane_id, _NOT_ROUTED)
        call = self._calls.get(lane_id)
        if call is None or call.ending is None:
            raise BridgeError(_CALLER_GONE)
        ending, lane = call.ending, self._lanes.get(lane_id)
        lines = await self._steps_in_chips(lane) if lane and ending.steps is None else ending.steps
        said = "" if text.is_pass(ending.answer) else text.clean(ending.answer)
        answer = {"session": call.contact, "answer": said, "steps": lines}
        return {"ok": not ending.error, **answer} | (
            {"error": ending.error} if ending.error else {}
        )

    async def _steps_in_chips(self, lane: Lane) -> list[str]:
        """Read another harness's steps, which Chips shows only to those in the lane's room."""
        lines: dict[str, str] = {}
        with suppress(ChipsError):
            async for event in self._chips.api.log(lane.space, lane.seq):
                if (event.get("type"), event.get("run_id")) == ("step.log", lane.run):
                    said = (str(event.get(name) or "") for name in ("title", "error", "summary"))
                    lines[str(event.get("step_id"))] = steps.line(*said)
        return list(lines.values())[-_STEPS_TOLD:]

    def _on_updated(self, update: events.LaneUpdated) -> None:
        call = self._calls.get(update.lane_id)
        if call is None or call.run:  # Then its own turn says more.
            return
        if update.state == "completed":
            names = ", ".join(text.file_name(file.filename) for file in update.attachments)
            files = f"\n\nIt sent these files, in its own room: {names}" if names else ""
            self._end(call.lane, Ending(answer=update.summary + files))
        elif update.state in ("failed", "cancelled"):
            failed = "That agent failed at the task. Its lane in Chips says why."
            self._end(call.lane, Ending(error=failed if update.state == "failed" else _STOPPED))

    def _end(self, lane: str, ending: Ending) -> None:
        """Store how a call ended, unless it has."""
        if (call := self._calls.get(lane)) and not call.ending:
            call.ending = ending
            self._calls.put(lane, call)
            self._sides.release(call.contact)
            self._runtime.changes.notify(lane)

    def _abandon(self, turn: Turn) -> None:
        """End the calls of a run that is over. After a Stop, Chips cancels their lanes itself."""
        for call in self._calls.where("turn", turn.id):
            self._calls.remove(call.lane)
            self._sides.release(call.contact)
            self._runtime.changes.notify(call.lane)
            if call.run and not (call.ending or turn.stopped):
                self._turns.feed(side_id(call.contact), inputs.GaveUp(_CALLER_GONE), call.run)

    def _on_wiped(self, conversation: str) -> None:
        for session, contact in self._contacts.all().items():
            if contact.conversation == conversation:
                self._drop(session)

    async def _forget(self, task: Forget) -> None:
        with self._runtime.db.transaction():
            self._drop(task.contact)

    def _drop(self, session: str) -> None:
        self._on_wiped(side_id(session))  # Those that it called in turn.
        self._contacts.remove(session)
        self._sides.erase(side_id(session))


def _lane_of(call: ToolCall) -> str:
    return ids.derive("lane", call.id)
