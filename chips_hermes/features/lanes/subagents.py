"""Shows each sub-agent as a lane, with its own steps and cost. It may outlive its turn."""

import math
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.outbox.lanes import Lanes, own_lane
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.runtime.task_table import Task
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.chips import events, ids
from chips_hermes.chips.outgoing import RunCompleted, RunFailed, RunStarted
from chips_hermes.errors import HermesError
from chips_hermes.features.lanes.records import SUBAGENTS, Subagent
from chips_hermes.hermes import calls, history, sessions
from chips_hermes.hermes import plugin_events as plugin
from chips_hermes.hermes.client import Refused
from chips_hermes.hermes.events import Event, Spent, SubagentDone, SubagentStarted
from chips_hermes.store.table import Table
from chips_hermes.turn import costs, inputs, steps
from chips_hermes.turn.state import Turn
from chips_hermes.turn.transition import Transition

_WELL = ("completed", "ok", "success")
_SOONEST, _LATEST = 1, 60
_SILENT_AT_MOST = 3600
_WITH_ITS_LEAD = SubagentDone(status="failed", summary="The turn that started it failed.")
_LOST = "Hermes has shown no sign of this sub-agent for an hour. It may have gone down."


class Watch(Task):
    kind = "lanes.watch"
    work = "Following a sub-agent"
    conversation: str
    session: str


class FindMissed(Task):
    """Looks for the sub-agents of a turn that failed with some of its events unheard."""

    kind = "lanes.find_missed"
    work = "Looking for a failed turn's sub-agents"
    conversation: str
    session: str
    turn: str
    between: tuple[float, float]
    billed: bool  # The turn has their cost.


