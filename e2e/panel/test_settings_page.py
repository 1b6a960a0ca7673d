"""The Settings page, on a real bridge and Hermes."""

import json

from playwright.async_api import expect


def written(bridge):
    return json.loads(bridge.paths.config.read_text())


def button(scope, name):
    return scope.get_by_role("button", name=name, exact=True)


async def go_to(page, tab):
    await page.get_by_role("main").get_by_role("link", name=tab, exact=True).click()


async def test_the_form_is_checked_saved_and_applied(bridge, open_panel, inspect):
    page = await open_panel(bridge, "/settings")
    address, name = page.get_by_label("Gateway address"), page.get_by_label("The bridge's name")
    await address.fill("not an address")
    await expect(page.get_by_text("This is not an address.")).to_be_visible()
    await button(page, "Save").click()
    await expect(address).to_be_focused()
    await inspect(page, "settings-mistake")

    await address.clear()
    await name.fill("Mine")
    await page.get_by_label("Workflows and their schedules").focus()
    await page.get_by_role("link", name="Overview").press("Enter")
    await expect(page.get_by_role("main")).to_be_focused()
    await expect(page.get_by_role("heading", name="Overview")).to_be_in_viewport()
    await page.go_back()
    await expect(name).to_have_value("Mine")
    bridge.configure({"name": "Theirs", "foldMessages": True})
    await expect(page.get_by_text("while you were editing: The bridge's name")).to_be_visible()
    await expect(button(page, "Save")).to_be_disabled()
    await button(page, "Keep mine").click()
    await name.press("Enter")
    await expect(page.get_by_text("Saved, and in effect.")).to_be_visible()
    assert written(bridge) == {"manageGateway": False, "name": "Mine", "foldMessages": True}

    await page.get_by_label("Workflows and their schedules").uncheck()
    await button(page, "Save").click()
    waiting = page.get_by_text("Restart the bridge for this to take effect: Features in use")
    await expect(waiting).to_be_visible()
    await bridge.stop()
    stopped = page.get_by_text("Changes take effect when it starts.")
    await expect(stopped).to_be_visible()
    await bridge.start()
    await expect(stopped.or_(waiting)).to_be_hidden()

    bridge.paths.config.write_text('{"name": ')
    await expect(page.get_by_text("is not valid JSON")).to_be_visible()
    await inspect(page, "settings-unreadable")
    await go_to(page, "Logs")
    log = page.get_by_role("log")
    await expect(log).to_contain_text("Connected to Chips")
    await expect(log).to_contain_text("goes on with the config that it had")
    await inspect(page, "settings-logs")
    await page.get_by_label("Filter by words").fill("valid json")
    await expect(log).not_to_contain_text("Connected to Chips")
    await expect(log).to_contain_text("is not valid JSON")

    await go_to(page, "General")
    bridge.configure({"foldres": "~/a", "allow": ["boss"]})
    await button(page, "中文").click()
    await expect(button(page, "移除此项")).to_be_visible()
    await inspect(page, "settings-wrong-zh")
    for words in ("移除此项", "使用默认值", "保存"):
        await button(page, words).click()
    await expect(page.get_by_text("已保存")).to_be_visible()
    assert written(bridge) == {"manageGateway": False}


async def test_an_agent_is_added_given_a_workspace_and_removed(
    chips, bridge, model, open_panel, inspect
):
    page = await open_panel(bridge, "/settings/agents")
    dialog, row = page.get_by_role("dialog"), page.get_by_role("listitem").filter(has_text="Ada")
    await button(page, "Add an agent").click()
    await dialog.get_by_label("Name", exact=True).fill("Ada")
    await dialog.get_by_label("Hermes profile").fill("lost")
    await button(dialog, "Save").click()
    await expect(dialog).to_contain_text('Hermes has no profile "lost"')
    await inspect(page, "settings-agent-dialog")
    await dialog.get_by_label("Hermes profile").clear()
    await button(dialog, "Save").click()
    await expect(row).to_contain_text("Ready")
    room = chips.open_room("Papers", await chips.agent("Ada"))

    await button(page, "Edit Ada").click()
    await dialog.get_by_text("Model and gateway").click()
    await dialog.get_by_label("Runs at once").fill("3")
    await button(dialog, "Save").click()
    await expect(dialog).to_be_hidden()
    assert written(bridge)["agents"][1] == {"name": "Ada", "runsAtOnce": 3}
    await inspect(page, "settings-agents")

    (bridge.home / "projects").mkdir()
    await go_to(page, "Workspace")
    await button(page, "projects").click()
    await expect(page.get_by_text("There are no folders in here.")).to_be_visible()
    await page.get_by_label("New folder's name").fill("team")
    await page.keyboard.press("Enter")
    await expect(page.get_by_label("The workspace's folder")).to_have_value("~/projects/team")
    await page.get_by_label("The text of AGENTS.md").fill("Sign each note with a heron.")
    await page.get_by_role("checkbox", name="Ada").check()
    await go_to(page, "Logs")
    await go_to(page, "Workspace")
    await inspect(page, "settings-workspace")
    await button(page, "Share this folder").click()
    await expect(page.get_by_text("Saved, and in effect.")).to_be_visible()
    await expect(page.get_by_text("This folder has an AGENTS.md")).to_be_visible()
    await room.turn("in-the-workspace")
    assert "Sign each note with a heron." in (await model.heard("in-the-workspace")).system

    await button(page, "中文").click()
    await inspect(page, "settings-workspace-zh")
    await go_to(page, "智能体")
    await button(page, "移除 Ada").click()
    await button(dialog, "移除").click()
    await expect(row).to_contain_text("已移除")
    await inspect(page, "settings-agents-zh")
    assert written(bridge)["agents"] == [{"name": "Hermes"}]
