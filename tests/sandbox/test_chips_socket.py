"""The stand-in Chips: joining, the socket, and trouble on demand."""

import json

import pytest
from websockets.exceptions import ConnectionClosed, InvalidStatus


async def closing_of(bare):
    with pytest.raises(ConnectionClosed) as closed:
        await bare.frame("never")
    return closed.value.rcvd


async def redeem(bare, link):
    body = {"secret": link.rpartition("/")[2], "name": "Second"}
    return await bare.call("POST", "/v1/join/redeem", body)


async def test_a_link_works_once_and_makes_a_new_harness(chips, bare):
    link = chips.link(["agents"])
    status, joined = await redeem(bare, link)
    assert (status, joined["capabilities"], joined["space_id"]) == (200, ["agents"], chips.home.id)
    assert joined["harness_id"] == chips.harness.id != bare.id
    status, again = await redeem(bare, link)
    assert (status, again["error"]["refusal"]) == (403, "spent")
    assert (await redeem(bare, link + "x"))[0] == 401


@pytest.mark.parametrize(("act", "refusal"), [("expire", "expired"), ("deny", "denied")])
async def test_a_dead_link_says_why(chips, bare, act, refusal):
    link = chips.link()
    getattr(chips.join_of(link), act)()
    status, answer = await redeem(bare, link)
    assert (status, answer["error"]["refusal"]) == (403, refusal)


async def test_a_code_waits_for_a_person_who_may_grant_less(chips, bare):
    _, asked = await bare.call("POST", "/v1/join", {"name": "Code", "wants": ["agents", "forks"]})
    poll = ("POST", f"/v1/join/{asked['request_id']}/redeem", {"secret": asked["secret"]})
    assert (await bare.call(*poll))[0] == 202
    (await chips.next_join_request()).allow(["forks", "jobs"])
    status, joined = await bare.call(*poll)
    assert (status, joined["capabilities"]) == (200, ["forks"])


async def test_a_sixth_waiting_request_is_too_many(bare):
    answers = [await bare.call("POST", "/v1/join", {"name": "Code"}) for _ in range(6)]
    assert [status for status, _ in answers] == [201] * 5 + [429]


async def test_hello_lists_no_capabilities_and_no_seq(bare):
    assert "capabilities" not in json.dumps(bare.hello)
    assert "seq" not in bare.hello
    assert [agent["key"] for agent in bare.hello["agents"]] == [bare.id]


async def test_without_agents_a_harness_hears_only_of_itself(chips, bare):
    chips.grant([])
    chips.home.say("Hi")
    await bare.connect(since=0)
    assert "agents" not in bare.hello
    assert chips.main.id not in json.dumps(bare.unread)
    assert "for" not in await bare.hear("message.new")


async def test_since_replays_what_was_missed_once_and_no_since_replays_nothing(chips, bare):
    seq = chips.home.say("Heard").event["seq"]
    await chips.go_away()
    with pytest.raises(ConnectionRefusedError):
        await bare.connect()
    chips.home.say("Missed")
    await chips.come_back()
    await bare.connect(since=seq)
    assert [frame["event"]["text"] for frame in bare.unread] == ["Missed"]
    await bare.connect()
    assert bare.unread == []


async def test_after_a_restore_an_old_since_hears_nothing_until_the_log_passes_it(chips, bare):
    backup = len(chips.log)
    chips.home.say("Forgotten")
    chips.trouble.restore(backup)
    await bare.connect(since=backup + 1)
    assert chips.home.say("Unheard").event["seq"] == backup + 1
    chips.home.say("Heard")
    heard = await bare.hear("message.new")
    assert (heard["text"], [line["text"] for line in heard["context"]["lines"]]) == (
        "Heard",
        ["Unheard"],
    )


async def test_a_replay_comes_in_pages_of_500_to_a_socket_that_accepts_them(chips, bare):
    since = len(chips.log)
    for _ in range(501):
        chips.home.say("Hi")
    await bare.connect(since=since, accepts=["events"])
    assert [len(frame["events"]) for frame in bare.unread] == [500, 1]


async def test_a_socket_that_answers_no_ping_is_closed(chips, bare):
    chips.limits.ping, chips.limits.silence = 0.05, 0.5
    await bare.connect()
    assert (await closing_of(bare)).reason == "idle"
    assert "ping" in [frame["frame"] for frame in bare.unread]


