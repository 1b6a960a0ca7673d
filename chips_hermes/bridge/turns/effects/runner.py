"""Starts an asyncio task for each effect of a committed transition, and feeds back its outcome."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.outbox.collect_files import FileCollector
from chips_hermes.bridge.outbox.spool import Spool
from chips_hermes.bridge.runtime.failures import OWN_FAULT
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.bridge.turns.effects import collect, control, follow, results, usage
from chips_hermes.bridge.turns.effects.context import TurnContext
from chips_hermes.bridge.turns.effects.slots import Slots
from chips_hermes.bridge.turns.effects.start import RunStarter
from chips_hermes.errors import ConfigError
from chips_hermes.turn import effects, inputs
from chips_hermes.turn.state import Phase
from chips_hermes.turn.transition import Transition

_FAULT = f"{OWN_FAULT.cause} See `chips-hermes logs`, then send the message again."


class EffectRunner:
    """Holds each turn's one job. A conversation with no work has no task."""

    def __init__(
        self,
        runtime: Runtime,
        turns: TurnDriver,
        conversations: Conversations,
        workplaces: Workplaces,
        starter: RunStarter,
        slots: Slots,
        collector: FileCollector,
        spool: Spool,
    ) -> None:
        self._runtime, self._turns = runtime, turns
        self._conversations, self._workplaces = conversations, workplaces
        self._slots, self._collector, self._spool = slots, collector, spool
        self._contexts: dict[str, TurnContext] = {}
        self._jobs: dict[str, asyncio.Task[None]] = {}
        self._doers: dict[type, Callable[[TurnContext, Any], Awaitable[inputs.Input | None]]] = {
            effects.StartRun: starter.start,
            effects.RepeatRequest: starter.repeat,
            effects.FollowRun: self._follow,
            effects.CollectFiles: self._collect_files,
            effects.ReadUsage: self._read_usage,
            effects.Hold: self._hold,
            effects.StopRun: control.stop,
            effects.SteerRun: control.steer,
            effects.AnswerApproval: control.answer,
            effects.AnswerClarify: control.clarify,
        }

    def carry_out(self, conversation: str, transition: Transition) -> None:
        turn, over = transition.turn, transition.turn.phase is Phase.OVER
        context = self._contexts.get(conversation)
        if context is None or context.id != turn.id:
            context = self._contexts[conversation] = TurnContext(
                self._turns, self._conversations, self._workplaces, conversation, turn.id
            )
            if turn.phase in (Phase.ASKING, Phase.RUNNING):
                with suppress(ConfigError):  # Its job meets the same error, and fails the turn.
                    self._slots.occupy(context)
        replaced = over or any(isinstance(effect, effects.Job) for effect in transition.effects)
        if replaced and (job := self._jobs.pop(conversation, None)):
            job.cancel()
        for effect in transition.effects:
            if isinstance(effect, effects.Job | effects.Control):
                task = self._runtime.background.spawn("Ending a turn", self._do, context, effect)
                if task and isinstance(effect, effects.Job):
                    self._jobs[conversation] = task
        if over:
            del self._contexts[conversation]
            self._slots.release(conversation)
            if turn.stopped:
                self._spool.discard_turns(lambda owner: owner == turn.id)

    async def _do(self, context: TurnContext, effect: effects.Effect) -> None:
        with self._runtime.failures.attempt(f"A turn's {type(effect).__name__}") as attempt:
            outcome = await self._doers[type(effect)](context, effect)
            if not self._is_done(context, effect):
                return
            if outcome:
                context.feed(outcome)
        if attempt.error is OWN_FAULT:
            context.feed(inputs.GaveUp(_FAULT))
        elif attempt.error:
            context.feed(inputs.GaveUp(str(attempt.error)))

    def _is_done(self, context: TurnContext, effect: effects.Effect) -> bool:
        """Note that an effect is carried out. False for a job that another has replaced."""
        if not isinstance(effect, effects.Job):
            return True
        if self._jobs.get(context.conversation_id) is not asyncio.current_task():
            return False
        del self._jobs[context.conversation_id]
        return True

    async def _follow(self, context: TurnContext, effect: effects.FollowRun) -> inputs.Input:
        await self._slots.take(context)  # It has one already, except after a restart.
        return await follow.follow(context, effect)

    async def _collect_files(
        self, context: TurnContext, effect: effects.CollectFiles
    ) -> inputs.Input:
        """Make the reply ready. A finisher that fails costs only its own work."""
        collected = await collect.collect_files(self._collector, context, effect)
        change, conversation = None, context.conversation_id
        for finisher in self._runtime.hooks.finishers:
            with self._runtime.failures.contain("Finishing a turn", conversation):
                if finisher.has_work(conversation):
                    change = await finisher.finish(conversation, context.turn) or change
        return replace(collected, change=change)

    async def _read_usage(self, context: TurnContext, effect: effects.ReadUsage) -> inputs.Input:
        await results.read_results(context)
        return await usage.read_usage(context, effect)

    async def _hold(self, context: TurnContext, _: effects.Hold) -> None:
        self._slots.release(context.conversation_id)
