"""What the panel weighs, how soon it shows things, and what it costs the bridge."""

import asyncio
import gzip
import json
import time
from pathlib import Path
from statistics import median

from playwright.async_api import Page, Response

from bench.figure import Figure
from bench.rig import Rig, on_stand_in
from bench.seed_record import seed_record
from chips_hermes.bridge.control import client
from chips_hermes.sandbox.panel import start_panel
from e2e.panel.browser import chromium, find_chromium

_TURNS, _NODES, _IN_A_ROW = 20_000, 200, 10
_OPENINGS, _CHANGES, _IDLE_FOR = 5, 10, 60
_RECORD = "document.querySelector('[data-testid=exchanges] li')"
_CANVAS = (
    f"document.querySelectorAll('.react-flow__node').length === {_NODES}"
    f" && document.querySelectorAll('.react-flow__edge').length === {_NODES - 1}"
)


async def panel(folder: Path) -> list[Figure]:
    """The panel in Chromium, on a bridge with 20,000 turns and a workflow of 200 nodes."""
    if not find_chromium():
        raise RuntimeError("It needs Chromium, on PATH or named in CHROMIUM_BIN.")
    async with on_stand_in(folder) as rig, chromium() as browser:
        await _fill(rig)
        address = await start_panel(rig.bridge)
        origin = address.partition("/#")[0]
        page = await browser.new_page(locale="en-US", viewport={"width": 1280, "height": 800})
        weight = await _weigh(page, address)
        cpu, began = rig.usage.cpu, time.monotonic()
        await asyncio.sleep(_IDLE_FOR)
        share = (rig.usage.cpu - cpu) / (time.monotonic() - began) * 100
        canvas = await _opening(page, f"{origin}/workflows/edit/large", _CANVAS)
        record = await _opening(page, f"{origin}/record", _RECORD)
        change = max([await _change(rig, page, number) for number in range(_CHANGES)])
    return [
        Figure("Panel: the first page, gzipped", weight / 1000, "kB", 150),
        Figure("Panel: a turn ends, until it shows: worst of 10", change * 1000, "ms", 1000),
        Figure("Panel: a canvas of 200 nodes opens", canvas * 1000, "ms", 1000),
        Figure("Panel: a record of 20,000 turns opens", record * 1000, "ms", 1000),
        Figure("Panel: the bridge's share of a core, Overview open", share, "%", 0.5),
    ]


async def _fill(rig: Rig) -> None:
    await rig.turn(rig.chips.home)
    await rig.bridge.stop()
    seed_record(rig.bridge.paths.database, _TURNS - 1)
    await rig.bridge.start()
    nodes = [{"id": "n0", "type": "trigger", "trigger_mode": "manual", "x": 0, "y": 0}]
    for number in range(1, _NODES):
        row, column = divmod(number - 1, _IN_A_ROW)
        parent = f"n{number - 1}" if column else "n0"
        step = {"id": f"n{number}", "type": "agent", "prompt": "Go on.", "after": [parent]}
        nodes.append(step | {"x": 300 * (column + 1), "y": 150 * row})
    design = {"text": json.dumps({"name": "large", "nodes": nodes})}
    await asyncio.to_thread(client.call, rig.bridge.paths.state, "workflow.save", design)


async def _weigh(page: Page, address: str) -> int:
    """Add up each file that Overview loads until its chart is drawn, gzipped by itself."""
    replies: list[Response] = []

    def note(reply: Response) -> None:
        if "/api/" not in reply.url:
            replies.append(reply)

    page.on("response", note)
    await page.goto(address)
    await page.get_by_role("slider", name="Turns by day").wait_for()
    page.remove_listener("response", note)
    return sum([len(gzip.compress(await reply.body())) for reply in replies])


async def _opening(page: Page, address: str, is_drawn: str) -> float:
    """Time a fresh load, with nothing cached, up to the frame after it is drawn. The median."""
    times = []
    for _ in range(_OPENINGS):
        await page.goto("about:blank")
        began = time.monotonic()
        await page.goto(address, wait_until="commit")
        await page.wait_for_function(f"() => {is_drawn}")
        await page.evaluate("new Promise((on) => requestAnimationFrame(() => setTimeout(on)))")
        times.append(time.monotonic() - began)
    return median(times)


async def _change(rig: Rig, page: Page, number: int) -> float:
    """Time from Chips getting a turn's reply until the open record lists it as done."""
    newest = f"{_RECORD}.querySelector('a')"
    before = await page.evaluate(f"{newest}.href")
    await asyncio.sleep(1 + number / 23)  # So that the turns fall all over the page's polling.
    first = len(rig.chips.sent)
    await rig.turn(rig.chips.home)
    shows = f"(before) => {newest}.href !== before && {newest}.textContent.includes('Done')"
    await page.wait_for_function(shows, arg=before)
    return time.monotonic() - rig.arrivals("message.post", first)[0]
