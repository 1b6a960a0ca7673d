import json

import pytest

from chips_hermes.hermes import sessions
from chips_hermes.hermes.client import Away, Client, Refused
from chips_hermes.hermes.profile import Profile

URL = "http://hermes.test"
NEXT, LAST = "20260101_120000_abcdef", "20260102_120000_012345"


@pytest.fixture
async def client():
    client = Client(Profile("default", URL, URL, "key", "a test", None, None))
    yield client
    await client.http.aclose()


@pytest.fixture
def route(respx_mock):
    return lambda method, path: respx_mock.request(method, f"{URL}/api/sessions/{path}")


@pytest.fixture
def family(route):
    """Sessions, each the parent of the next. As in 0.19, the first answers with the last."""

    def make(*members):
        parent = None
        for session, end_reason in members:
            fields = {"id": session, "parent_session_id": parent, "end_reason": end_reason}
            route("GET", session).respond(json={"session": fields})
            parent = session
        listing = {"session_id": parent, "data": [{"content": f"of {parent}"}]}
        route("GET", f"{members[0][0]}/messages").respond(json=listing)

    return make


def body(called):
    return json.loads(called.calls.last.request.content)


async def test_a_recorded_session_and_its_messages_are_read(client, route, shared):
    for path, recording in (("tool", "session"), ("tool/messages", "messages")):
        route("GET", path).respond(content=(shared / f"hermes-0.22/{recording}.json").read_bytes())

    spent = (await sessions.get(client, "tool")).spent_since(sessions.Session(id="tool"))
    found = await sessions.transcript(client, "tool")

    assert (spent.model, spent.input_tokens, spent.output_tokens) == ("scripted", 2400, 68)
    assert found.lineage == ["tool"]
    assert [each["role"] for each in found.messages] == ["user", "assistant", "tool", "assistant"]


@pytest.mark.parametrize(
    ("members", "lineage"),
    [
        ([("s", "compression"), (NEXT, "compression"), (LAST, None)], ["s", NEXT, LAST]),
        ([("s", "branched"), ("chips-copy", None)], ["s"]),
        ([("s", "branched"), ("api_1_forked_by_hand", None)], ["s"]),
        ([("s", "compression"), ("chips-copy", None)], ["s"]),
        ([("s", "compression"), (NEXT, "branched"), ("chips-copy", None)], ["s", NEXT]),
        ([("s", "branched"), ("chips-copy", "compression"), (NEXT, None)], ["s"]),
        ([("s", "branched"), (NEXT, None)], ["s", NEXT]),
    ],
)
async def test_a_compression_is_followed_and_a_fork_never(client, family, members, lineage):
    family(*members)

    found = await sessions.transcript(client, "s")

    own = [{"content": f"of {lineage[-1]}"}] if lineage[-1] == members[-1][0] else None
    assert (found.lineage, found.messages) == (lineage, own)


async def test_a_forked_original_is_moved_onto_a_fork_of_its_own(client, family, route):
    family(("s", "branched"), ("chips-copy", None))
    moved = sessions.name("s", "moved")
    forking = route("POST", "s/fork").respond(201, json={})
    route("GET", f"{moved}/messages").respond(json={"session_id": moved, "data": [{"id": 1}]})

    assert await sessions.reclaim(client, "s") == sessions.Transcript(["s", moved], [{"id": 1}])
    assert body(forking) == {"id": moved}


async def test_a_branch_starts_from_the_latest_id(client, family, route):
    family(("s", "compression"), (NEXT, None))
    forking = route("POST", f"{NEXT}/fork").respond(201, json={})

    await sessions.branch(client, "s", "copy")

    assert body(forking) == {"id": "copy"}


@pytest.mark.parametrize("status", [400, 409])
async def test_a_refused_fork_counts_only_if_the_copy_is_there(client, route, status):
    route("POST", "s/fork").respond(status, json={})
    route("GET", "made").respond(json={"session": {"id": "made"}})
    route("GET", "unmade").respond(404, json={})

    await sessions.fork(client, "s", "made")
    with pytest.raises(Refused):
        await sessions.fork(client, "s", "unmade")


async def test_a_lineage_is_deleted_newest_first_and_its_fork_is_spared(client, family, respx_mock):
    family(("s", "compression"), (NEXT, "branched"), ("chips-copy", None))
    deleting = respx_mock.delete().respond(404, json={})

    await sessions.destroy(client, "s")

    deleted = [call.request.url.path.rpartition("/")[2] for call in deleting.calls]
    assert [each for each in deleted if each in ("s", NEXT, "chips-copy")] == [NEXT, "s"]
    assert sessions.name(NEXT, "moved") in deleted


async def test_a_delete_during_a_run_is_worth_another_try(client, route):
    route("DELETE", "s").respond(409, json={"error": {"code": "session_active_turn"}})

    with pytest.raises(Away):
        await sessions.delete(client, "s")


@pytest.mark.parametrize(
    ("title", "archived", "becomes"),
    [
        ("Plans", True, "[archived] Plans"),
        ("[archived] Plans", False, "Plans"),
        (None, True, "[archived] s"),
        ("[archived] s", False, ""),
        ("x" * 100, True, "[archived] " + "x" * 89),
    ],
)
async def test_without_the_flag_an_archive_is_a_mark_in_the_title(
    client, route, title, archived, becomes
):
    route("GET", "s").respond(json={"session": {"id": "s", "title": title}})
    patching = route("PATCH", "s").respond(400, json={})

    await sessions.set_archived(client, "s", archived)

    assert body(patching) == {"title": becomes}


@pytest.mark.parametrize("answer", [{}, {"data": "words", "session": {"title": "no id"}}])
async def test_an_answer_of_another_shape_is_never_taken_for_a_session(client, respx_mock, answer):
    respx_mock.get().respond(json=answer)

    for read in (sessions.get, sessions.transcript):
        with pytest.raises(Away):
            await read(client, "s")
