"""The files that a room already has, and their versions."""

import unicodedata

from chips_hermes.sandbox.hermes22 import Hermes22


def edits(path, content):
    return f"[[run printf {content} > '{path}']] [[say Changed.\\nMEDIA:{path}]]"


async def room_with_files(chips, files):
    """Its agent came later, so was never sent them."""
    room = chips.open_room("Files")
    room.say("For later", files=files)
    await room.ask_for_agent("Editor").joined()
    return room


async def test_only_the_files_that_the_words_name_are_fetched(chips, bridge, model):
    from_a_mac = unicodedata.normalize("NFD", "Résumé.md")
    files = {from_a_mac: "cv", "予算.csv": "1,2", "notes.md": "unwanted"}
    room = await room_with_files(chips, files)

    await room.turn("Read résumé.md、予算.csvも, but not old-notes.md")

    incoming = bridge.folder("Editor") / "incoming"
    assert {p.name: p.read_text() for p in incoming.iterdir()} == {
        "Résumé.md": "cv",
        "予算.csv": "1,2",
    }
    assert f"is saved at {incoming / '予算.csv'}" in (await model.heard("Read ")).message


async def test_a_changed_file_goes_back_as_its_next_version(chips, bridge):
    room = await room_with_files(chips, {"plan: 一.md": "one"})
    path = bridge.folder("Editor") / "incoming" / "plan_ 一.md"

    for number, content in ((2, "two"), (3, "three")):
        before = room.files["plan: 一.md"].file
        run = await room.turn(f"Change plan: 一.md {edits(path, content)}")

        now = room.files["plan: 一.md"]
        assert (run.reply, now.number, now.file.read()) == ("Changed.", number, content.encode())
        assert now.file.replaces is before


async def test_when_someone_changed_it_first_the_words_arrive_and_the_agent_can_redo(
    chips, bridge, model
):
    room, gate = await room_with_files(chips, {"plan.md": "one"}), model.hold()
    incoming = bridge.folder("Editor") / "incoming"
    room.say(f"Change plan.md {gate} {edits(incoming / 'plan.md', 'mine')}")
    run = await room.next_run()
    await gate.reached()
    room.say("", files={"plan.md": "theirs"}, to=[chips.owner])
    gate.release()

    await run.ended()
    assert run.reply.startswith("Changed.") and "someone changed it meanwhile" in run.reply
    assert run.files == [] and room.files["plan.md"].file.read() == b"theirs"

    model.queue("try-again", f"[[run cat {incoming / 'plan-2.md'}]] [[result]]")
    assert "theirs" in (await room.turn("try-again")).reply
    assert "Your change to plan.md was not sent" in (await model.heard("try-again")).message
    await room.turn(edits(incoming / "plan-2.md", "both"))
    assert (room.files["plan.md"].number, room.files["plan.md"].file.read()) == (3, b"both")


async def test_an_unchanged_file_sent_back_does_not_undo_a_newer_version(
    chips, start_bridge, hermes22, model
):
    bridge = await start_bridge(hermes22)
    room, gate = await room_with_files(chips, {"plan.md": "one"}), model.hold()
    room.say(f"Show plan.md {gate} [[say MEDIA:{bridge.folder('Editor')}/incoming/plan.md]]")
    await gate.reached()
    room.say("", files={"plan.md": "theirs"}, to=[chips.owner])
    gate.release()

    await (await room.next_run()).ended()

    assert room.files["plan.md"].file.read() == b"theirs"


async def test_a_file_that_chips_has_lost_is_named_and_the_turn_goes_on(
    chips, start_bridge, hermes22, model
):
    await start_bridge(hermes22)
    room = await room_with_files(chips, {"plan.md": "one"})
    room.files["plan.md"].file.path.unlink()

    run = await room.turn("Read plan.md")

    assert run.state == "done" and "I could not open `plan.md`" in run.reply
    assert '"plan.md" was not fetched' in (await model.heard("Read plan.md")).message


async def test_where_hermes_cannot_see_the_folder_the_room_is_told(
    chips, start_bridge, model, tmp_path
):
    async with Hermes22(tmp_path, model, {"terminal": {"backend": "ssh"}}) as hermes:
        bridge = await start_bridge(hermes)
        room = await room_with_files(chips, {"plan.md": "one"})

        run = await room.turn("Read plan.md [[say Here.\\nMEDIA:/srv/out.txt]]")

    assert run.reply.count("files cannot be exchanged") == 2 and run.files == []
    assert "Files cannot be exchanged" in (await model.heard("Read plan.md")).system
    assert not (bridge.folder("Editor") / "incoming").exists()
