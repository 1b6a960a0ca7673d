"""The page Workflows: drawing a design, keeping it safe, and running it on the real Hermes."""

import json
import re

import pytest
from playwright.async_api import expect

from chips_hermes.sandbox.chips import ALL_BUT_THE_DIAL
from tests.workflows.designs import agent, document, gate, output


def file_of(bridge, name="test"):
    folder = bridge.paths.config.with_name("workflows")
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{name}.json"


def saved_nodes(bridge, name="test"):
    nodes = json.loads(file_of(bridge, name).read_text())["nodes"]
    return {it.pop("id"): {key: it[key] for key in it if key not in ("x", "y")} for it in nodes}


def node(page, name):
    return page.locator(f'.react-flow__node[data-id="{name}"]')


def link(page, parent, child):
    return page.get_by_label(f"Link from {parent} to {child}", exact=True)


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def field(page, label):
    return page.get_by_label(label, exact=True)


async def connect(page, parent, child, port="then"):
    await button(page, "Show everything").click()
    start = node(page, parent).locator(f'.source[data-handleid="{port}"]')
    await start.drag_to(node(page, child).locator(".target"), steps=4)


async def has_state(page, state):
    await expect(page.get_by_role("main").get_by_role("status").first).to_have_text(state)


@pytest.fixture
def stopped(make_bridge, hermes):
    """A bridge that does not run. Designs need none."""
    return make_bridge(hermes)


async def test_a_design_is_drawn_by_mouse_and_keyboard_and_saved(
    hermes, start_bridge, open_panel, inspect
):
    agents = [{"name": "Ada"}, {"name": "Bo", "profile": "research"}]
    bridge = await start_bridge(hermes, {"agents": agents})
    page = await open_panel(bridge, "/workflows")
    await expect(page.get_by_text("No workflows yet")).to_be_visible()
    await button(page, "New workflow").click()
    await field(page, "Name").fill("test")
    await expect(page.get_by_text("Triage a report")).to_be_visible()
    await inspect(page, "workflows-new")
    await page.keyboard.press("Enter")

    await node(page, "start").click()
    await button(page, "Add: Agent").click()
    await expect(node(page, "agent")).to_contain_text("Say what the agent should do.")
    await expect(button(page, "Save")).to_be_disabled()
    await field(page, "Task").fill("Write on ")
    await field(page, "Insert a step's result…").select_option("start")
    await field(page, "Profile").select_option("research")
    await field(page, "Model").select_option("scripted")
    await field(page, "Retries (0 to 3)").fill("9")
    await expect(node(page, "agent")).to_contain_text("Retries (0 to 3): It must be a whole")
    await inspect(page, "workflows-agent")
    await field(page, "Retries (0 to 3)").fill("2")
    await field(page, "Form of the answer").press_sequentially('{"type": "object"}')
    await button(page, "Add: Condition").click()
    await field(page, "Comparison").fill("out.agent.n > 2")
    await button(page, "Add: Approval").click()
    await field(page, "Question").fill("Post it?")
    for answer in ("post", "revise"):
        await field(page, "Answers").fill(answer)
        await page.keyboard.press("Enter")
    await page.get_by_role("combobox", name="revise").select_option("agent")
    await inspect(page, "workflows-approval")

    await button(page, "Add: Output").drag_to(
        page.get_by_label("Canvas", exact=True), target_position={"x": 600, "y": 400}
    )
    await field(page, "Send to").select_option(label="Type another…")
    await field(page, "Send to, typed").fill("slack:#news")
    await connect(page, "condition", "output", "else")
    await expect(link(page, "condition", "output")).to_be_attached()
    await connect(page, "approval", "agent")
    await expect(page.get_by_role("alert")).to_contain_text("That would make a loop")
    await expect(link(page, "approval", "agent")).to_have_count(0)

    await button(page, "Tidy the layout").click()
    await link(page, "condition", "output").click()
    await button(page, "Cut this link").click()
    await expect(link(page, "condition", "output")).to_have_count(0)
    await page.keyboard.press("Control+z")
    await node(page, "output").press("Enter")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("region", name="Settings of the selection")).to_be_focused()
    await field(page, "Link after a step…").press("ArrowDown")
    await page.keyboard.type("start\n")
    await link(page, "start", "output").press("Enter")
    await page.keyboard.press("Delete")
    await expect(link(page, "start", "output")).to_have_count(0)
    await button(page, "Undo").click()
    await expect(link(page, "start", "output")).to_be_attached()
    await button(page, "Redo").click()

    await button(page, "Add: Note").click()
    await field(page, "Text").fill("<b>Ask first.</b>")
    await field(page, "Colour").select_option("blue")
    await button(page, "Tidy the layout").click()
    await node(page, "agent").click()
    await field(page, "Name").fill("draft")
    await page.keyboard.press("Enter")

    await page.reload()
    await has_state(page, "Not saved")
    await expect(node(page, "note")).to_have_text("<b>Ask first.</b>")
    await inspect(page, "workflows-editor")
    await page.keyboard.press("Control+s")
    await has_state(page, "Saved")
    assert saved_nodes(bridge) == {
        "start": {"type": "trigger", "trigger_mode": "manual"},
        "draft": {
            "type": "agent",
            "after": ["start"],
            "prompt": "Write on {{ out.start }}",
            "profile": "research",
            "model": "scripted",
            "retries": 2,
            "schema": {"type": "object"},
        },
        "condition": {"type": "condition", "after": ["draft"], "expression": "out.draft.n > 2"},
        "approval": {
            "type": "approval",
            "after": ["condition"],
            "question": "Post it?",
            "options": ["post", "revise"],
            "redo": {"revise": "draft"},
        },
        "output": {
            "type": "output",
            "send_to": "slack:#news",
            "after": ["condition"],
            "when": {"condition": False},
        },
        "note": {"type": "note", "color": "blue", "text": "<b>Ask first.</b>"},
    }

    await page.get_by_role("link", name="All workflows").click()
    await button(page, "New workflow").click()
    await page.get_by_label("Watch for trouble").check()
    await button(page, "Create").click()
    await page.locator(".react-flow__node").first.click()
    await expect(page.get_by_text("The schedule is off.")).to_be_visible()
    await field(page, "Schedule").select_option(label="Weekdays at 9:00")
    await field(page, "Time zone").select_option("Asia/Tokyo")
    await expect(page.get_by_text("Next times, in Asia/Tokyo")).to_be_visible()
    await inspect(page, "workflows-trigger")
    await button(page, "Save").click()
    await page.get_by_role("link", name="Schedules").click()
    await button(page, "Turn on").click()
    await field(page, "Input").fill("the disks")
    await button(page.get_by_role("dialog"), "Turn on").click()
    await expect(button(page, "Turn off")).to_be_visible()
    watch = file_of(bridge, "watch")
    watch.write_text(watch.read_text().replace("0 9 * * 1-5", "0 8 * * *"))
    await expect(button(page, "Use the saved design")).to_be_visible()
    await inspect(page, "workflows-schedules")
    await button(page, "Turn off").click()
    await expect(page.get_by_text("0 8 * * *")).to_be_visible()
    await page.get_by_role("link", name="Designs").click()
    await inspect(page, "workflows-list")
    await button(page, "Delete watch").click()
    await button(page.get_by_role("dialog"), "Delete").click()
    await expect(button(page, "Delete watch")).to_have_count(0)
    assert not watch.exists()


