"""The Processes page, with processes that a model started through the real Hermes."""

import pytest
from playwright.async_api import expect

from chips_hermes.sandbox.chips import ALL_BUT_THE_DIAL
from e2e.test_processes import call
from tests.processes.helping import after, free_port, server, stop_all

IS_AT_ITS_END = "(log) => log.scrollTop && log.scrollHeight - log.scrollTop - log.clientHeight < 2"


@pytest.fixture
async def bridge(plugged_hermes, start_bridge):
    bridge = await start_bridge(plugged_hermes, capabilities=ALL_BUT_THE_DIAL)
    yield bridge
    await stop_all(bridge.paths.state)


async def test_a_server_is_followed_from_its_start_to_its_clearing(
    chips, bridge, open_panel, inspect
):
    page, port, folder = await open_panel(bridge, "/processes"), free_port(), bridge.folder()
    chip = page.get_by_role("link", name="1 process")
    card = page.get_by_role("region", name="web")
    status, log = card.get_by_role("status"), card.get_by_role("log")
    await expect(page.get_by_text("No processes yet")).to_be_visible()
    await inspect(page, "processes-empty")

    folder.mkdir(parents=True, exist_ok=True)
    (folder / "serve").write_text(
        "printf '\\033[32mBuilding\\033[0m <b>all</b>\\n'\n"
        + after("open", f"printf '%0200d\\n' $(seq 40); echo Listening; {server(port)} &\n")
        + after("crash", "rm crash; echo boom; exit 9")
    )
    await call(chips.home, "start", command=". ./serve", id="web", port=port, timeout=0)
    await expect(status).to_have_text("Starting")
    await expect(log).to_have_text("Building <b>all</b>")
    await expect(chip).to_be_visible()

    (folder / "open").touch()
    await expect(status).to_have_text("Running")
    await expect(log).to_contain_text("Listening")
    await expect(card.get_by_role("link")).to_have_attribute("href", f"http://localhost:{port}/")
    await inspect(page, "processes-running")
    await page.set_viewport_size({"width": 400, "height": 800})  # The lines wrap anew.
    await page.wait_for_function(IS_AT_ITS_END, arg=await log.element_handle())

    (folder / "crash").touch()
    await expect(status).to_have_text("Crashed")
    await expect(log).to_contain_text("boom")
    await expect(chip).to_be_hidden()
    await card.get_by_role("button", name="Restart").click()
    await expect(status).to_have_text("Running")
    await expect(log).not_to_contain_text("boom")
    await expect(card.get_by_role("button", name="Stop")).to_be_enabled()

    await bridge.stop()
    await expect(card.get_by_role("button", name="Restart")).to_be_disabled()
    await card.get_by_role("button", name="Stop").click()
    await expect(status).to_have_text("Stopped")
    await page.get_by_role("button", name="中文").click()
    await expect(card).to_contain_text("桥接服务未运行")
    await inspect(page, "processes-stopped-zh")

    await bridge.start()
    await expect(card.get_by_role("button", name="重启")).to_be_enabled()
    await card.get_by_role("button", name="清除").press("Enter")
    await expect(page.get_by_text("还没有进程")).to_be_visible()
