"""Overview and Get started, from a machine with nothing to a room, and on from there."""

from playwright.async_api import expect

from chips_hermes.base import lock
from e2e.machine.conftest import manager, own_hermes, turn_api_server_off
from e2e.machine.runners import without_manager
from tests.service.supervisors import Systemd, make_supervisor

__all__ = ["make_supervisor", "manager", "own_hermes", "turn_api_server_off", "without_manager"]

SLOW = 180_000  # Hermes takes seconds to start, and longer on a busy machine.


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def card(page, name):
    return page.get_by_role("region", name=name, exact=True)


async def test_get_started_leads_from_no_hermes_to_a_room_that_answers(
    chips, manager, own_hermes, turn_api_server_off, make_supervisor, open_panel, inspect, tmp_path
):
    turn_api_server_off()
    supervisor = make_supervisor(Systemd, manager.home)
    manager.env |= {"PATH": supervisor.path, "HERMES_BIN": str(tmp_path / "hermes")}
    page = await open_panel(manager)
    await expect(button(card(page, "Bridge"), "Start the bridge")).to_be_disabled()
    await expect(card(page, "Bridge")).to_contain_text("Connect to Chips first.")
    await expect(
        card(page, "Checkup").get_by_role("link", name="Paste a link").first
    ).to_be_visible()
    await inspect(page, "overview-new")

    await page.get_by_role("link", name="Begin").click()
    step = page.locator("[aria-current=step]")
    await expect(step).to_contain_text("Find Hermes")
    await inspect(page, "start-hermes")
    (tmp_path / "hermes").symlink_to(own_hermes.executable)
    await button(step, "Look again").click()

    await expect(step).to_contain_text("+ API_SERVER_KEY=(not shown)")
    await inspect(page, "start-setup")
    assert "API_SERVER_KEY" not in (own_hermes.home / ".env").read_text()
    await button(step, "Make these changes").click()
    await expect(step).to_contain_text("Start Hermes's gateway", timeout=SLOW)
    await button(step, "Start the gateway").click()

    await expect(step).to_contain_text("Connect to Chips", timeout=SLOW)
    await expect(button(step, "Connect")).to_be_enabled()
    field = step.get_by_label("Link from Chips")
    await field.fill("my room")
    await field.press("Enter")
    await expect(step.get_by_role("alert")).to_contain_text("not a link from Chips")
    await inspect(page, "start-join")
    link = chips.link()
    await field.fill(link)
    await field.press("Enter")

    await expect(step).to_contain_text("Open its room there, and say hello.", timeout=SLOW)
    await chips.home.next_reply()
    assert (await chips.home.turn("[[say Hello to you.]]")).reply == "Hello to you."
    assert lock.holder(manager.paths) == supervisor.pid
    await inspect(page, "start-done")
    await page.get_by_role("button", name="Keep it running").click()
    await page.get_by_text("Done. See what it said").click()
    await expect(page.get_by_role("log")).to_contain_text("systemd keeps it running")
    kept = [await page.content(), manager.log, manager.output, supervisor.file.read_text()]
    assert link.rpartition("/")[2] not in "".join(kept)

    await page.get_by_role("link", name="Overview", exact=True).click()
    await expect(card(page, "Bridge")).to_contain_text("systemd keeps it running")
    await button(card(page, "Bridge"), "Stop the bridge").click()
    await button(page.get_by_role("dialog"), "Stop the bridge").click()
    await expect(card(page, "Bridge")).to_contain_text("It starts again at your next login.")
    assert supervisor.pid is None

    await button(page, "中文").click()
    await page.get_by_role("link", name="开始使用").click()
    await button(step, "启动桥接服务").click()
    await expect(step).to_contain_text("打个招呼吧", timeout=SLOW)
    await page.get_by_role("button", name="连接到 Chips").click()
    await inspect(page, "start-zh")
    assert lock.holder(manager.paths) == supervisor.pid


