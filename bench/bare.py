"""The baseline: a client that asks Hermes for a run, reads it to its end, and does nothing else.

It is built on aiohttp, which is quicker than the bridge's own httpx.
"""

import json
import time
from typing import Any

import aiohttp


class Bare:
    def __init__(self, url: str, key: str) -> None:
        self.http = aiohttp.ClientSession(url, headers={"Authorization": f"Bearer {key}"})

    async def get(self, path: str) -> Any:
        async with self.http.get(path, raise_for_status=True) as response:
            return await response.json()

    async def run(self, body: dict[str, Any]) -> float:
        """Seconds from asking to having the answer."""
        began = time.monotonic()
        async with self.http.post("/v1/runs", json=body, raise_for_status=True) as response:
            run = (await response.json())["run_id"]
        async with self.http.get(f"/v1/runs/{run}/events", raise_for_status=True) as response:
            async for line in response.content:
                if line.startswith(b"data:") and json.loads(line[5:])["event"] == "run.completed":
                    took = time.monotonic() - began
                    await response.read()  # So that its connection is kept.
                    return took
        raise RuntimeError(f"The bare client's run {run} did not complete.")
