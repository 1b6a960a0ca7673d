"""The Record page and the overview's chart."""

import re

from playwright.async_api import expect

from bench.seed_record import seed_record

ODD = "\n\n".join(
    [
        "שלום, עולם!",
        "x" * 300,
        "|a" * 30 + "|\n" + "|-" * 30 + "|",
        "> " * 40 + "deep",
        "- [x] ticked [in](/settings) [script](javascript:alert(1)) [out](https://example.com/)",
        "MEDIA:/nowhere/notes.md",
    ]
)
WORK = (
    "Tidy <b>the</b> drafts [[usage 10000 1000]] [[say Let me look.]] [[run echo three drafts]] "
    f"[[run false]] [[say **Tidied.** <img src=x onerror=alert(1)>\n\n{ODD}\n]]"
)


def rows_of(page):
    return page.get_by_test_id("exchanges").get_by_role("link")


async def test_an_exchange_shows_as_it_happens_opens_and_goes_with_its_room(
    chips, bridge, model, open_panel, inspect
):
    page = await open_panel(bridge, "/record")
    rows = rows_of(page)
    await expect(page.get_by_text("No exchanges yet")).to_be_visible()

    room, hold = await chips.room_with_agent("Drafts", name="Editor"), model.hold()
    room.say(f"{hold} {WORK}")
    await expect(rows).to_contain_text(["Working"])
    await rows.press("Enter")
    await hold.reached()
    hold.release()
    story = page.get_by_role("region", name="What happened").locator("ol").first.locator("> li")
    await expect(story).to_contain_text(
        ["Tidy <b>the</b> drafts", "Let me look.", "echo three drafts", "false", "Tidied. <img"]
    )
    await expect(story.locator("strong")).to_have_text("Tidied.")
    reply = story.nth(4)
    await expect(reply.get_by_role("link")).to_have_text(["out"])
    await expect(reply.get_by_role("columnheader")).to_have_count(30)
    await expect(reply.get_by_text("שלום")).to_have_css("unicode-bidi", "plaintext")
    await expect(reply.locator("code")).to_have_text("notes.md")
    await story.nth(2).locator("summary").press("Enter")
    await expect(page.get_by_text("output: three drafts")).to_be_visible()
    await expect(story.nth(3).get_by_role("img", name="Failed")).to_be_visible()
    await expect(page.get_by_role("region", name="Details")).to_contain_text("$0.01")
    await inspect(page, "record-opened")

    await bridge.kill()
    await expect(page.get_by_text("The bridge is not running.")).to_be_visible()
    await bridge.start()
    await expect(story).to_have_count(5)

    await page.get_by_role("link", name="Back to the list").click()
    await (await room.next_run()).ended()
    await chips.home.turn("[[fail 400]]")
    await expect(rows).to_contain_text(["Failed", "Editor · Drafts"])
    await page.get_by_label("Outcome").select_option("Failed")
    await expect(rows).to_have_count(1)
    await rows.click()
    await expect(page.get_by_text("Hermes could not finish this turn")).to_be_visible()
    await page.get_by_role("link", name="Back to the list").click()
    await page.get_by_role("searchbox").press_sequentially("edit or")
    await expect(page.get_by_text("Nothing matches")).to_be_visible()
    await page.get_by_label("Outcome").select_option("All")
    await expect(page.get_by_role("searchbox")).to_have_value("edit or")
    await expect(rows).to_contain_text(["Editor · Drafts"])

    await rows.click()
    await expect(story).to_have_count(5)
    room.erase()
    await expect(page.get_by_text("This exchange is not in the record")).to_be_visible()
    await expect(story).to_have_count(0)


async def test_a_full_record_is_paged_and_charted_by_keyboard_and_in_chinese(
    chips, bridge, open_panel, inspect
):
    for title, name in (("Launch plan", "Writer"), ("发布计划", "Research")):
        await chips.room_with_agent(title, name=name)
    await chips.home.turn("Hello")
    await bridge.stop()
    seed_record(bridge.paths.database, 2999)
    await bridge.start()

    page = await open_panel(bridge, "/record", timezone_id="Asia/Shanghai")
    rows, count = rows_of(page), page.get_by_role("main").get_by_role("status")
    await expect(count).to_contain_text("3,000 exchanges")
    await page.get_by_role("button", name="Older").press("Enter")
    await page.reload()
    await expect(page.get_by_text("Page 2 of 60")).to_be_visible()
    day = await page.evaluate("new Date(Date.now() - 864e5).toLocaleDateString('sv')")
    await page.get_by_label("From", exact=True).fill(day)
    await page.get_by_label("To", exact=True).fill(day)
    await page.get_by_role("combobox", name="Room").select_option("Launch plan")
    await expect(count).to_have_text(re.compile(r"^3[45] exchanges"))
    yesterdays = await rows.count()
    await page.get_by_role("button", name="Clear filters").click()
    await page.get_by_role("searchbox").fill("overloaded 发布")
    await expect(rows).to_have_count(40)
    await page.get_by_role("button", name="中文").click()
    await expect(count).to_contain_text("40 条对话")
    await inspect(page, "record-list-zh")
    await page.get_by_role("button", name="English").click()

    await page.get_by_role("link", name="Overview").click()
    chart = page.get_by_role("region", name="Turns and cost")
    bars = chart.get_by_role("slider")
    await bars.press("ArrowLeft")
    await expect(bars).to_have_attribute("aria-valuetext", re.compile(rf"Writer {yesterdays}\b"))
    await bars.blur()
    await chart.get_by_label("Period").select_option("Last 30 days")
    await expect(chart).to_contain_text("Last 30 days: 3,000 in all")
    await chart.get_by_role("button", name="Cost").press("Enter")
    await chart.get_by_text("Show as a table").press("Enter")
    await expect(chart.get_by_role("row")).to_have_count(31)
    await expect(chart.get_by_role("row").nth(2)).to_contain_text("$0.")
    await inspect(page, "record-chart")
