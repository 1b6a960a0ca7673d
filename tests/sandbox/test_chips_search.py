"""The stand-in Chips: what a search finds, and in which rooms."""

from urllib.parse import urlencode

import pytest


async def search(bare, words, **query):
    status, page = await bare.call("GET", "/v1/search?" + urlencode({"q": words, **query}))
    assert status == 200
    return page


async def snippets(bare, words, **query):
    hits = (await search(bare, words, **query))["hits"]
    return [hit["snippet"].replace("\ue000", "[").replace("\ue001", "]") for hit in hits]


async def test_a_search_covers_every_room_of_the_harness_unless_it_names_one(chips, bare):
    other, foreign = (await bare.seat("other")).room, chips.open_room("Foreign")
    for room, text in [(chips.home, "tea here"), (other, "tea there"), (foreign, "tea beyond")]:
        room.say(text)
    assert await snippets(bare, "tea") == ["[tea] there", "[tea] here"]
    assert await snippets(bare, "tea", space_id=chips.home.id) == ["[tea] here"]
    assert await snippets(bare, "tea", space_id=foreign.id) == []


@pytest.mark.parametrize(
    ("words", "found"),
    [
        ("CAFE inv", ["The [café] [invoice]"]),
        ('"invoice" the', ["[The] café [invoice]"]),
        ("inv cafe", []),
        ("cafe OR tea", []),
        ("( * -", []),
        (" ", []),
    ],
)
async def test_every_word_is_needed_and_the_last_may_be_a_start(chips, bare, words, found):
    chips.home.say("The café invoice")
    assert await snippets(bare, words) == found


async def test_steps_edits_and_voice_notes_are_found_and_deleted_words_are_not(chips, bare):
    run = await bare.start()
    step = {"step_id": "1", "status": "done", "title": "Read", "summary": "tea list"}
    await bare.send("step.log", run_id=run.id, **step)
    chips.home.say("tea, deleted").delete()
    chips.home.say("coffee").edit("tea, edited")
    chips.home.say("", files={"note.m4a": b"sound"}, transcript="tea, spoken")
    assert set(await snippets(bare, "tea")) == {"Read [tea] list", "[tea], edited", "[tea], spoken"}
    (receipt,) = (await search(bare, "list"))["hits"]
    assert (receipt["kind"], receipt["run_id"], receipt["step_id"]) == ("receipt", run.id, "1")
    assert (await search(bare, "spoken"))["hits"][0]["snippet_from"] == "transcript"


async def test_a_reply_that_the_summary_repeats_is_found_twice(bare):
    run = await bare.start()
    await bare.send("message.post", run_id=run.id, text="tea")
    await bare.send("run.completed", run_id=run.id, summary="tea")
    assert await snippets(bare, "tea") == ["[tea]", "[tea]"]


async def test_hits_come_in_pages(chips, bare):
    said = [chips.home.say("tea").id for _ in range(3)]
    first = await search(bare, "tea", limit=2)
    rest = await search(bare, "tea", limit=2, cursor=first["next_cursor"])
    assert [hit["message_id"] for hit in first["hits"] + rest["hits"]] == said[::-1]
    assert rest["next_cursor"] is None


@pytest.mark.parametrize("query", ["", "q=tea&limit=0", "q=tea&limit=many"])
async def test_a_search_needs_words_and_a_count(bare, query):
    assert (await bare.call("GET", f"/v1/search?{query}"))[0] == 422


async def test_a_step_is_found_by_its_title_and_only_its_last_summary(bare):
    run = await bare.start()
    step = {"run_id": run.id, "step_id": "1"}
    await bare.send("step.log", **step, status="started", title="Read", summary="tea list")
    await bare.send("step.log", **step, status="done")
    assert (await snippets(bare, "tea"), await snippets(bare, "read")) == ([], ["[Read]"])
