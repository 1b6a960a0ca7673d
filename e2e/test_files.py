"""Files to and from the agent's folder."""

import os

import pytest

from chips_hermes.sandbox.script import say


@pytest.fixture
def folder(bridge):
    bridge.folder().mkdir(parents=True, exist_ok=True)
    return bridge.folder()


async def test_attachments_get_safe_names_and_overwrite_nothing(room, folder, model):
    await room.turn("One", files={"notes.txt": "first", "../../$(evil)\n.sh": "x"})
    await room.turn("Two", files={"notes.txt": "second"})
    saved = {path.name: path.read_text() for path in (folder / "incoming").iterdir()}
    assert saved.pop("notes.txt") == "first"
    assert saved.pop("notes-2.txt") == "second"
    (name,) = saved
    assert not set(name) & set("$/\n")
    assert str(folder / "incoming" / "notes-2.txt") in (await model.heard("Two")).message


async def test_an_attachment_that_does_not_match_its_hash_is_not_used(chips, bridge, folder, model):
    await bridge.stop()
    message = chips.home.say("Read [[say Sorry.]]", files={"a.txt": "right"})
    message.files[0].path.write_text("wrong")
    await bridge.start()
    run = await (await chips.home.next_run()).ended()
    assert "checksum" in run.messages[0].text
    assert "was not fetched" in (await model.heard("Read")).message
    assert list((folder / "incoming").iterdir()) == []


async def test_an_attachment_is_fetched_after_its_signature_has_expired(chips, bridge, model):
    room, hold = chips.home, model.hold()
    room.say(str(hold))
    await hold.reached()
    lasts, chips.limits.signed_url = chips.limits.signed_url, -1
    room.say("Read", files={"a.txt": "right"})
    await chips.room_with_agent("Heard so far")
    chips.limits.signed_url = lasts
    hold.release()
    await model.heard("Read")
    assert (bridge.folder() / "incoming" / "a.txt").read_text() == "right"
    assert any(route.endswith("/files") for route, _ in chips.requests)


async def test_each_way_of_writing_a_media_line_sends_its_file_once(room, folder):
    lines = {
        "plain.txt": f"MEDIA:{folder}/plain.txt",
        "résumé final.pdf": f"MEDIA: {folder}/résumé final.pdf",
        "quoted.txt": 'MEDIA:"quoted.txt"',
        "ticks.txt": f"`MEDIA:{folder}/ticks.txt`",
        "bold.txt": "- **MEDIA:** `./bold.txt`",
        "home.txt": "* MEDIA:~/chips-hermes/agents/Hermes/home.txt",
        "Makefile": "MEDIA: Makefile",
        "doc.png": f"MEDIA:{folder}/doc.png[[as_document]]",
    }
    for name in lines:
        (folder / name).write_text(name)
    words = "Here.\nMEDIA: none today\n```\nMEDIA:plain.txt\n```"
    run = await room.turn(say("\n".join([words, *lines.values(), "MEDIA:plain.txt"])))
    assert run.reply == words
    assert [(file.filename, file.read().decode()) for file in run.files] == [(n, n) for n in lines]


async def test_a_file_that_may_not_be_sent_is_named_and_the_rest_arrive(
    chips, start_bridge, hermes, model
):
    chips.limits.attachment_bytes = 1000
    bridge = await start_bridge(hermes)
    folder = bridge.folder()
    (folder / "sub.d").mkdir(parents=True)
    (folder.parent / "outside.txt").write_text("x")
    (folder / "link.txt").symlink_to(folder.parent / "outside.txt")
    os.mkfifo(folder / "pipe.txt")
    contents = {"empty.txt": "", "big.txt": "x" * 1001, "key.txt": hermes.key, "good.txt": "x"}
    for name, content in contents.items():
        (folder / name).write_text(content)
    reasons = {
        "../outside.txt": "outside the agent's folder",
        "link.txt": "outside the agent's folder",
        "gone.txt": "no such file",
        "empty.txt": "is empty",
        "sub.d": "not a regular file",
        "pipe.txt": "not a regular file",
        "big.txt": "larger than",
        "key.txt": "secret key",
    }
    lines = [f"MEDIA:{name}" for name in (*reasons, "good.txt")]
    run = await chips.home.turn(say("\n".join(["Words.", *lines])))
    words, *refusals = run.reply.split("\n\n")
    assert (words, [file.filename for file in run.files]) == ("Words.", ["good.txt"])
    for refusal, (name, reason) in zip(refusals, reasons.items(), strict=True):
        assert name in refusal
        assert reason in refusal
    await chips.until(lambda: not list((bridge.paths.state / "outgoing").iterdir()))
    await chips.home.turn("Is that all?")
    told = (await model.heard("Is that all?")).message
    assert all(refusal in told for refusal in refusals)


