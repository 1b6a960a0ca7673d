"""Makes ready a run's reply that names files, is long, or needs a closer look."""

import asyncio
from dataclasses import replace

from chips_hermes.bridge.outbox.collect_files import FileCollector
from chips_hermes.bridge.outbox.made_files import Maker
from chips_hermes.bridge.turns.effects.context import TurnContext
from chips_hermes.chips import text
from chips_hermes.turn import endings, unrun
from chips_hermes.turn.inputs import FilesCollected
from chips_hermes.turn.replies import Reply


async def collect_files(
    collector: FileCollector, context: TurnContext, _: object
) -> FilesCollected:
    turn, run = context.turn, context.turn.run
    last_words = run.ended.output if run.ended else ""
    held_a_call = await asyncio.to_thread(unrun.holds_a_call, last_words)
    said = endings.said(turn, with_last_words=not held_a_call)
    if turn.quiet:
        return FilesCollected(Reply((text.clean(said),) if said else (), held_a_call=held_a_call))
    maker = Maker(context.session, context.request.at if run.index else run.asked_at, turn.mark)
    name = f"{turn.id}-{run.index}"
    reply = await collector.prepare(context.conversation_id, context.agent, said, name, maker)
    return FilesCollected(replace(reply, held_a_call=held_a_call))
