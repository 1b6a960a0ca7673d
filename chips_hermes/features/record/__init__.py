"""Keeps the facts of each exchange, for the panel. Its words stay in Hermes's sessions alone."""

from chips_hermes.bridge.context import FeatureContext
from chips_hermes.features.record.exchanges import Exchanges
from chips_hermes.features.record.queries import Queries
from chips_hermes.features.record.recorder import UNBILLED, Recorder
from chips_hermes.features.record.rooms import ROOM_NAMES, RoomNames

TABLES = (ROOM_NAMES, UNBILLED)


def setup(context: FeatureContext) -> None:
    runtime, directory, workplaces = context.runtime, context.directory, context.workplaces
    exchanges = Exchanges(runtime.db)
    context.housekeeping.prunes.append(exchanges.prune)
    Recorder(runtime, directory, workplaces, context.history, context.lanes, exchanges)
    rooms = RoomNames(runtime, context.chips, directory.conversations)
    rooms.listen(context.router)
    Queries(directory, workplaces, context.history, exchanges, rooms).add_to(context.control)
