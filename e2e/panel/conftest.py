"""Fixtures for tests of the panel in a real Chromium.

    async def test_a_process_is_listed(bridge, open_panel, inspect):
        page = await open_panel(bridge, "/processes")       # a Playwright page, signed in
        await expect(page.get_by_role("heading", name="Processes")).to_be_visible()
        await inspect(page, "processes-empty")

open_panel  Runs `chips-hermes panel` beside a bridge from ../conftest.py, which need not run. It
            takes Playwright's options for a context, such as `locale="zh-CN"`.
inspect     Looks at the page as it stands, light and wide, then dark and 400 px wide: axe must find
            nothing, and nothing may stick out sideways. With PANEL_SHOTS naming a folder, it saves
            a screenshot of each there.

A test that passes still fails if the page threw, logged an error, lacked a word, broke its content
policy or fetched anything from elsewhere.
"""

import os
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.async_api import expect

from chips_hermes.sandbox.panel import start_panel
from chips_hermes.sandbox.waiting import PATIENCE
from e2e.panel.browser import chromium, find_chromium

AXE = Path(__file__).resolve().parents[2] / "web" / "node_modules" / "axe-core" / "axe.min.js"
WIDE, NARROW = {"width": 1280, "height": 800}, {"width": 400, "height": 800}
FIND_VIOLATIONS = """async () => {
    const ending = document.getAnimations().filter((one) => one instanceof CSSTransition);
    await Promise.allSettled(ending.map((one) => one.finished));
    const { violations } = await axe.run(document, { iframes: false, preload: false });
    return violations.flatMap((rule) => rule.nodes.map((at) => `${at.html}: ${at.failureSummary}`));
}"""

expect.set_options(timeout=PATIENCE * 1000)


@pytest.fixture
async def browser():
    if not find_chromium():
        pytest.skip("needs Chromium, on PATH or named in CHROMIUM_BIN")
    if not AXE.exists():
        pytest.skip("needs axe: run npm ci in web/")
    async with chromium() as browser:
        yield browser


@pytest.fixture
async def open_panel(make_bridge, browser):
    problems = []

    async def open_(bridge, path="/", **options):
        address = await start_panel(bridge)
        context = await browser.new_context(**{"viewport": WIDE, "locale": "en-US"} | options)
        context.set_default_timeout(PATIENCE * 1000)
        page = await context.new_page()
        page.origin = address.partition("/#")[0]
        watch(page, problems)
        await page.goto(address.replace("/#", f"{path}#"))
        await expect(page.get_by_role("navigation").first).to_be_visible()
        return page

    yield open_
    assert not problems


def watch(page, problems):
    def on_console(message):
        is_ours = message.location.get("url", "").startswith(page.origin)
        # Chromium logs each refusal by the server, which a page may well expect.
        if message.type == "error" and is_ours and "Failed to load resource" not in message.text:
            problems.append(message.text)

    def on_request(request):
        address = urlsplit(request.url)
        is_ours = request.frame == page.main_frame
        if is_ours and address.scheme.startswith("http") and address.hostname != "127.0.0.1":
            problems.append(f"The page fetched {request.url}")

    page.on("console", on_console)
    page.on("request", on_request)
    page.on("pageerror", lambda error: page.origin in error.stack and problems.append(error.stack))


@pytest.fixture
def inspect():
    async def look(page, name):
        await page.evaluate(AXE.read_text())
        for theme, size in (("light", WIDE), ("dark", NARROW)):
            await show(page, theme, size)
            if folder := os.environ.get("PANEL_SHOTS"):
                await page.evaluate("scrollTo(0, 0)")  # Or the header is drawn mid-page.
                path = Path(folder, f"{name}-{theme}.png")
                await page.screenshot(path=path, full_page=True, animations="disabled")
            assert await page.evaluate(FIND_VIOLATIONS) == [], f"{name}, {theme}"
            width = await page.evaluate("document.documentElement.scrollWidth")
            assert width <= size["width"], f"{name} sticks out at {size['width']} px"
        await show(page, "light", WIDE)

    return look


async def show(page, theme, size):
    await page.set_viewport_size(size)
    await page.emulate_media(color_scheme=theme)
    await expect(page.locator("html")).to_have_attribute("data-theme", theme)
    await page.evaluate("new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)))")
