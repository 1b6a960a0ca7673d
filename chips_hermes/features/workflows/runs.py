"""Gives the engine its inputs, and stores what it makes of each, with its effects, as one."""

import json
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips import ids
from chips_hermes.features.workflows import engine, validation
from chips_hermes.features.workflows import messages as m
from chips_hermes.features.workflows.design import Design
from chips_hermes.features.workflows.state import Run, Step
from chips_hermes.features.workflows.store import Copy, StepDue, Steps, Store

_DESIGNS_AT_HAND = 32
_READ_WITHIN = 10.0


@dataclass(frozen=True)
class Change:
    """A run as one input has left it. Whoever carries out an effect may note that in it."""

    design: Design
    run: Run
    steps: Steps
    effects: list[m.Effect]


class Runs:
    """The one writer of runs."""

    def __init__(self, runtime: Runtime, store: Store) -> None:
        self._runtime, self._store = runtime, store
        self.carry_out: Callable[[Change], None] = lambda _: None  # Set by whoever can.
        self._began = runtime.clock.now()
        self._inputs: deque[tuple[str, m.Input]] = deque()
        self._designs = lru_cache(_DESIGNS_AT_HAND)(self._read_design)

    def design_of(self, run: Run) -> Design:
        return self._designs(run.design)

    def save(self, run: Run, design: Design) -> None:
        """Store a run with the design that it is to follow from here on."""
        earlier = run.design
        run.design = ids.derive("design", run.conversation, json.dumps(design.document))
        if run.design not in self._store.copies:
            copy = Copy(conversation=run.conversation, document=design.document)
            self._store.copies.put(run.design, copy)
        self._store.runs.put(run.id, run)
        self._store.release_copy(earlier)

    def feed(self, run: str, given: m.Input) -> list[m.Effect]:
        """Apply an input, and give its effects. One that an effect causes waits for its turn."""
        self._inputs.append((run, given))
        if len(self._inputs) > 1:
            return []
        try:
            with self._runtime.db.transaction():
                effects = self._apply(run, given)
                while len(self._inputs) > 1:
                    self._inputs.popleft()
                    self._apply(*self._inputs[0])
                self._inputs.clear()
        except BaseException:
            self._inputs.clear()
            raise
        return effects

    async def on_step_due(self, task: StepDue) -> float | None:
        step, now = self._step(task), self._runtime.clock.now()
        # A turn from before a restart may have ended in time, with its result still to be read.
        is_older = step and step.session is not None and (step.started_at or 0) < self._began
        if is_older and now < self._began + _READ_WITHIN:
            return self._began + _READ_WITHIN
        self.feed(task.run, m.Due(task.node))
        return step.due if (step := self._step(task)) else None

    def _step(self, task: StepDue) -> Step | None:
        run = self._store.runs.get(task.run)
        return self._store.steps_of(run)[task.node] if run else None

    def _apply(self, run_id: str, given: m.Input) -> list[m.Effect]:
        if (run := self._store.runs.get(run_id)) is None:
            return []
        design, steps, tasks = self.design_of(run), self._store.steps_of(run), self._runtime.tasks
        if getattr(given, "node", design.trigger.id) not in design.nodes:
            return []  # A retry has moved the run to a design without that step.
        effects = engine.advance(design, run, steps, given, self._runtime.clock.now())
        self.carry_out(Change(design, run, steps, effects))
        for step in steps.values():
            timer = f"{run.id}:{step.node}"
            if step.due is not None and step.due != steps.was_due[step.node]:
                task = StepDue(conversation=run.conversation, run=run.id, node=step.node)
                tasks.set_timer(task, timer, step.due)
            elif step.due is None and steps.was_due[step.node] is not None:
                tasks.cancel_timer(StepDue, timer)
        steps.save()
        self._store.runs.put(run.id, run)
        self._runtime.changes.notify(run.id)
        return effects

    def _read_design(self, key: str) -> Design:
        document = self._store.copies[key].document
        return validation.check(document).require(str(document.get("name")))
