"""The owner's delete of a room takes its jobs too, and all that their firings left in Hermes."""

import asyncio

from chips_hermes.bridge.hub import Hub
from chips_hermes.bridge.later import claiming
from chips_hermes.bridge.later.ledger import Ledger, Promise, Unread, line_to
from chips_hermes.bridge.line import Line
from chips_hermes.errors import HermesError
from chips_hermes.hermes import cron, sessions
from chips_hermes.hermes.client import Away
from chips_hermes.hermes.cron import output


async def erase(hub: Hub, room: str) -> None:
    """Harmless to repeat. Raises Away for every fault, so that the delete is tried again."""
    ledger = Ledger(hub)
    try:
        for turn in ledger.all():
            line = line_to(hub, turn.profile) if turn.room == room else None
            if line and isinstance(turn, Unread):
                await claiming.read(hub, line, turn)
        made = ledger.jobs_made_in(room)
        for profile in {job.profile for job in made}:
            if line := line_to(hub, profile):
                await _erase(line, [job for job in made if job.profile == profile])
    except HermesError as error:
        raise Away(error.cause) from None
    ledger.forget(room)


async def _erase(line: Line, made: list[Promise]) -> None:
    jobs = {job.id for job in made}
    for listed in (await cron.jobs(line.client)).values():
        if listed.id in jobs:
            if listed.running:
                raise Away("One of the room's jobs is running, and would write more afterwards.")
            await cron.remove(line.client, listed.id)
    for firing in await cron.firings(line.client, min(job.since for job in made)):
        if firing.job in jobs:
            await sessions.destroy(line.client, firing.first_id)
    if home := line.profile.home:
        for job in jobs:
            await asyncio.to_thread(output.erase, home, job)
