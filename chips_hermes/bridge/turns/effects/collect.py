"""Copies aside the files that a run's reply names."""

from chips_hermes.bridge.outbox.collect_files import FileCollector
from chips_hermes.bridge.turns.effects.context import TurnContext
from chips_hermes.turn.effects import CollectFiles
from chips_hermes.turn.inputs import FilesCollected


async def collect_files(
    collector: FileCollector, context: TurnContext, effect: CollectFiles
) -> FilesCollected:
    name = f"{context.id}-{context.turn.run.index}"
    return FilesCollected(await collector.collect(context.agent, effect.mentions, name))
