"""An agent step: a quiet turn in a side conversation of the run's room."""

from functools import partial

from chips_hermes.base.display import quoted
from chips_hermes.bridge.directory.history import Outcome
from chips_hermes.bridge.directory.records import Conversations
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.outbox.collect_files import FileCollector
from chips_hermes.bridge.outbox.lanes import Lanes
from chips_hermes.bridge.outbox.made_files import Maker
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.bridge.turns.sides import Sides, side_id
from chips_hermes.chips import ids, text
from chips_hermes.errors import BridgeError
from chips_hermes.features.workflows import messages as m
from chips_hermes.features.workflows.files import KeptFiles
from chips_hermes.features.workflows.runs import Change, Runs
from chips_hermes.features.workflows.store import OWNER, Conclude, StepTurn, Store
from chips_hermes.hermes import models
from chips_hermes.turn import inputs, media
from chips_hermes.turn.request import Request
from chips_hermes.turn.state import Phase, Turn

_LOST = "The bridge's record of the step's turn could not be read. Some of it may have run."


def side_key(run: str, node: str, session: int) -> str:
    return f"workflow:{run}:{session}:{node}"


class AgentSteps:
    """Starts and stops steps' turns, and tells the engine what each costs and how it ends."""

    def __init__(
        self,
        runtime: Runtime,
        store: Store,
        runs: Runs,
        conversations: Conversations,
        workplaces: Workplaces,
        sides: Sides,
        lanes: Lanes,
        turns: TurnDriver,
        collector: FileCollector,
        files: KeptFiles,
    ) -> None:
        self._runtime, self._store, self._runs = runtime, store, runs
        self._workplaces, self._sides, self._lanes, self._turns = workplaces, sides, lanes, turns
        self._conversations, self._collector, self._files = conversations, collector, files

    def start(self, change: Change, effect: m.StartTurn, within: str) -> None:
        """Begin a turn, whose steps, cards and cost are shown on the run `within`."""
        run, node = change.run, change.design.nodes[effect.node]
        side = self._sides.open(
            side_key(run.id, node.id, effect.session),
            beside=run.conversation,
            caller=run.conversation,
            profile=node.profile or None,
            model=node.model or None,
        )
        turn, now = ids.derive("run", side, effect.serial), self._runtime.clock.now()
        place = {"conversation": run.conversation, "run": run.id, "node": node.id}
        self._store.turns.put(side, StepTurn(**place, serial=effect.serial, turn=turn, began=now))
        self._lanes.show_within(side, turn, lead=within)
        request = Request(
            turn=turn,
            at=now,
            goal=text.in_brief(f"{run.name}: {node.id}", 300),
            words=effect.words,
            origin=OWNER,
            asker=run.asker,
            quiet=True,
        )
        self._turns.add(side, request)

    def close(self, change: Change, effect: m.CloseSession) -> None:
        side = side_id(side_key(change.run.id, effect.node, effect.session))
        turn = self._turns.current(side)
        if turn is None or turn.stopped:
            return
        # Only a Stop follows up a request that is on its way, but it ends no step in the room.
        if turn.phase is Phase.RUNNING and change.run.shown_as:
            self._turns.feed(side, inputs.GaveUp(effect.why))
        else:
            self._turns.abandon(side)

    async def on_placed(self, side: str) -> None:
        """Start a step's timeout, and refuse a model that its Hermes would silently pass over."""
        if step := self._store.turns.get(side):
            self._runs.feed(step.run, m.TurnBegan(step.node, step.serial))
        if wanted := self._conversations[side].model:
            hermes = self._workplaces.connection_in(side)
            if not models.takes_options(hermes.health.features):
                offered = await models.offered(hermes.client, hermes.health.features, hermes.model)
                if wanted not in (names := [model.id for model in offered]):
                    raise BridgeError(
                        f"Unknown model {quoted(wanted)}: this Hermes offers {', '.join(names)}.",
                        "To add one, list it under model_routes in its API server's settings.",
                    )

    def on_spent(self, side: str, turn: Turn) -> None:
        step = self._store.turns.get(side)
        if step and step.turn == turn.id:
            usd = turn.spent.cost_usd or 0
            tokens = (turn.spent.input_tokens or 0) + (turn.spent.output_tokens or 0)
            more = m.Spent(step.node, usd - step.usd, tokens - step.tokens)
            if more.usd or more.tokens:
                self._store.turns.put(side, step.model_copy(update={"usd": usd, "tokens": tokens}))
                self._runs.feed(step.run, more)

    def on_ended(self, side: str, turn: Turn) -> None:
        step = self._store.turns.get(side)
        if step is None or step.turn != turn.id:
            return
        self.on_spent(side, turn)
        self._store.turns.remove(side)
        reply = "" if text.is_pass(turn.reply) else text.clean(turn.reply)
        if turn.run.failure and not turn.stopped:
            error = text.clean(turn.run.failure)
            self._runs.feed(step.run, m.TurnEnded(step.node, step.serial, error=error))
        elif turn.stopped or media.may_name_files(reply):
            # A Stop of the whole run reaches its turns first, and is still to be acted on.
            self._conclude_later(side, step, None if turn.stopped else reply)
        else:
            self._runs.feed(step.run, m.TurnEnded(step.node, step.serial, reply))

    def on_lost(self, side: str, outcome: Outcome | None = None) -> None:
        """End a step whose turn cannot be read, or ended while the feature was switched off."""
        if (step := self._store.turns.get(side)) is None:
            return
        self._store.turns.remove(side)
        if outcome and not outcome.error:
            self._conclude_later(
                side, step, outcome.reply if outcome.status == "completed" else None
            )
        else:
            error = outcome.error if outcome else _LOST
            self._runs.feed(step.run, m.TurnEnded(step.node, step.serial, error=error))

    def _conclude_later(self, side: str, step: StepTurn, reply: str | None) -> None:
        task = Conclude(conversation=step.conversation, side=side, step=step, reply=reply)
        self._runtime.tasks.add(task, f"conclude:{side}")

    async def conclude(self, task: Conclude) -> None:
        step = task.step
        ended = partial(m.TurnEnded, step.node, step.serial)
        if task.reply is None:
            self._runs.feed(step.run, ended(stopped=True))
            return
        try:
            agent = self._workplaces.context(task.side)
            maker = Maker(self._conversations[task.side].session, step.began)
            made = await self._collector.prepare(task.side, agent, task.reply, step.turn, maker)
            files = tuple(self._files.keep(step.run, parcel) for parcel in made.parcels)
        except (BridgeError, OSError) as error:
            self._runs.feed(step.run, ended(error=f"The step's files could not be kept. {error}"))
            return
        run = self._store.runs.get(step.run)
        node = self._runs.design_of(run).nodes.get(step.node) if run else None
        # The files take the place of their mentions, which would spoil JSON.
        is_reworded = (made.parcels or made.refusals) and not (node and node.schema)
        self._runs.feed(
            step.run, ended("\n".join(made.parts) if is_reworded else task.reply, files)
        )
