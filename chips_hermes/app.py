"""Wires the parts and the features together, and runs them. No other module knows them all."""

import asyncio
import importlib
from collections.abc import AsyncIterator, Iterable
from contextlib import AsyncExitStack, asynccontextmanager, closing
from functools import partial
from types import ModuleType
from typing import Any

from chips_hermes.base import probation
from chips_hermes.base.clock import Clock
from chips_hermes.bridge.context import FeatureContext
from chips_hermes.bridge.control.queries import Queries
from chips_hermes.bridge.control.report import Report
from chips_hermes.bridge.control.restart import Restart
from chips_hermes.bridge.control.server import ControlServer
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.history import History
from chips_hermes.bridge.directory.profiles import Profiles
from chips_hermes.bridge.directory.records import AGENTS, CONVERSATIONS, HARNESS
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.inbound import standing
from chips_hermes.bridge.inbound.authorization import PEOPLE, REFUSALS, Authorization
from chips_hermes.bridge.inbound.commands import RoomCommands
from chips_hermes.bridge.inbound.dial import DIAL_LIMITS, DIAL_ROOMS, DIALS, Dial
from chips_hermes.bridge.inbound.dial_reader import DialReader
from chips_hermes.bridge.inbound.handshake import STREAM, Handshake
from chips_hermes.bridge.inbound.inbox import Inbox
from chips_hermes.bridge.inbound.membership import Membership
from chips_hermes.bridge.inbound.messages import Messages
from chips_hermes.bridge.inbound.own_lanes import OwnLanes
from chips_hermes.bridge.inbound.pauses import Pauses
from chips_hermes.bridge.inbound.people import People
from chips_hermes.bridge.inbound.registration import Registration
from chips_hermes.bridge.inbound.room_terms import RoomTerms
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.inbound.supervision import Supervision
from chips_hermes.bridge.inbound.waiting_work import GIVERS, WaitingWork
from chips_hermes.bridge.outbox.collect_files import FileCollector
from chips_hermes.bridge.outbox.lanes import LANES, Lanes
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.outbox.sender import OutboxSender
from chips_hermes.bridge.outbox.spool import Spool
from chips_hermes.bridge.outbox.uploads import Uploads
from chips_hermes.bridge.plugin_host.briefs import Briefs
from chips_hermes.bridge.plugin_host.server import PluginServer
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.bridge.runtime.housekeeping import Housekeeping
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns import release
from chips_hermes.bridge.turns.cards import CARDS, Cards
from chips_hermes.bridge.turns.driver import ACTIVE_TURNS, TurnDriver
from chips_hermes.bridge.turns.effects.fetch_files import FileFetcher
from chips_hermes.bridge.turns.effects.runner import EffectRunner
from chips_hermes.bridge.turns.effects.slots import Slots
from chips_hermes.bridge.turns.effects.start import RunStarter
from chips_hermes.bridge.turns.queue import REQUESTS
from chips_hermes.bridge.turns.sides import Sides
from chips_hermes.config import FEATURES
from chips_hermes.errors import foremost
from chips_hermes.store.database import Database
from chips_hermes.store.table import Schema

# Long enough to hear a Stop that was given meanwhile, before a stored turn goes on.
_CATCH_UP_WITHIN = 3
_PROBATION_LOOK_EVERY = 0.1
_TABLES: tuple[Schema[Any], ...] = (
    *(HARNESS, STREAM, AGENTS, CONVERSATIONS, REQUESTS, ACTIVE_TURNS, CARDS, LANES),
    *(PEOPLE, REFUSALS, GIVERS, DIALS, DIAL_LIMITS, DIAL_ROOMS),
)


def features(disable: Iterable[str] = ()) -> list[ModuleType]:
    """Import each feature that is not disabled. It has a `setup` and its `TABLES`."""
    names = (name for name in FEATURES if name not in disable)
    return [importlib.import_module(f"chips_hermes.features.{name}") for name in names]


def schemas() -> list[Schema[Any]]:
    """List every table of records, a disabled feature's too."""
    return [*_TABLES, *(schema for feature in features() for schema in feature.TABLES)]


@asynccontextmanager
async def running(
    config: RuntimeConfig, clock: Clock | None = None
) -> AsyncIterator[FeatureContext]:
    """Run a bridge for as long as the block lasts.

    Raises BridgeError, out of the block, for what a person must mend. All else is retried or kept.
    """
    try:
        async with AsyncExitStack() as stack:
            db = stack.enter_context(closing(Database(config.paths.database)))
            runtime = Runtime.on(db, clock or Clock())
            app = _App(runtime, config)
            stack.push_async_callback(app.close)
            async with runtime.background.running() as group:
                group.create_task(app.run())
                yield app.context
    except ExceptionGroup as errors:
        first = foremost(errors)
        raise first from first.__cause__


