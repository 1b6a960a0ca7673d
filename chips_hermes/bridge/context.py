"""What a feature's `setup` is given."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from chips_hermes.bridge.control.findings import Problem
from chips_hermes.bridge.control.server import ControlServer
from chips_hermes.bridge.directory.directory import Directory
from chips_hermes.bridge.directory.history import History
from chips_hermes.bridge.directory.profiles import Profiles
from chips_hermes.bridge.directory.workplaces import Workplaces
from chips_hermes.bridge.inbound.authorization import Authorization
from chips_hermes.bridge.inbound.commands import RoomCommands
from chips_hermes.bridge.inbound.dial import Dial
from chips_hermes.bridge.inbound.router import Router
from chips_hermes.bridge.outbox.collect_files import FileCollector
from chips_hermes.bridge.outbox.lanes import Lanes
from chips_hermes.bridge.outbox.outbox import Outbox
from chips_hermes.bridge.outbox.spool import Spool
from chips_hermes.bridge.plugin_host.tools import Tools
from chips_hermes.bridge.runtime.config import RuntimeConfig
from chips_hermes.bridge.runtime.housekeeping import Housekeeping
from chips_hermes.bridge.runtime.link import ChipsLink
from chips_hermes.bridge.runtime.services import Runtime
from chips_hermes.bridge.turns.cards import Cards
from chips_hermes.bridge.turns.driver import TurnDriver
from chips_hermes.bridge.turns.sides import Sides


@dataclass(frozen=True)
class FeatureContext:
    """The parts that a feature may use. `setup` hands each of its own parts just those it needs.

    Only a feature's `__init__` imports this module, which import-linter holds it to.
    """

    runtime: Runtime  # Tables, the clock, tasks and timers, hooks, and the failure policy.
    config: RuntimeConfig
    housekeeping: Housekeeping
    chips: ChipsLink
    directory: Directory
    profiles: Profiles
    workplaces: Workplaces
    history: History
    outbox: Outbox
    spool: Spool
    files: FileCollector
    turns: TurnDriver
    sides: Sides
    lanes: Lanes
    cards: Cards
    router: Router
    authorization: Authorization
    dial: Dial
    commands: RoomCommands
    control: ControlServer
    tools: Tools
    doctor_checks: list[Callable[[], Iterable[Problem]]]