async def test_with_no_bridge_a_file_comes_in_and_out_and_overwrites_nothing(
    stopped, open_panel, inspect
):
    design = document(agent("a", mine={"chat": 1234567890123456789}), owner=["me"])
    page = await open_panel(stopped, "/workflows")

    async def upload(content):
        async with page.expect_file_chooser() as choosing:
            await button(page, "Import").click()
        given = {"name": "mine.json", "mimeType": "application/json", "buffer": content}
        await (await choosing.value).set_files(given)

    await upload(b'{"nodes": [')
    await expect(page.get_by_role("alert")).to_contain_text("line 1, column 12")
    await upload(f"// Mine.\r\n{json.dumps(design)}".encode("utf-16"))
    await button(page, "Create").click()
    await expect(node(page, "a")).to_contain_text("This key is not known")
    await expect(button(page, "Save and run")).to_be_disabled()
    await expect(page.get_by_text("The bridge is not running.")).to_be_visible()
    await button(page, "Save").click()
    await has_state(page, "Saved")
    before = json.loads(file_of(stopped).read_text())["nodes"][1]
    await node(page, "a").drag_to(page.get_by_label("Canvas", exact=True), steps=4)
    await node(page, "a").press("ArrowRight")
    async with page.expect_download() as downloading:
        await button(page, "Export").click()
    exported = json.loads((await (await downloading.value).path()).read_text())
    assert exported["owner"] == ["me"] and exported["nodes"][1]["mine"] == before["mine"]
    assert before["mine"] == {"chat": 1234567890123456789}
    assert exported["nodes"][1]["x"] > before["x"] and exported["nodes"][1]["y"] < before["y"]

    file_of(stopped).write_text(theirs := json.dumps(document(agent("theirs"))))
    await expect(page.get_by_role("alert")).to_contain_text("changed elsewhere")
    await page.reload()
    await expect(page.get_by_role("alert")).to_contain_text("changed elsewhere")
    await expect(button(page, "Save")).to_be_disabled()
    await inspect(page, "workflows-conflict")
    await button(page, "Keep mine as a copy").click()
    await button(page, "Create").click()
    await expect(page).to_have_url(re.compile("/test-2$"))
    await button(page, "Save").click()
    await has_state(page, "Saved")
    assert file_of(stopped).read_text() == theirs and "a" in saved_nodes(stopped, "test-2")

    copy = file_of(stopped, "test-2")
    copy.write_text(theirs)  # With nothing unsaved, the canvas follows the file.
    await expect(node(page, "theirs")).to_be_visible()
    await field(page, "Title").fill("Mine")
    copy.write_text(json.dumps(document(agent("newer"))))
    await button(page, "Load the other version").click()
    await expect(node(page, "newer")).to_be_visible()
    copy.write_text('{"nodes": [')
    await button(page, "Load the other version").click()
    await expect(page.get_by_role("alert")).to_contain_text("is not valid JSON")
    await inspect(page, "workflows-unreadable")
    await field(page, "Edit as JSON").fill(theirs)
    await button(page, "Show on the canvas").click()
    await button(page, "Save").click()
    await has_state(page, "Saved")
    copy.unlink()
    await button(page, "Keep it as a new one").click()
    await button(page, "Save").click()
    await has_state(page, "Saved")
    assert list(saved_nodes(stopped, "test-2")) == ["start", "theirs"]

    chain = [agent(f"n{number}", f"n{number - 1}") for number in range(1, 199)]
    file_of(stopped, "long").write_text(json.dumps(document(agent("n0"), *chain)))
    await page.goto(f"{page.origin}/workflows/edit/long")
    await expect(page.locator(".react-flow__edge")).to_have_count(199)
    await expect(node(page, "start")).to_be_in_viewport()
    await field(page, "Go to a step…").select_option("n198")
    await expect(node(page, "n198")).to_be_in_viewport()


