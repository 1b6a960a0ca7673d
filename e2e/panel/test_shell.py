"""What every page shares: signing in, languages, themes, and the bridge coming and going."""

from urllib.parse import urlsplit

from playwright.async_api import expect

from chips_hermes.sandbox.panel import start_panel


async def test_the_header_follows_the_bridge_and_a_reload_keeps_the_person_in(
    bridge, open_panel, inspect
):
    page = await open_panel(bridge)
    header = page.get_by_role("banner")
    await expect(header).to_contain_text("Connected")
    assert "code" not in page.url
    assert await page.context.cookies() == []

    await bridge.kill()
    await expect(header).to_contain_text("Not running")
    await page.reload()
    await expect(header).to_contain_text("Not running")
    await bridge.start()
    await expect(header).to_contain_text("Connected")

    await page.goto(f"{page.origin}/nowhere")
    await expect(page.get_by_role("heading")).to_have_text("There is no such page.")
    await inspect(page, "shell")


async def test_language_and_theme_follow_the_browser_until_a_switch_is_pressed(
    hermes22, make_bridge, open_panel
):
    page = await open_panel(make_bridge(hermes22), locale="zh-CN", color_scheme="dark")
    root = page.locator("html")
    await expect(page.get_by_role("navigation", name="页面")).to_contain_text("工作流")
    await expect(root).to_have_attribute("lang", "zh-Hans")
    await expect(root).to_have_attribute("data-theme", "dark")

    await page.get_by_role("button", name="English").press("Enter")
    await page.get_by_role("button", name="Use the light theme").press("Enter")
    await page.reload()
    await expect(page.get_by_role("navigation", name="Pages")).to_contain_text("Workflows")
    await expect(root).to_have_attribute("data-theme", "light")


async def test_a_used_address_lets_no_other_browser_in(hermes22, make_bridge, browser, inspect):
    bridge = make_bridge(hermes22)
    address = await start_panel(bridge)
    first, second = await browser.new_page(locale="en"), await browser.new_page(locale="en")
    await first.goto(address)
    await expect(first.get_by_role("banner")).to_contain_text("Not running")

    await second.goto(address)
    await expect(second.get_by_role("heading")).to_have_text("This browser is not signed in")
    await inspect(second, "signed-out")

    await first.get_by_role("link", name="Settings").click()
    name = first.get_by_label("The bridge's name")
    await name.fill("Mine")
    bridge.close()
    await expect(first.get_by_role("banner")).to_contain_text("Panel closed")
    await name.press("Enter")
    await expect(first.get_by_role("alert", include_hidden=True).nth(1)).to_be_attached()
    await expect(first.get_by_role("alert")).to_have_count(1)
    await expect(first.get_by_role("alert")).to_contain_text("The panel has been closed.")
    await expect(first.get_by_role("button", name="中文")).to_be_disabled()

    # A new panel on the same port lets the open tab in again, with what was typed.
    again = await start_panel(make_bridge(hermes22), urlsplit(address).port)
    await expect(first.get_by_text("This browser is not signed in")).to_be_visible()
    await first.evaluate("(hash) => location.hash = hash", urlsplit(again).fragment)
    await expect(name).to_have_value("Mine")