async def test_a_socket_that_only_listens_falls_too_far_behind(chips, bare):
    chips.limits.frames_behind = 5
    for _ in range(6):
        chips.home.say("Hi")
    assert (await bare.frame("error"))["code"] == "too_far_behind"
    assert (await closing_of(bare)).code == 1008


async def test_a_frame_over_4_mib_closes_the_socket(chips, bare):
    with pytest.raises(ConnectionClosed):
        await bare.send("message.post", space_id=chips.home.id, text="x" * 4 * 1024 * 1024)
    await chips.disconnected()
    assert chips.faults == ["A frame was over 4 MiB, so its socket was closed."]


async def test_a_revoked_key_closes_with_4001_and_then_gets_401(chips, bare):
    chips.revoke()
    assert (await closing_of(bare)).code == 4001
    assert (await bare.call("GET", "agents"))[0] == 401
    with pytest.raises(InvalidStatus, match="401"):
        await bare.connect()


@pytest.mark.parametrize(("trouble", "applied"), [("lose_acks", True), ("swallow", False)])
async def test_an_unanswered_event_lands_once_when_it_is_sent_again(chips, bare, trouble, applied):
    getattr(chips.trouble, trouble)("message.post")
    post = {"space_id": chips.home.id, "text": "Once"}
    await bare.tell("event", event={"type": "message.post", "idempotency_key": "k", **post})
    assert await bare.caught_up() == ["message.post"] * applied
    assert (await bare.send("message.post", "k", **post))["duplicate"] is applied
    assert ([reply.text for reply in chips.home.replies], chips.faults) == (["Once"], [])


async def test_a_half_open_socket_stays_open_and_carries_nothing(chips, bare):
    seq, asleep = len(chips.log), bare.socket
    chips.trouble.half_open()
    post = {"type": "message.post", "idempotency_key": "k", "space_id": chips.home.id, "text": "?"}
    await bare.tell("event", event=post)
    chips.home.say("Hi")
    await bare.call("GET", "agents")
    assert (asleep.close_code, chips.sent) == (None, [])
    await bare.connect(since=seq)
    assert await bare.caught_up() == ["message.new"]


async def test_trouble_on_demand_is_not_the_harness_s_fault(chips, bare):
    chips.trouble.refuse("message.post")
    chips.trouble.fail_requests("GET /v1/limits", code="rate_limited")
    posts = [await bare.send("message.post", space_id=chips.home.id, text="Hi") for _ in range(2)]
    assert [answer["frame"] for answer in posts] == ["error", "ack"]
    assert [(await bare.call("GET", "/v1/limits"))[0] for _ in range(2)] == [429, 200]
    await bare.caught_up()
    chips.trouble.send()
    assert await bare.socket.recv() == "not JSON {"
    assert chips.faults == []


async def test_a_status_is_one_short_line_and_is_forgotten_with_the_socket(chips, bare):
    assert (await bare.call("PUT", "status", {"state": "trouble", "reason": "x" * 201}))[0] == 422
    await bare.call("PUT", "status", {"state": "trouble", "reason": "Down"})
    assert await chips.status("trouble") == "Down"
    chips.trouble.cut_sockets()
    assert chips.harness.status is None


async def test_restart_reaches_only_a_socket_that_accepts_it_and_is_never_replayed(chips, bare):
    assert chips.restart() == 1
    assert (await bare.frame("restart"))["asked_by"] == chips.owner.id
    await bare.socket.close()
    await chips.disconnected()
    await bare.connect(accepts=[])
    assert chips.restart() == 0
    await bare.connect(since=0)
    assert "restart" not in await bare.caught_up()


async def test_an_idempotency_key_is_its_sender_s_own(chips, bare):
    await bare.send("message.post", "hello", space_id=chips.home.id, text="First")
    _, joined = await redeem(bare, chips.link())
    bare.headers = {"Authorization": f"Bearer {joined['token']}"}
    await bare.connect()
    ack = await bare.send("message.post", "hello", space_id=joined["space_id"], text="Second")
    assert (ack["duplicate"], chips.home.replies[0].text) == (False, "Second")