async def test_a_run_is_watched_answered_mended_and_outlasts_the_bridge(
    chips, hermes, start_bridge, model, open_panel, inspect
):
    bridge = await start_bridge(hermes, capabilities=ALL_BUT_THE_DIAL)
    hold = model.hold()
    design = document(
        agent("draft", prompt=f"{hold} [[say **On** {{{{ out.start }}}} <i>now</i>]]"),
        gate("ok", "draft", "Post it?", options=["post", "count", "revise"]),
        agent("count", "ok", "[[say Many.]]", schema={"type": "object"}, when={"ok": "count"}),
        output("out", "ok", when={"ok": "post"}),
        title="A short post",
    )
    design["nodes"][2]["redo"] = {"revise": "draft"}
    file_of(bridge).write_text(json.dumps(design))
    page = await open_panel(bridge, "/workflows")
    await button(page, "Run test").click()
    await field(page, "Input").fill("tea")
    await inspect(page, "workflows-start")
    await button(page.get_by_role("dialog"), "Run").click()
    await expect(node(page, "draft")).to_contain_text("Running")
    await hold.reached()
    await button(page, "Stop the run").click()
    await button(page.get_by_role("dialog"), "Stop the run").click()
    await has_state(page, "Cancelled")
    hold.release()
    await button(page, "Retry").click()
    await expect(node(page, "draft")).to_contain_text(re.compile(r"On\*\* tea <i>.*\d tokens"))
    await has_state(page, "Needs an answer")
    await field(page, "Add a comment (optional)").fill("Shorter, please.")
    await inspect(page, "workflows-gate")

    await bridge.stop()
    await expect(page.get_by_role("alert")).to_contain_text("The bridge is not running")
    await expect(button(page, "revise")).to_be_disabled()
    await bridge.start()
    await button(page, "revise").click()
    await model.heard("Shorter, please.")
    await node(page, "draft").click()
    await expect(page.locator(".markdown strong")).to_have_text("On")
    await button(page, "count").click()
    await has_state(page, "Failed")
    await expect(page.get_by_role("alert")).to_contain_text("The answer has the wrong form")
    await expect(page.get_by_role("alert")).to_contain_text("Make the task clearer")
    await expect(node(page, "out")).to_contain_text("Skipped")
    await inspect(page, "workflows-failed")

    await page.get_by_role("link", name="Edit the design").click()
    await node(page, "count").click()
    await field(page, "Task").fill('[[say {"words": 2}]]')
    await button(page, "Save").click()
    await has_state(page, "Saved")
    await page.get_by_role("link", name="Runs").click()
    await expect(page.get_by_role("link", name="Failed at count")).to_be_visible()
    await inspect(page, "workflows-runs")
    await page.get_by_role("link", name="Failed at count").click()
    await button(page, "Failed at count").click()
    asked = len(model.requests)
    await button(page, "Retry from this step").click()
    await has_state(page, "Done")
    await expect(node(page, "count")).to_contain_text('"words": 2')
    assert len(model.requests) == asked + 1

    await page.get_by_role("link", name="Edit the design").click()
    await field(page, "Title").fill("A post")
    await button(page, "Save and run").click()
    await button(page.get_by_role("dialog"), "Run").click()
    await has_state(page, "Needs an answer")
    await button(page, "中文").click()
    await has_state(page, "等待答复")
    await inspect(page, "workflows-gate-zh")
    await button(page, "拒绝").click()
    await has_state(page, "已拒绝")
    await page.get_by_role("link", name="编辑设计").click()
    await node(page, "ok").click()
    await inspect(page, "workflows-approval-zh")

    await page.goto(f"{page.origin}/workflows/runs/gone")
    await expect(page.get_by_role("main")).to_contain_text('There is no run "gone".')
    await expect(page.locator("main a[href='/workflows/runs']")).to_be_visible()
