"""Carries out the engine's effects, and looks after runs from a Stop to their pruning."""

import asyncio

from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.sides import Sides, side_id
from chips_hermes.chips import ids, text
from chips_hermes.features.workflows import engine, wording
from chips_hermes.features.workflows import messages as m
from chips_hermes.features.workflows.agents import AgentSteps, side_key
from chips_hermes.features.workflows.files import KeptFiles
from chips_hermes.features.workflows.gates import Gates
from chips_hermes.features.workflows.runs import Change, Runs
from chips_hermes.features.workflows.showing import STILL_GOING_EVERY, STOPPED, Showing
from chips_hermes.features.workflows.state import Run
from chips_hermes.features.workflows.store import Deliver, RunDue, Store
from chips_hermes.hermes import send

KEPT_FOR = 90 * 24 * 3600
_SENDS_AT_ONCE = 2  # Each is a whole Hermes process.
_FAR_AWAY = "This room's Hermes is on another machine, so `hermes send` cannot be run."
_NOTE = "The workflow {name} has run in this room. If you need its outputs, use workflow_status."


class Runner:
    """Hands each effect to the part that does it, in the transaction of its change."""

    def __init__(
        self,
        runtime: Runtime,
        store: Store,
        runs: Runs,
        showing: Showing,
        agents: AgentSteps,
        gates: Gates,
        files: KeptFiles,
        conversations: Conversations,
        workplaces: Workplaces,
        sides: Sides,
        outbox: Outbox,
    ) -> None:
        self._runtime, self._store, self._runs = runtime, store, runs
        self._showing, self._agents, self._gates, self._files = showing, agents, gates, files
        self._conversations, self._workplaces = conversations, workplaces
        self._sides, self._outbox = sides, outbox
        self._sending = asyncio.Semaphore(_SENDS_AT_ONCE)
        runs.carry_out = self._carry_out

    def on_stop(self, run_id: str, stopped: str) -> None:
        """Cancel a run, of which Chips has ended one part: a lane, or a stretch between gates."""
        with self._store.runs.changing(run_id) as run:
            if run.shown_as == stopped:
                run.shown_as = None
        self._runs.feed(run_id, m.Cancel("A part of it was stopped." if run.shown_as else STOPPED))

    def on_left(self, conversation: str) -> None:
        for run in self._store.going(conversation):
            self._runs.feed(run, m.Cancel("Its agent left the room."))

    async def deliver(self, task: Deliver) -> None:
        async with self._sending:
            if task.run not in self._store.runs:
                return
            home = self._workplaces.connection_in(task.conversation).profile.home
            for effect in self._runs.feed(task.run, m.AboutToSend(task.node, task.serial)):
                if isinstance(effect, m.Send):
                    # After a power cut, only this record keeps it from being sent again.
                    await asyncio.to_thread(self._runtime.db.flush)
                    receipt = send.Receipt(False, _FAR_AWAY)
                    if home:
                        receipt = await send.send(home, effect.target, text.clean(effect.words))
                    detail = text.clean(receipt.detail)
                    self._runs.feed(task.run, m.Sent(task.node, task.serial, receipt.ok, detail))

    async def on_run_due(self, task: RunDue) -> float | None:
        run, now = self._store.runs.get(task.run), self._runtime.clock.now()
        if run is None or not (run.ended_at or run.shown_as):
            return None
        if run.ended_at is None:
            with self._store.runs.changing(run.id) as run:
                self._showing.say_working(run, f"Workflow · {run.name}")
            return now + STILL_GOING_EVERY
        if now < run.ended_at + KEPT_FOR:
            return run.ended_at + KEPT_FOR
        with self._runtime.db.transaction():
            for step in self._store.steps.where("run", run.id):
                for session in step.sessions:
                    self._sides.erase(side_id(side_key(run.id, step.node, session)))
            self._store.remove_run(run)
        self._files.sweep(self._store.runs)
        return None

    def _carry_out(self, change: Change) -> None:
        run, showing = change.run, self._showing
        is_silent = run.ending == STOPPED
        if is_silent:
            showing.silence(change)
        free: dict[str, str] = {}
        for effect in change.effects:
            match effect:
                case m.Report() if not is_silent:
                    showing.report(change, effect, free)
                case m.StartTurn(node) if change.steps[node].session == effect.session:
                    within = change.steps[node].lane or showing.open(change)
                    self._agents.start(change, effect, within)
                case m.CloseSession():
                    self._agents.close(change, effect)
                case m.Ask(node):
                    self._ask(change, node)
                case m.Post(words=words, files=files):
                    showing.post(change, words, files)
                case m.PrepareSend(node, serial):
                    task = Deliver(
                        conversation=run.conversation, run=run.id, node=node, serial=serial
                    )
                    self._runtime.tasks.add(task, f"deliver:{run.id}")
                case m.Undelivered(node, serial):
                    words = wording.undelivered(run, change.steps[node], serial)
                    key = ids.derive("undelivered", run.id, node, serial)
                    self._outbox.post(run.conversation, key, words)
                case m.Ended():
                    if not is_silent:
                        showing.open(change)
                    self._on_ended(run)
        showing.close(change, free)

    def _ask(self, change: Change, node: str) -> None:
        step = change.steps[node]
        if gate := step.gate:  # Or else the same input has ended the run since.
            files = engine.files_of(change.steps, step.sources)
            if files and not (gate.card or gate.escalated):
                self._showing.post(change, "These files await the decision below.", files)
            self._gates.show(change, node, gate, self._showing.open(change))

    def _on_ended(self, run: Run) -> None:
        timer = RunDue(conversation=run.conversation, run=run.id)
        self._runtime.tasks.set_timer(timer, run.id, self._runtime.clock.now() + KEPT_FOR)
        if run.status == "done":
            self._conversations.add_note(run.conversation, _NOTE.format(name=run.name))