class Subagents:
    """Opens a lane when a sub-agent begins, and ends it by whichever source first tells its end."""

    def __init__(
        self,
        runtime: Runtime,
        conversations: Conversations,
        workplaces: Workplaces,
        outbox: Outbox,
        turns: TurnDriver,
        lanes: Lanes,
    ) -> None:
        self._runtime, self._clock, self._workplaces = runtime, runtime.clock, workplaces
        self._outbox, self._turns, self._lanes = outbox, turns, lanes
        self._conversations = conversations
        self._open = Table(runtime.db, SUBAGENTS)
        # What the plugin said of these while the bridge was away is lost.
        self._partly_heard = {
            session for session, subagent in self._open.all().items() if subagent.metered
        }
        runtime.tasks.register(Watch, self._watch)
        runtime.tasks.register(FindMissed, self._find_missed)
        runtime.hooks.subagents.append(self._hear)
        runtime.hooks.finishers.append(self)
        runtime.hooks.turn_ended["lanes.subagents"] = self._on_turn_ended
        runtime.hooks.left.add(self._on_left)

    def listen(self, router: Router) -> None:
        router.on(events.Cancel, self._on_cancel)

    def has_work(self, conversation: str) -> bool:
        turn = self._turns.current(conversation)
        if turn is None or turn.unannounced:
            return False
        if not turn.run.watched:  # One may have begun while the bridge was away.
            return True
        return turn.run.delegated and not (turn.run.plugin_active or turn.run.subagents_metered)

    async def finish(self, conversation: str, turn: Turn) -> None:
        """Show from their sessions the sub-agents of which no stream or plugin told."""
        try:
            session = self._session_of(conversation, turn)
            read = await self._untold(conversation, session, turn.run.asked_at)
        except HermesError:
            if turn.run.watched:
                raise
            return  # There may well be none, and the reply is not to wait for that.
        with self._runtime.db.transaction():
            for child, messages in read:
                if (
                    subagent := self._begin(conversation, turn, _start_of(child, messages))
                ) is None:
                    continue
                if turn.run.watched or child.end_reason or history.answer_in(messages):
                    subagent.told = turn.run.subagents_metered  # Then the turn has its cost.
                    self._end_as_recorded(subagent, child, messages)
                else:
                    subagent.told = turn.run.plugin_active
                    self._open.put(subagent.session, subagent)
                    self._look_at(subagent)
            self._turns.feed(conversation, inputs.SubagentsBilled(), turn.id)

    async def _find_missed(self, task: FindMissed) -> None:
        with suppress(Refused):
            read = await self._untold(task.conversation, task.session, *task.between)
            with self._runtime.db.transaction():
                for child, messages in read:
                    lead, began = Turn(id=task.turn, entry=0), _start_of(child, messages)
                    if subagent := self._begin(task.conversation, lead, began, is_led=False):
                        subagent.told = task.billed
                        if history.answer_in(messages) is None:
                            subagent.done = _WITH_ITS_LEAD
                        self._end_as_recorded(subagent, child, messages)

    async def _untold(
        self, conversation: str, session: str, since: float, until: float = math.inf
    ) -> list[tuple[sessions.Session, list[sessions.Message]]]:
        """Read the sub-agents that a session started in this time, and that have no lane."""
        client = self._workplaces.connection_in(conversation).client
        return [
            (child, await sessions.peek(client, child.id))
            for child in await sessions.subagents(client, session, since)
            if child.started_at <= until and not self._has_lane(conversation, child.id)
        ]

    def _session_of(self, conversation: str, turn: Turn) -> str:
        return turn.session or self._conversations[conversation].session

    def _hear(self, conversation: str, turn_id: str, event: Event) -> Event:
        turn = self._turns.current(conversation)
        turn = turn if turn and turn.id == turn_id else None
        if isinstance(event, SubagentStarted):
            from_plugin = isinstance(event, plugin.Delegated)
            if turn and (from_plugin or not turn.run.plugin_active) and not turn.unannounced:
                self._begin(conversation, turn, event)
            return event.model_copy(update={"in_lane": event.child_session_id in self._open})
        if isinstance(event, SubagentDone):
            return self._on_done(turn_id, event)
        if subagent := self._open.get(getattr(event, "agent", "")):
            self._on_work(subagent, turn, event)
            marks = {"in_lane": True, "lane_stopped": subagent.shown.stopped}
            return event.model_copy(update=marks)
        return event

    def _begin(
        self, conversation: str, turn: Turn, began: SubagentStarted, *, is_led: bool = True
    ) -> Subagent | None:
        """Open a lane. Chips takes none under a run that has ended, so a late one is not led."""
        session = began.child_session_id
        run = _run_of(conversation, session)
        if not session or turn.stopped or self._has_lane(conversation, session):
            return None
        subagent = Subagent(
            conversation=conversation,
            session=session,
            lead=turn.id,
            shown=Turn(id=run, entry=0),
            told=isinstance(began, plugin.Delegated),
            metered=Spent() if isinstance(began, plugin.Delegated) else None,
            stream_id=began.subagent_id,
            moved_at=self._clock.now(),
        )
        goal = began.goal.strip() or "A part of the work"
        lead = turn.id if is_led else None
        self._lanes.open(conversation, run, lead=lead, goal=goal, label="Sub-agent")
        with self._showing(subagent) as lane:
            lane.run.plugin_active = True
            lane.send(RunStarted, "started", goal=goal)
        return subagent

    def _has_lane(self, conversation: str, session: str) -> bool:
        return own_lane(_run_of(conversation, session)) in self._lanes

    def _on_work(self, subagent: Subagent, lead: Turn | None, event: Event) -> None:
        subagent.moved_at = self._clock.now()
        with self._showing(subagent) as lane:
            if isinstance(event, plugin.CallStarted):
                steps.on_call_started(lane, event.model_copy(update={"subagent": False}))
            elif isinstance(event, plugin.Used):
                costs.report(lane, event.id, event.spent)
                if subagent.metered:
                    subagent.metered = Spent.total([subagent.metered, event.spent])
            elif isinstance(event, plugin.CallEnded):
                # Its lead shows its cards, and so knows what came of them.
                asked = (step for step in lead.run.steps if step.call == event.call) if lead else ()
                for theirs in asked:
                    for step in (step for step in lane.run.steps if step.call == event.call):
                        step.denied, step.waived = theirs.denied, theirs.waived
                steps.on_call_ended(lane, event)

    def _on_done(self, turn: str, done: SubagentDone) -> SubagentDone:
        for subagent in self._open.where("lead", turn):
            if done.child_session_id == subagent.session or (
                done.subagent_id and done.subagent_id == subagent.stream_id
            ):
                if subagent.told and subagent.session not in self._partly_heard:
                    self._end(subagent, done)
                else:
                    subagent.done = done
                    self._open.put(subagent.session, subagent)
                    self._look_at(subagent)
                return done.model_copy(update={"in_lane": True})
        return done

    def _on_turn_ended(self, conversation: str, turn: Turn) -> None:
        run = turn.run
        if run.failure and run.asked_at and not (run.watched or turn.stopped or turn.unannounced):
            missed = FindMissed(
                conversation=conversation,
                session=self._session_of(conversation, turn),
                turn=turn.id,
                between=(run.asked_at, self._clock.now()),
                billed=run.subagents_metered or run.delegated,
            )
            self._runtime.tasks.add(missed, f"subagents:{conversation}")
        may_lead = turn.tools or not turn.run.watched
        for subagent in self._open.where("lead", turn.id) if may_lead else ():
            if turn.run.failure and not subagent.done:
                self._end(subagent, _WITH_ITS_LEAD)
            else:
                self._look_at(subagent)

    def _on_cancel(self, cancel: events.Cancel) -> None:
        for subagent in self._open.all().values():
            if subagent.shown.id == cancel.run_id:
                subagent.shown.stopped = True
                self._open.put(subagent.session, subagent)

    def _on_left(self, conversation: str) -> None:
        for subagent in self._open.all().values():
            if subagent.conversation == conversation:
                self._open.remove(subagent.session)

    def _look_at(self, subagent: Subagent) -> None:
        watch = Watch(conversation=subagent.conversation, session=subagent.session)
        self._runtime.tasks.set_timer(watch, subagent.session, self._clock.now())

    async def _watch(self, task: Watch) -> float | None:
        """End a lane once its session has ended, since nothing else may tell of that."""
        if task.session not in self._open:
            return None
        client = self._workplaces.connection_in(task.conversation).client
        found = await sessions.get(client, task.session)
        subagent = self._open.get(task.session)
        is_over = bool(subagent and subagent.done) or bool(found and found.end_reason)
        messages = await sessions.peek(client, task.session) if is_over else []
        with self._runtime.db.transaction():
            if (subagent := self._open.get(task.session)) is None:
                return None
            now = self._clock.now()
            if found and found.api_call_count != subagent.calls_seen:
                subagent.calls_seen, subagent.moved_at = found.api_call_count, now
                self._open.put(subagent.session, subagent)
            if is_over:
                self._end_as_recorded(subagent, found, messages)
            elif now - subagent.moved_at > _SILENT_AT_MOST:
                self._end(subagent, SubagentDone(status="failed", summary=_LOST))
            else:
                return now + min(max((now - subagent.moved_at) / 10, _SOONEST), _LATEST)
        return None

    def _end_as_recorded(
        self, subagent: Subagent, found: sessions.Session | None, messages: list[sessions.Message]
    ) -> None:
        answer = history.answer_in(messages)
        status = "failed" if answer is None else "completed"
        done = subagent.done or SubagentDone(status=status, summary=answer or "")
        recorded = found.spent_since(sessions.Session(id=found.id)) if found else Spent()
        if subagent.metered and subagent.session in self._partly_heard:
            with self._showing(subagent) as lane:
                costs.report(lane, "rest", costs.rest(recorded, subagent.metered))
        elif not subagent.told:
            with self._showing(subagent) as lane:
                for number, call in enumerate(calls.made_in(messages)):
                    began = plugin.CallStarted(
                        call=str(number), tool=call.tool, preview=call.preview
                    )
                    steps.on_call_started(lane, began)
                    steps.on_call_ended(
                        lane, plugin.CallEnded(call=str(number), **dict(call.result))
                    )
                costs.report(
                    lane, "whole", done if done.input_tokens or done.cost_usd else recorded
                )
        self._end(subagent, done)

    def _end(self, subagent: Subagent, done: SubagentDone) -> None:
        with self._showing(subagent) as lane:
            if done.status in _WELL:
                steps.close_all(lane, "", steps.UNSEEN)
                lane.send(RunCompleted, "end", summary=done.summary.strip() or "Done.")
            else:
                steps.close_all(lane, "It was cut short.", "")
                error = done.summary.strip() or "It ended without an answer."
                lane.send(RunFailed, "end", error=error, retryable=False)
        self._open.remove(subagent.session)

    @contextmanager
    def _showing(self, subagent: Subagent) -> Iterator[Transition]:
        """Change a lane as the core changes a turn, and store that with its events."""
        terms = self._turns.terms_in(subagent.conversation)
        lane = Transition(subagent.shown, self._clock.now(), terms)
        yield lane
        self._outbox.send(subagent.conversation, *lane.events)
        self._open.put(subagent.session, subagent)


def _start_of(child: sessions.Session, messages: list[sessions.Message]) -> SubagentStarted:
    asked = next((each for each in messages if each.get("role") == "user"), {})
    return SubagentStarted(child_session_id=child.id, goal=history.text_of(asked))


def _run_of(conversation: str, session: str) -> str:
    return ids.derive("run", "subagent", conversation, session)
