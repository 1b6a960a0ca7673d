"""Context files: edited in Chips, read by the real Hermes, and changed in Hermes."""

import fcntl

import pytest

from chips_hermes.sandbox.script import tool

AGENTS = {"agents": [{"name": "Ada"}, {"name": "Bo", "profile": "research"}]}


def paths_of(hermes):
    memories = hermes.home / "memories"
    return {
        "SOUL.md": hermes.home / "SOUL.md",
        "AGENTS.md": hermes.work / "AGENTS.md",
        "USER.md": memories / "USER.md",
        "MEMORY.md": memories / "MEMORY.md",
    }


@pytest.fixture
def paths(hermes):
    """The shared Hermes's files, which are put back afterwards."""
    paths = paths_of(hermes)
    before = {path: path.read_bytes() for path in paths.values() if path.exists()}
    yield paths
    for path in paths.values():
        path.unlink(missing_ok=True)
        if path in before:
            path.write_bytes(before[path])


async def files_of(agent):
    await agent.context_files.sent()
    return agent.context_files


async def test_each_edit_reaches_a_going_conversation_once_and_the_prompt_of_the_next(
    chips, paths, room, model
):
    await room.turn("[[say Hello.]]")
    files = await files_of(chips.main)
    assert list(files.files) == list(paths)
    for name, path in paths.items():
        assert await files.edit(name, f"Marigold of {name}.").answered() == "saved"
        assert path.read_text() == files.files[name]["text"] == f"Marigold of {name}."

    await room.turn("second")
    await room.turn("third")
    await (await chips.room_with_agent("Fresh")).turn("fourth")
    going, later, fresh = [await model.heard(each) for each in ("second", "third", "fourth")]
    for name in paths:
        assert f"Marigold of {name}." in going.message
        assert f"Marigold of {name}." in fresh.system
    assert "Marigold" not in later.message + fresh.text


async def test_a_note_that_hermes_makes_shows_up_and_an_edit_of_the_older_text_is_refused(
    chips, paths, room
):
    files = await files_of(chips.main)
    assert await files.edit("MEMORY.md", "  One.\r\n§\r\n\r\nTwo.\r\n").answered() == "saved"
    await room.turn(
        tool("memory", action="remove", target="memory", old_text="Two")
        + tool("memory", action="add", target="memory", content="2.")
    )
    await files.sent(lambda _: files.files["MEMORY.md"]["text"] == "One.\n§\n2.")

    with paths["MEMORY.md"].with_name("MEMORY.md.lock").open("a") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        change = files.edit("MEMORY.md", "From the older text.")
        await room.turn("[[say Turns go on meanwhile.]]")
        assert change.state == "waiting"
        paths["MEMORY.md"].write_text("Newer.")
    assert await change.answered() == "changed"
    assert paths["MEMORY.md"].read_text() == files.files["MEMORY.md"]["text"] == "Newer."

    change = files.edit("USER.md", "x" * 1376)
    assert await change.answered() == "failed"
    assert "1,375" in change.message and "memory.user_char_limit" in change.message


async def test_agents_share_their_profiles_files_and_no_other_file_can_be_named(
    chips, hermes22, start_bridge
):
    await start_bridge(hermes22, AGENTS)
    newcomer = await files_of((await chips.room_with_agent("New")).agent)
    ada, bo = [await files_of(await chips.agent(name)) for name in ("Ada", "Bo")]
    shared = chips.harness.shared_files
    assert newcomer.files["SOUL.md"]["shared"] == shared.files["SOUL.md"]["id"]

    assert await shared.edit("SOUL.md", "Shared.").answered() == "saved"
    await ada.sent(lambda _: ada.files["SOUL.md"]["text"] == "Shared.")
    assert await bo.edit("SOUL.md", "Bo's.").answered() == "saved"
    assert (hermes22.home / "SOUL.md").read_text() == "Shared."
    assert (hermes22.profile_home("research") / "SOUL.md").read_text() == "Bo's."

    env, empty = (hermes22.home / ".env").read_text(), ada.files["USER.md"]["hash"]
    for name in (".env", "../outside.md", "memories/USER.md", ["SOUL.md"]):
        change = ada._ask("context.edit", None, name=name, text="x", base_hash=empty)
        assert await change.answered() == "failed"
    assert (hermes22.home / ".env").read_text() == env
    assert not (hermes22.root / "outside.md").exists()


async def test_a_hermes_whose_files_are_elsewhere_has_them_read_only_with_why(
    chips, hermes22, start_bridge, tmp_path
):
    env = {"HERMES_HOME": str(tmp_path / "none"), "API_SERVER_KEY": hermes22.key}
    await start_bridge(hermes22, {"url": hermes22.url}, env=env)
    files = await files_of(chips.main)
    assert len(files.files) == 4
    for file in files.files.values():
        assert not file["editable"] and "another machine" in file["why_read_only"]
