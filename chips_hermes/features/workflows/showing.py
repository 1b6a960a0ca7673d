"""How a run looks in its room.

Chips has a run open only while steps are at work. At a gate that run is completed, and another is
started after the answer, since an open one would lose its Stop to newer turns for days.
"""

from itertools import islice
from typing import Any

from chips_hermes.bridge.directory.history import History
from chips_hermes.bridge.outbox.lanes import Lanes, own_lane
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.chips import ids, outgoing, text
from chips_hermes.features.workflows import messages as m
from chips_hermes.features.workflows import wording
from chips_hermes.features.workflows.files import KeptFiles
from chips_hermes.features.workflows.runs import Change
from chips_hermes.features.workflows.state import File, Run
from chips_hermes.features.workflows.store import RunDue, Shown, Store
from chips_hermes.features.workflows.values import as_text

STILL_GOING_EVERY = 240.0  # Chips stops counting a run as working after ten quiet minutes.
STOPPED = "It was stopped in the room."
_LONGEST_ID = 50


class Showing:
    """Sends a run's plan, steps, lanes, outputs and ending to its room."""

    def __init__(
        self,
        runtime: Runtime,
        store: Store,
        history: History,
        outbox: Outbox,
        lanes: Lanes,
        files: KeptFiles,
    ) -> None:
        self._runtime, self._history, self._outbox = runtime, history, outbox
        self._store, self._lanes, self._files = store, lanes, files

    def open(self, change: Change) -> str:
        """Give the id of the run in Chips, which is started if none is open."""
        run, now = change.run, self._runtime.clock.now()
        if run.shown_as is None:
            run.shown_as = self._new_run(run)
            goal = f"Workflow: {change.design.title or run.name} (run {run.id})"
            self._send(run, run.shown_as, outgoing.RunStarted, goal=goal)
            if plan := self._plan(change):
                self._send(run, run.shown_as, outgoing.RunPlan, plan=plan)
            timer = RunDue(conversation=run.conversation, run=run.id)
            self._runtime.tasks.set_timer(timer, run.id, now + STILL_GOING_EVERY)
        return run.shown_as

    def report(self, change: Change, report: m.Report, free: dict[str, str]) -> None:
        """Log a step. `free` has the lanes of those that have just ended, which it may take on."""
        run, node, step = change.run, change.design.nodes[report.node], change.steps[report.node]
        lead, title = self.open(change), _title(node.id, node.type)
        fields: dict[str, Any] = {"status": "done", "summary": report.detail or None}
        if report.status == "started":
            fields = {"status": "started"}
        elif report.status == "failed":
            fields = {"status": "failed", "error": report.detail}
        elif report.status == "skipped":
            fields["summary"] = "Skipped."
        elif step.started_at and step.ended_at:
            fields["duration_ms"] = round((step.ended_at - step.started_at) * 1000)
        shown = {"step_id": _step_id(node.id), "title": title, "tool": node.type, "kind": "other"}
        self._send(run, lead, outgoing.StepLog, **shown, **fields)
        if report.status == "started":
            self.say_working(run, title)
            if node.type == "agent":
                step.lane = self._lane_for(change, node.id, free)
        elif step.lane and report.status == "failed":
            self._send(run, step.lane, outgoing.RunFailed, error=report.detail, retryable=False)
            step.lane = None
        elif step.lane:
            free[node.id], step.lane = step.lane, None

    def post(self, change: Change, words: str, files: tuple[File, ...]) -> None:
        run, lead = change.run, self.open(change)
        reply = self._files.reply(run.id, words, files, f"{lead}-{run.shown}")
        for part, parcels in reply.messages():
            self._send(run, lead, outgoing.Post, text=part, parcels=parcels)

    def say_working(self, run: Run, on: str) -> None:
        if run.shown_as:
            status = {"phase": "thinking", "verb_phrase": on, "pausable": False}
            self._send(run, run.shown_as, outgoing.RunStatus, **status)

    def close(self, change: Change, free: dict[str, str]) -> None:
        """End the lanes that no step took on, and the run in Chips if no step is at work."""
        run = change.run
        for node, lane in free.items():
            summary = text.clip(as_text(change.steps[node].output), 500) or "Done."
            self._send(run, lane, outgoing.RunCompleted, summary=summary)
        if run.shown_as is None or run.running:
            return
        words = wording.ending(run)
        if run.status == "failed":
            self._send(run, run.shown_as, outgoing.RunFailed, error=words, retryable=False)
        else:
            self._send(run, run.shown_as, outgoing.RunCompleted, summary=words)
        run.shown_as = None

    def silence(self, change: Change) -> None:
        """Send no more on the lanes of a run that Chips has cancelled, as it has those too."""
        for report in change.effects:
            if isinstance(report, m.Report) and (step := change.steps[report.node]).lane:
                if lane := self._lanes.get(own_lane(step.lane)):
                    self._lanes.put(lane.id, lane.model_copy(update={"cancelled": True}))
                step.lane = None

    def _new_run(self, run: Run) -> str:
        """Make the id of a run in Chips, whose Stop and steering then find their way."""
        shown_as = ids.derive("run", "workflow", run.id, run.shown)
        self._history.add_turn(shown_as, run.conversation, self._runtime.clock.now())
        self._store.shown.put(shown_as, Shown(conversation=run.conversation, run=run.id))
        return shown_as

    def _lane_for(self, change: Change, node: str, free: dict[str, str]) -> str | None:
        run, sources = change.run, change.steps[node].sources
        if len(sources) == 1 and sources[0] in free:
            return free.pop(sources[0])
        if run.running < 2:
            return None
        lane, label = self._new_run(run), text.in_brief(node, 120)
        goal = f"{run.name}: {label}"
        self._lanes.open(run.conversation, lane, lead=run.shown_as, goal=goal, label=label)
        return lane

    def _plan(self, change: Change) -> tuple[outgoing.Planned, ...]:
        reported = {each.node for each in change.effects if isinstance(each, m.Report)}
        ahead = (
            outgoing.Planned(step_id=_step_id(name), title=_title(name, node.type))
            for name, node in change.design.nodes.items()
            if node.type != "trigger"
            and (name in reported or change.steps[name].status not in ("done", "skipped"))
        )
        return tuple(islice(ahead, outgoing.LONGEST_PLAN))

    def _send(self, run: Run, on: str, kind: type[outgoing.Outgoing], /, **fields: Any) -> None:
        run.shown += 1
        key = f"workflow:{run.id}:{run.shown}"
        self._outbox.send(run.conversation, kind(idempotency_key=key, run_id=on, **fields))


def _step_id(node: str) -> str:
    return node if len(node) <= _LONGEST_ID and node.isprintable() else ids.derive("step", node)


def _title(node: str, kind: str) -> str:
    return f"{kind.capitalize()} · {text.in_brief(node, 200)}"
