"""The Hermes page and the step that installs Hermes. Installs and updates are a stand-in's."""

import socket

import pytest
from playwright.async_api import expect

from chips_hermes.hermes.dashboard import Dashboard
from chips_hermes.hermes.install import installer
from chips_hermes.sandbox.loopback import free_port
from tests.hermes.upkeep import PASSWORD, no_hermes, upstream

__all__ = ["no_hermes", "upstream"]


def button(page, name):
    return page.get_by_role("button", name=name, exact=True)


async def inspect_in_both(page, inspect, name):
    await inspect(page, name)
    await button(page, "中文").click()
    await expect(button(page, "English")).to_be_visible()
    await inspect(page, f"{name}-zh")
    await button(page, "English").click()


@pytest.fixture
async def real(hermes, start_bridge):
    """A bridge whose commands run the real Hermes, off the network."""
    offline = {name: value for name, value in hermes.env.items() if name != "HOME"}
    bridge = await start_bridge(hermes, env=offline | {"HERMES_BIN": str(hermes.executable)})
    yield bridge
    Dashboard(bridge.paths.state).stop()


async def test_the_real_dashboard_is_framed_on_request_and_kept_between_pages(
    hermes, real, open_panel, inspect
):
    page = await open_panel(real, "/hermes")
    await expect(page.get_by_text("is a Python package")).to_be_visible()
    await expect(button(page, "Check for an update")).to_be_disabled()
    await inspect_in_both(page, inspect, "hermes-stopped")
    start, dashboard = button(page, "Start the dashboard"), Dashboard(real.paths.state)
    if not any(hermes.executable.parents[1].glob("lib/*/*/hermes_cli/web_dist/index.html")):
        await expect(start).to_be_disabled()
        await expect(page.get_by_text("installed without its dashboard")).to_be_visible()
        return
    await expect(page.get_by_text("It has no login")).to_be_visible()
    assert dashboard.phase() == "stopped"

    # Its pages name web fonts.
    await page.context.route(lambda url: "//127.0.0.1:" not in url, lambda route: route.abort())
    port = free_port()
    await page.get_by_label("Port").fill(str(port))
    with socket.create_server(("127.0.0.1", port)):
        await start.click()
        await expect(page.get_by_role("alert")).to_contain_text(f"is using port {port}")
    await start.click()
    inside = page.frame_locator("iframe")
    await expect(inside.get_by_role("link", name="Sessions").first).to_be_visible(timeout=180_000)
    link = page.get_by_role("link", name="Open in a new tab")
    await expect(link).to_have_attribute("href", f"http://127.0.0.1:{port}/")
    await inspect(page, "hermes-running")

    await inside.locator("body").evaluate("() => { window.kept = true }")
    pages = page.get_by_role("navigation", name="Pages")
    await pages.get_by_role("link", name="Record").click()
    await real.kill()
    await expect(page.get_by_role("banner")).to_contain_text("Not running")
    await pages.get_by_role("link", name="Hermes").click()
    await real.start()
    await expect(page.get_by_role("banner")).to_contain_text("Connected")
    assert await inside.locator("body").evaluate("() => window.kept")

    await button(page, "Stop").click()
    await expect(page.get_by_label("Port")).to_have_value(str(port))
    assert dashboard.members() == []


async def test_hermes_is_installed_from_a_url_whose_password_is_never_shown(
    upstream, no_hermes, hermes22, make_bridge, open_panel, inspect
):
    bridge = make_bridge(hermes22, env={installer.VARIABLE: upstream.installer})
    page = await open_panel(bridge, "/hermes")
    await page.get_by_role("main").get_by_role("link", name="Get started").click()
    await page.get_by_text("Looked in").click()
    await expect(page.get_by_text("~/.local/bin/hermes", exact=True)).to_be_visible()
    await button(page, "Install Hermes…").click()
    await expect(page.get_by_role("dialog")).to_contain_text(upstream.installer)
    await page.keyboard.press("Escape")

    await page.get_by_role("radio", name="A git URL").check()
    field = page.get_by_label("Git URL or folder")
    await field.fill("--help")
    await field.press("Enter")
    await expect(page.get_by_text("That cannot be used")).to_be_visible()
    await inspect_in_both(page, inspect, "find-missing")
    await field.fill(upstream.with_password())
    await expect(field).to_have_attribute("type", "password")
    await field.press("Enter")
    await expect(page.get_by_role("dialog")).to_contain_text(upstream.private)
    await inspect(page, "find-asking")
    assert upstream.asked == []

    (hold := hermes22.home / "slow install").touch()
    try:
        await button(page, "Install").click()
        await expect(page.get_by_role("log")).to_contain_text("Wrote the command.")
        assert PASSWORD not in await page.content()
    finally:
        hold.unlink()
    await expect(page.get_by_text("Hermes is at ~/.local/bin/hermes")).to_be_visible()
    await expect(page.get_by_text("~/.local/bin/hermes model", exact=True)).to_be_visible()
    await inspect(page, "find-installed")


async def test_an_update_names_each_turn_first_and_a_failure_shows_the_way_back(
    chips, upstream, hermes22, start_bridge, model, open_panel, inspect
):
    bridge = await start_bridge(hermes22)
    upstream.install(bridge.home, hermes22.home)
    # The stand-in gateway is not this checkout's, so the update is given a home without one.
    own_home = bridge.home / ".hermes"
    own_home.mkdir()
    (own_home / ".env").write_text(f"API_SERVER_PORT={free_port()}\n")
    bridge.env["HERMES_HOME"] = str(own_home)
    page = await open_panel(bridge, "/hermes")
    await button(page, "Check for an update").click()
    await expect(page.get_by_text("Hermes is up to date.")).to_be_visible()

    upstream.commit({"version": "1.1.0", "update fails": "No room for the libraries."})
    await button(page, "Check for an update").click()
    await button(page, "Update…").click()
    dialog = page.get_by_role("dialog")
    await expect(dialog).to_contain_text("No turn is going")
    chips.home.say(f"Sort the mail {(held := model.hold())}")
    run = await chips.home.next_run()
    await model.heard("Sort the mail")
    await button(page, "Update now").click()
    await expect(dialog).to_contain_text("Another turn has begun")
    await expect(dialog.get_by_role("listitem")).to_contain_text("Sort the mail")
    await inspect(page, "update-asking")
    assert "update --yes" not in (own_home / "calls").read_text()

    (hold := own_home / "slow update").touch()
    try:
        await button(page, "Update now").click()
        await expect(page.get_by_role("log")).to_contain_text("Pulled.")
        await page.reload()
        await expect(page.get_by_role("log")).to_contain_text("Pulled.")
        await expect(button(page, "Start the dashboard")).to_be_disabled()
    finally:
        hold.unlink()
    await expect(page.get_by_role("alert")).to_contain_text("checkout --detach")
    await inspect_in_both(page, inspect, "update-failed")
    held.release()
    await run.ended()

    upstream.commit({"version": "1.2.0", "update fails": ""})
    for name in ("Check for an update", "Update…", "Update now"):
        await button(page, name).click()
    await expect(page.get_by_text("Version 1.2.0")).to_be_visible()
    await expect(page.get_by_role("alert")).to_have_count(0)