async def test_pictures_links_and_paths_are_attached(room, folder):
    for name in ("plot.png", "a.md", "b.md", "c.csv"):
        (folder / name).write_text(name)
    words = f"It is in {folder}/c.csv."
    files = f"![plot]({folder}/plot.png)\nMEDIA:{folder}/a.mdMEDIA:{folder}/b.md"
    run = await room.turn(say(f"{words}\n{files}"))
    assert run.reply == words
    assert [file.filename for file in run.files] == ["c.csv", "plot.png", "a.md", "b.md"]
    assert (await room.turn(say(words))).files == []


async def test_a_screenshot_is_sent_only_by_the_run_that_made_it(room, folder, hermes):
    shot = hermes.home / "cache" / "screenshots" / "shot.png"
    shot.parent.mkdir(parents=True, exist_ok=True)
    run = await room.turn(f"[[run echo pixels | tee {shot}; echo {shot}]] [[say MEDIA:{shot}]]")
    assert [(file.filename, file.read()) for file in run.files] == [("shot.png", b"pixels\n")]
    assert (folder / "shot.png").read_text() == "pixels\n"
    run = await room.turn(f"[[run echo {shot}]] [[say MEDIA:{shot}]]")
    assert (run.files, "was not sent" in run.reply) == ([], True)


async def test_nothing_is_sent_from_hermess_home_whatever_the_folder(chips, start_bridge, hermes22):
    await start_bridge(hermes22, {"folder": str(hermes22.root)})
    run = await chips.home.turn("[[say MEDIA:.hermes/config.yaml]]")
    assert run.files == []
    assert "Hermes's home" in run.reply


@pytest.mark.slow
async def test_an_upload_that_keeps_failing_does_not_cost_the_words(chips, room, folder, model):
    (folder / "a.txt").write_text("x")
    chips.trouble.fail_requests("POST /v1/uploads", 1000)
    run = await room.turn(say("Words.\nMEDIA:a.txt"))
    assert (run.state, run.files) == ("done", [])
    assert run.reply.startswith("Words.\n\n`a.txt` was not sent")
    await room.turn("Is that all?")
    assert "`a.txt` was not sent" in (await model.heard("Is that all?")).message


async def test_an_earlier_file_that_has_become_a_looping_link_harms_nothing(room, folder):
    for name in ("a.txt", "b.txt"):
        (folder / name).write_text(name)
    await room.turn(say("MEDIA:a.txt"))
    (folder / "a.txt").unlink()
    (folder / "a.txt").symlink_to("a.txt")
    run = await room.turn(say("MEDIA:b.txt\nMEDIA:a.txt"))
    assert [file.filename for file in run.files] == ["b.txt"]
    assert "`a.txt` was not sent" in run.reply


async def test_more_files_than_a_message_holds_and_one_in_pieces_all_arrive(room, folder):
    names = [f"{number}.bin" for number in range(23)]
    for name in names:
        (folder / name).write_bytes(os.urandom(9_000_000 if name == "0.bin" else 10))
    run = await room.turn(say("\n".join(f"MEDIA:{name}" for name in names)))
    assert [file.filename for file in run.files] == names
    assert run.files[0].read() == (folder / "0.bin").read_bytes()
