"""The real Hermes's cron jobs."""

import asyncio

import pytest

from chips_hermes.base.net import http_client
from chips_hermes.sandbox.waiting import until
from e2e.firing import fire


class Cron:
    def __init__(self, hermes, http):
        self.hermes, self.http = hermes, http

    async def add(self, name, schedule, prompt, profile="default"):
        job = {"name": name, "schedule": schedule, "prompt": prompt}
        under = "" if profile == "default" else f"/p/{profile}"
        key = {"Authorization": f"Bearer {self.hermes.keys[profile]}"}
        return (await self.http.post(f"{under}/api/jobs", json=job, headers=key)).json()["job"][
            "id"
        ]

    async def get(self, job):
        return (await self.http.get(f"/api/jobs/{job}")).json()["job"]

    async def run(self, *jobs):
        for job in jobs:
            await fire(self.http, job)


@pytest.fixture
async def cron(make_hermes):
    hermes = await make_hermes(profiles=["research"])
    async with http_client(hermes.url, hermes.key) as http:
        yield Cron(hermes, http)


async def test_jobs_show_up_are_switched_and_report_each_run_even_those_while_the_bridge_was_off(
    chips, cron, start_bridge, model
):
    config = {"agents": [{"name": "Ada"}, {"name": "Bo", "profile": "research"}]}
    bridge = await start_bridge(cron.hermes, config)
    setting = chips.harness.jobs
    assert await setting.sent() == {"jobs": []}
    news = await cron.add("News 📰" * 20, "every 90m", "Read the news.")
    tidy = await cron.add("Tidy", "0 9 1 1 *", "Tidy up. [[say [SILENT]]]")
    await cron.add("Papers", "every 2h", "Find papers.", profile="research")
    await setting.sent(lambda copy: len(copy["jobs"]) == 3)
    assert (setting.jobs[news]["every"], setting.jobs[tidy]["when"]) == (90, "0 9 1 1 *")

    assert await setting.change(news, False).answered() == "saved"
    assert not (await cron.get(news))["enabled"] and "next_at" not in setting.jobs[news]
    assert await setting.change(news, True, 240).answered() == "saved"
    job = await cron.get(news)
    assert (job["enabled"], job["schedule"]["minutes"]) == (True, 240)
    (papers,) = setting.jobs.keys() - {news, tidy}
    assert await setting.change(papers, False).answered() == "saved"
    assert not setting.jobs[papers]["on"]

    await bridge.stop()
    model.queue("Read the news", "[[usage 1000 500]] [[say Nothing much.]]")
    await cron.run(news, tidy)
    gate = model.hold()
    model.queue("Read the news", f"{gate} [[fail 400]]")
    await bridge.start()
    running = asyncio.create_task(cron.run(news))
    await setting.sent(lambda _: "running_since" in setting.jobs[news])
    gate.release()
    await running
    await until(lambda: len(setting.runs[news]) == 2 and setting.runs[tidy], "three runs")
    done, failed = sorted(setting.runs[news].values(), key=lambda run: run["started_at"])
    assert (done["outcome"], done["tokens"], done["model"]) == ("done", 1500, "scripted")
    assert done["cost_usd"] == pytest.approx(0.002) and "quiet" not in done
    assert failed["outcome"] == "failed" and "scripted failure" in failed["error"]
    assert [run.get("quiet") for run in setting.runs[tidy].values()] == [True]
    await setting.sent(lambda _: "running_since" not in setting.jobs[news])

    await cron.hermes.kill()
    change = setting.change(news, False)
    assert await change.answered() == "failed" and "not answering" in change.message
    assert not setting.jobs[news]["editable"] and len(setting.runs[news]) == 2
