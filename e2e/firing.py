"""Has the real Hermes run a job, without the wait for its scheduler's tick."""

import asyncio
import uuid

from chips_hermes.sandbox.script import tool

CRON = "cronjob|cronjob_manage"
TICK = 150  # The gateway looks for due jobs once a minute.


async def fire(http, job_id):
    """Return once the run is over. The job is never due, so no tick runs it a second time."""

    async def listed():
        answer = await http.get("/api/jobs?include_disabled=true")
        return next((job for job in answer.json()["jobs"] if job["id"] == job_id), None)

    before = (await listed())["last_run_at"]
    script = tool(CRON, action="run", job_id=job_id) + "[[result]]"
    body = {"input": script, "session_id": uuid.uuid4().hex}
    run = (await http.post("/v1/runs", json=body)).json()["run_id"]
    events = await http.get(f"/v1/runs/{run}/events", timeout=TICK)
    assert r"\"executed\": true" in events.text
    async with asyncio.timeout(TICK):  # Hermes may run it in the background.
        while (job := await listed()) and (
            job["last_run_at"] == before or not job["latest_execution"]["finished_at"]
        ):
            await asyncio.sleep(0.1)
