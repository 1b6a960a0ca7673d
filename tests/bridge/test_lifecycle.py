"""Forks and deletes, which are stored tasks."""

import sqlite3
from contextlib import closing

from chips_hermes.sandbox.waiting import until


async def fork(chips, room):
    copy = chips.open_room("Copy")
    await copy.ask_for_fork(room.agent).joined()
    return copy


def on_disk(bridge, words):
    return any(words.encode() in file.read_bytes() for file in bridge.paths.state.glob("state.*"))


async def test_a_copy_remembers_and_then_neither_hears_the_other(chips, bridge, model):
    first = await chips.room_with_agent("Plans")
    await first.turn("before-the-fork")
    second = await fork(chips, first)
    await second.turn("only-the-copy")
    await first.turn("only-the-original")
    await second.turn("copy-again")
    original = (await model.heard("only-the-original")).text
    copy = (await model.heard("copy-again")).text
    assert "before-the-fork" in original and "only-the-copy" not in original
    assert "before-the-fork" in copy and "only-the-original" not in copy


async def test_a_fork_with_hermes_down_is_made_after_a_restart_as_it_was_asked_for(
    chips, bridge, model, hermes22, clock
):
    first = await chips.room_with_agent("Plans")
    await first.turn("before-the-fork")
    await hermes22.stop()
    second = await fork(chips, first)
    await bridge.stop()
    first.say("after-the-fork")
    await hermes22.start()
    await bridge.start()
    await model.heard("after-the-fork")
    await second.turn("the-copy")
    copy = (await model.heard("the-copy")).text
    assert "before-the-fork" in copy and "after-the-fork" not in copy


async def test_a_delete_beside_a_reader_does_not_wait_and_erases_the_words_once_it_can(
    chips, bridge, room, clock
):
    doomed = await chips.room_with_agent("Doomed")
    await doomed.turn("[[say secret-words]]")
    key, db, waits = bridge.conversation(doomed), bridge.parts.runtime.db, []
    rows = db.rows

    def noting_waits(query, *values):
        if "wal_checkpoint" in query:
            waits.append(rows("PRAGMA busy_timeout")[0][0])
        return rows(query, *values)

    db.rows = noting_waits
    with closing(sqlite3.connect(bridge.paths.database, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM replies").fetchall()
        doomed.erase(agent_too=True)
        await until(lambda: key not in bridge.parts.directory.conversations, "the delete")
        assert (await room.turn("hello")).state == "done"
        assert on_disk(bridge, "secret-words"), "the reader is what keeps them there"
        assert set(waits) == {0}
    clock.advance(2)
    await until(lambda: not on_disk(bridge, "secret-words"), "the words to be erased")


async def test_an_agent_that_left_the_config_is_tidied_away_when_chips_deletes_it(
    chips, make_bridge, hermes22
):
    bridge = make_bridge({"agents": [{}, {"name": "Ada"}]})
    await bridge.start()
    ada = await chips.agent("Ada")
    await chips.open_room("Papers", ada).turn("hello")
    session = hermes22.posted("/v1/runs")[-1].body["session_id"]
    bridge.configure({})
    await bridge.restart()
    ada.delete()
    await until(lambda: not bridge.parts.directory.agents.by_id(ada.id), "it to be forgotten")
    assert any(it.method == "DELETE" and it.path.endswith(session) for it in hermes22.received)
