"""The owner's delete of a room takes its jobs too, and all that their firings left in Hermes."""

import asyncio

from chips_hermes.bridge.directory.connection import ProfileConnection
from chips_hermes.bridge.directory.profiles import Profiles
from chips_hermes.errors import HermesError
from chips_hermes.features.reminders.discover import Discovery
from chips_hermes.features.reminders.store import Promise, Promises, Unread
from chips_hermes.hermes import cron, sessions
from chips_hermes.hermes.client import Away
from chips_hermes.hermes.cron import output


async def erase(
    promises: Promises, discovery: Discovery, profiles: Profiles, conversation: str
) -> None:
    """Remove a conversation's jobs. Any trouble in Hermes is Away, so that it is tried again."""
    try:
        for turn in promises.of(Unread):
            if turn.conversation == conversation and (connection := profiles.find(*turn.profile)):
                await discovery.read(connection, turn)
        made = promises.jobs_made_in(conversation)
        for profile in {job.profile for job in made}:
            if connection := profiles.find(*profile):
                await _erase(connection, [job for job in made if job.profile == profile])
    except HermesError as error:
        raise Away(error.cause) from None


async def _erase(connection: ProfileConnection, made: list[Promise]) -> None:
    client, jobs = connection.client, {job.id for job in made}
    for listed in (await cron.jobs(client)).values():
        if listed.id in jobs:
            if listed.running:
                raise Away("One of the room's jobs is running, and would write more afterwards.")
            await cron.remove(client, listed.id)
    for firing in await cron.firings(client, min(job.since for job in made)):
        if firing.job in jobs:
            await sessions.destroy(client, firing.first_id)
    if home := connection.profile.home:
        for job in jobs:
            await asyncio.to_thread(output.erase, home, job)