async def test_overview_runs_the_bridge_and_the_gateway_and_names_the_turns_at_stake(
    chips, manager, own_hermes, without_manager, model, open_panel, inspect
):
    await own_hermes.start()
    await without_manager(manager).start(chips.link())
    await chips.home.next_reply()
    page = await open_panel(manager)
    bridge, gateways = card(page, "Bridge"), card(page, "Hermes gateways")
    checkup, dialog = card(page, "Checkup"), page.get_by_role("dialog")
    await expect(bridge).to_contain_text("Restart it there, or stop it first.")
    await expect(button(bridge, "Restart the bridge")).to_be_disabled()

    # A turn that begins while the question is open is named in it, and outlasts the bridge.
    await button(bridge, "Stop the bridge").click()
    await expect(dialog).to_contain_text("No turn in Chips is affected.")
    hold = model.hold()
    chips.home.say(f"Plan the <b>trip</b> {hold}")
    await hold.reached()
    await expect(dialog).to_contain_text("Plan the <b>trip</b>")
    await expect(card(page, "Agents")).to_contain_text("Working")
    await button(dialog, "Stop the bridge").click()
    await expect(card(page, "Chips")).to_contain_text("Not connected")
    await button(checkup, "Start the bridge").click()
    await expect(bridge).to_contain_text("It runs in the background.")
    await expect(card(page, "Chips")).to_contain_text("Connected to")

    first = lock.holder(manager.paths)
    await button(bridge, "Restart the bridge").press("Enter")
    await expect(dialog).to_contain_text("Plan the <b>trip</b>")
    await button(dialog, "Restart the bridge").press("Enter")
    await expect(bridge).not_to_contain_text(f"process {first} ")
    await expect(button(bridge, "Restart the bridge")).to_be_enabled(timeout=SLOW)
    await expect(card(page, "Agents")).to_contain_text("Working")
    assert lock.holder(manager.paths) not in (first, None)

    [before] = own_hermes.gateways()
    await button(gateways, "Stop the gateway").click()
    await expect(dialog).to_contain_text("This ends a turn that is going:")
    await inspect(page, "overview-confirm")
    await page.keyboard.press("Escape")
    await expect(button(gateways, "Stop the gateway")).to_be_focused()
    assert own_hermes.gateways() == [before]
    hold.release()
    await chips.home.next_reply()

    await button(gateways, "Restart the gateway").click()
    await button(dialog, "Restart the gateway").click()
    await expect(gateways).to_contain_text("Done. See what it said", timeout=SLOW)
    [after] = own_hermes.gateways()
    assert after != before

    await button(gateways, "Stop the gateway").click()
    await button(dialog, "Stop the gateway").click()
    await expect(button(bridge, "Restart the bridge")).to_be_disabled()
    await expect(button(checkup, "Start the gateway")).to_be_enabled(timeout=SLOW)
    await expect(gateways).to_contain_text("It stays down until someone starts it.")
    assert own_hermes.gateways() == []
    await inspect(page, "overview-down")
    await button(checkup, "Start the gateway").click()
    await expect(card(page, "Agents")).to_contain_text("Ready", timeout=SLOW)

    await button(checkup, "Ask Hermes's doctor").click()
    opinion = checkup.get_by_role("log", name="Hermes's own opinion")
    await expect(opinion).to_contain_text("◆", timeout=SLOW)
    await expect(checkup).to_contain_text("Nothing stands in the bridge's way.")
    await inspect(page, "overview")

    # With no service manager, a new link too ends in a bridge that runs.
    chips.revoke()
    await expect(card(page, "Chips")).to_contain_text("Key revoked")
    await button(page, "中文").click()
    await inspect(page, "overview-zh")
    await page.get_by_role("link", name="粘贴新链接").click()
    await expect(page.get_by_role("checkbox")).to_be_disabled()
    await page.get_by_label("来自 Chips 的链接").fill(chips.link())
    await button(page, "连接").click()
    await expect(page.get_by_role("button", name="连接到 Chips 已完成")).to_be_visible(timeout=SLOW)
    await expect(page.get_by_role("banner")).to_contain_text("已连接")
    await chips.home.next_reply()
    assert len(chips.harnesses) == 2
