"""Many streams at once, on one client."""

import asyncio

from chips_hermes.hermes import runs, stream
from chips_hermes.hermes.client import Client
from chips_hermes.hermes.profile import Profile


async def test_each_stream_in_a_crowd_gives_every_event_in_order(hermes22, model):
    hermes22.settings.max_runs = None
    client = Client(Profile("default", hermes22.url, hermes22.url, hermes22.key, "", None, None))
    gate = model.hold()

    async def words():
        run = await runs.start(client, {"input": f"{gate} [[stream 30 200]]"}, None)
        return [each.get("delta", each["event"]) async for each in stream.read(client, run, None)]

    async with client.http:
        reading = asyncio.gather(*(words() for _ in range(40)))
        await hermes22.streaming(40)
        gate.release()
        heard = await reading
    deltas = [f"w{number} " for number in range(30)]
    assert heard == [[*deltas, "reasoning.available", "run.completed"]] * 40