class _App:
    """Builds each part from those before it, and starts them in the order that recovery needs."""

    def __init__(self, runtime: Runtime, config: RuntimeConfig) -> None:
        self._runtime, self._config = runtime, config
        db, clock, state = runtime.db, runtime.clock, config.paths.state
        chips = ChipsLink(config.credentials, clock)

        directory, profiles = Directory(runtime, config), Profiles(runtime, config)
        conversations, history = directory.conversations, History(db)
        workplaces = Workplaces(config, directory, profiles)
        handshake = Handshake(runtime, config, chips, directory)
        tables = (schema for feature in features(config.disable) for schema in feature.TABLES)
        db.spared = {schema.name for schema in tables if schema.outlives_link}
        handshake.forget_other_harness()

        spool = Spool(state)
        outbox, files = Outbox(db, directory, spool), FileCollector(config, chips, spool, history)
        uploads = Uploads(clock, chips, outbox, spool, history, conversations)
        lanes = Lanes(runtime, directory, outbox)
        self._sender = OutboxSender(runtime, chips, outbox, uploads, lanes)
        housekeeping = Housekeeping(db, clock, runtime.tasks, history.prune, lanes.prune)
        runtime.failures.tell_room = outbox.post
        outbox.on_cost = runtime.hooks.cost_told.fire

        turns = TurnDriver(runtime, conversations, history, outbox)
        turns.folds = lambda: config.fold_messages
        release.setup(runtime, workplaces)
        cards, turn_slots = Cards(runtime, conversations, history, outbox, turns), Slots(config)
        runtime.hooks.reconfigured.add(turn_slots.follow_config)
        starter = RunStarter(runtime, turns.queue, history, FileFetcher(chips, history), turn_slots)
        turns.carry_out = EffectRunner(
            runtime, turns, conversations, workplaces, starter, turn_slots, files, spool
        ).carry_out

        sides = Sides(runtime, conversations, workplaces, history, turns, turn_slots)

        router = Router(runtime, conversations, outbox)
        OwnLanes(lanes, router)
        authorization = Authorization(db, config, directory, outbox)
        self._waiting = WaitingWork(runtime, history, authorization, outbox, turns)
        commands = RoomCommands(runtime, history, authorization, outbox, turns)
        commands.add(standing.command(conversations))
        people = People(runtime, chips, directory, authorization, self._waiting)
        dial = Dial(runtime, config.credentials, directory)
        turns.terms_in = partial(RoomTerms, config, runtime.hooks, conversations, workplaces, dial)
        # Before the briefs, which tell the plugin what it has read.
        dial_reader = DialReader(runtime, chips, directory, workplaces, turns.queue, dial)
        self._registration = Registration(runtime, config, chips, directory, outbox)
        self._plugin = PluginServer(
            runtime, state, chips, conversations, history, outbox, turns, dial
        )
        Briefs(runtime, conversations, profiles, workplaces, outbox, turns, dial, self._plugin)

        control = ControlServer(runtime, state)
        self._report = Report(runtime, config, chips, directory, profiles)
        queries = Queries(runtime, control, self._report, schemas)
        self._inbox = Inbox(runtime, chips, handshake, router, self._sender.landed, self._report)
        self._inbox.on_rewind += [people.start_over, dial_reader.start_over]
        Restart(runtime, profiles, self._report).listen(router)

        self.context = FeatureContext(
            runtime=runtime,
            config=config,
            housekeeping=housekeeping,
            chips=chips,
            directory=directory,
            profiles=profiles,
            workplaces=workplaces,
            history=history,
            outbox=outbox,
            spool=spool,
            files=files,
            turns=turns,
            sides=sides,
            lanes=lanes,
            cards=cards,
            router=router,
            authorization=authorization,
            dial=dial,
            commands=commands,
            control=control,
            tools=self._plugin.tools,
            doctor_checks=queries.checks,
        )
        for feature in features(config.disable):
            feature.setup(self.context)
        # After the features, which so see each room as it was before an event.
        for handlers in (
            Pauses(conversations),
            people,
            dial,
            Membership(runtime, directory, outbox, turns),
            Messages(
                runtime,
                chips,
                directory,
                history,
                authorization,
                outbox,
                turns,
                self._waiting,
                commands,
            ),
            Supervision(
                clock, chips, directory, history, authorization, dial, outbox, turns, cards
            ),
            self._waiting,
        ):
            handlers.listen(router)

    async def run(self) -> None:
        """Connect, and carry on with what is stored. Raises only for what no retry can mend."""
        context = self.context
        await context.control.start()
        context.profiles.follow_config()
        self._report.start()
        async with asyncio.TaskGroup() as group:
            group.create_task(context.chips.socket.run(self._inbox, context.router.accepts))
            await self._resume()

    async def _resume(self) -> None:
        context, clock = self.context, self._runtime.clock
        while probation.is_imposed(self._config.paths.state):
            await clock.sleep(_PROBATION_LOOK_EVERY)
        await self._plugin.resume()
        await clock.wait(context.chips.live, _CATCH_UP_WITHIN)
        # With no await between these, a Stop that was replayed is applied before any effect begins.
        self._sender.start()
        context.turns.resume()
        self._inbox.start()
        self._waiting.judge_again()  # `allow` may have changed while the bridge was off.
        context.housekeeping.start()
        self._runtime.tasks.start()
        self._registration.start()

    async def close(self) -> None:
        self._plugin.socket.close()
        self.context.control.socket.close()
        await self.context.profiles.close()
        await self.context.chips.api.http.aclose()
