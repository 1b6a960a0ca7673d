"""Chips's conformance kit, as the stand-in plays it, on the real Hermes."""

import pytest

from chips_hermes.base.net import http_client
from chips_hermes.sandbox.chips import ALL_BUT_THE_DIAL, CAPABILITIES, REQUIRED_ROWS
from chips_hermes.sandbox.script import tool


@pytest.mark.parametrize("plugged", [True, False], ids=["with the plugin", "without it"])
async def test_the_bridge_passes_the_whole_kit(chips, manager, own_hermes, plugged):
    if plugged:
        own_hermes.install_plugin()
    await own_hermes.start()
    async with http_client(own_hermes.url, own_hermes.key) as http:
        job = {"name": "News", "schedule": "every 2h", "prompt": "Read the news."}
        (await http.post("/api/jobs", json=job)).raise_for_status()
    await manager.start(chips.link(CAPABILITIES if plugged else ALL_BUT_THE_DIAL))
    await chips.home.next_reply()
    await chips.harness.jobs.sent(lambda copy: copy["jobs"])
    (doomed := own_hermes.work / "old").mkdir()
    ask = tool("chips_ask", question="Which?", options=["Tea", "Coffee"]) if plugged else ""

    report = await chips.conformance(f"[[run rm -rf {doomed}]] {ask} [[say Done.]]", beat=90)

    assert (report.errors, report.notes) == ([], [])
    assert report.passed and not doomed.exists()
    assert {row for row, lit in report.rows.items() if lit} == {
        *REQUIRED_ROWS,
        *(("Questions", "Context") if plugged else ()),
    }
    assert report.levels == {"Lives in Chips": 6, "Managed from Chips": 6 if plugged else 5}
