"""The socket to Chips, against the stand-in."""

import asyncio
import json
from contextlib import suppress

import pytest

from chips_hermes.chips import socket as sockets
from chips_hermes.chips.api import Away, Refused
from chips_hermes.chips.credentials import Credentials
from chips_hermes.chips.socket import Socket, Unanswered
from chips_hermes.errors import Revoked
from chips_hermes.sandbox.waiting import until


class Ear:
    def __init__(self, chips):
        env = chips.harness_env()
        self.socket = Socket(Credentials(chips.url, env["CHIPS_HARNESS_TOKEN"]))
        self.cursor, self.connections = 0, 0
        self.words, self.frames, self.losses = [], [], []

    def greeted(self, hello):
        return self.cursor

    def heard(self, events):
        for event in events:
            self.cursor = event.get("seq", self.cursor)
            if event.get("type") == "message.new":
                self.words.append(event.get("text"))

    def caught_up(self):
        self.connections += 1

    def told(self, frame):
        self.frames.append(frame["frame"])

    def lost(self, reason):
        self.losses.append(reason)

    async def hears(self, *words):
        await until(lambda: words[-1] in self.words, f"the words {words[-1]!r:.50}")
        assert self.words == list(words)


@pytest.fixture
async def ear(chips):
    ear = Ear(chips)
    ear.task = asyncio.create_task(ear.socket.run(ear, []))
    await until(lambda: ear.connections, "a connection")
    yield ear
    ear.task.cancel()
    with suppress(asyncio.CancelledError, Revoked, ValueError):
        await ear.task


@pytest.fixture
def post(chips, ear):
    return lambda text: ear.socket.send(
        {
            "type": "message.post",
            "idempotency_key": text[:20],
            "space_id": chips.home.id,
            "actor": {"kind": "agent", "id": chips.main.id},
            "text": text,
        }
    )


@pytest.mark.parametrize("mishap", ["cut_sockets", "too_far_behind"])
async def test_what_is_said_while_the_socket_is_down_is_heard_once(chips, ear, mishap):
    chips.home.say("Before")
    await ear.hears("Before")
    getattr(chips.trouble, mishap)()
    chips.home.say("During")
    await until(lambda: ear.connections == 2, "a second connection")
    chips.home.say("After")
    await ear.hears("Before", "During", "After")
    assert len(ear.losses) == 1


async def test_a_half_open_socket_is_replaced_though_nothing_is_being_sent(chips, ear, monkeypatch):
    monkeypatch.setattr(sockets, "QUIET", 0.5)
    monkeypatch.setattr(sockets, "ANSWER_WITHIN", 0.5)
    chips.home.say("Before")
    await ear.hears("Before")
    chips.trouble.half_open()
    chips.home.say("After")
    await ear.hears("Before", "After")


async def test_silence_about_one_event_is_told_from_a_dead_socket(chips, post, monkeypatch):
    monkeypatch.setattr(sockets, "ANSWER_WITHIN", 0.5)
    chips.trouble.swallow()
    with pytest.raises(Unanswered):
        await post("Swallowed")
    chips.trouble.half_open()
    with pytest.raises(Away) as raised:
        await post("Lost")
    assert raised.type is Away


@pytest.mark.parametrize(
    ("code", "meaning"),
    [("invalid_event", Refused), ("rate_limited", Unanswered), ("internal", Unanswered)],
)
async def test_only_a_real_refusal_is_final_and_none_blocks_the_next(chips, post, code, meaning):
    chips.trouble.refuse(code=code)
    with pytest.raises(meaning):
        await post("First")
    await post("Second")
    assert [reply.text for reply in chips.home.replies] == ["Second"]


async def test_an_event_that_would_close_the_socket_is_refused_unsent(chips, ear, post):
    with pytest.raises(Refused, match="4 MB"):
        await post("é" * (sockets.LARGEST_SENT // 2))
    await post("Small")
    assert (len(chips.sent), ear.losses) == (1, [])


async def test_a_replay_too_large_for_one_frame_is_taken_event_by_event(chips, ear, monkeypatch):
    monkeypatch.setattr(sockets, "LARGEST_FRAME", 100_000)
    chips.trouble.cut_sockets()
    words = [letter * 30_000 for letter in "abcd"]
    for each in words:
        chips.home.say(each)
    await ear.hears(*words)
    assert "events" not in chips.harness.hellos[-1]["accepts"]


async def test_a_long_stream_of_frames_does_not_put_it_too_far_behind(chips, ear):
    for batch in range(1, 7):
        chips.trouble.send(*[{"frame": "from_the_future"}] * 250)
        await until(lambda batch=batch: len(ear.frames) == batch * 250, "the frames")
    assert ear.losses == []


async def test_nonsense_is_passed_over_and_half_an_emoji_is_made_storable(chips, ear):
    chips.trouble.send()
    half = {"frame": "event", "event": {"type": "message.new", "text": "Half \ud83d"}}
    chips.trouble.send("[" * 100_000, {"frame": "ping", "ts": "noon"}, json.dumps(half))
    await ear.hears(7, "Half ?")
    assert (ear.frames[0], ear.losses, chips.faults) == ("from_the_future", [], [])


@pytest.mark.parametrize("depth", [150, 970, 1500, 100_000])
async def test_an_event_nested_too_deeply_is_skipped_alone_and_the_cursor_passes_it(
    chips, ear, depth
):
    texts = ["First [[[", "?", 'Third "]', "?"]
    events = [{"type": "message.new", "seq": 901 + n, "text": text} for n, text in enumerate(texts)]
    page = json.dumps({"frame": "events", "events": events})
    chips.trouble.send(page.replace('"?"', '{"a":' * depth + "1" + "}" * depth))
    await ear.hears(texts[0], texts[2])
    assert (ear.cursor, ear.losses) == (904, [])


@pytest.mark.parametrize("forgotten", [1, 3, 1200])
@pytest.mark.parametrize("meanwhile", [0, 1, 3, 5])
async def test_after_a_restore_all_that_is_new_is_heard_and_nothing_twice(
    chips, ear, forgotten, meanwhile
):
    chips.limits.frames_behind = 10_000
    chips.home.say("Kept")
    backup, words = len(chips.log), ["Kept"]

    def say(*texts):
        words.extend(chips.home.say(text).text for text in texts)

    say(*(f"Forgotten {n}" for n in range(forgotten)))
    await ear.hears(*words)
    await chips.go_away()
    chips.trouble.restore(backup)
    say(*(f"Meanwhile {n}" for n in range(meanwhile)))
    await chips.come_back()
    for connections in (2, 3):
        await until(lambda n=connections: ear.connections == n, "a new connection")
        say(f"Live {connections}")
        await ear.hears(*words)
        chips.trouble.cut_sockets()


async def test_a_restored_chips_whose_clock_is_behind_is_still_heard(chips, ear):
    chips.home.say("Kept")
    backup = len(chips.log)
    chips.home.say("Forgotten", age=-3600)
    await ear.hears("Kept", "Forgotten")
    chips.trouble.restore(backup)
    await until(lambda: ear.connections == 2, "a second connection")
    chips.home.say("Live")
    await ear.hears("Kept", "Forgotten", "Live")


async def test_a_last_event_that_chips_no_longer_shows_makes_nothing_heard_twice(chips, ear):
    chips.home.say("Before")
    other = chips.open_room("Other")
    other.add(chips.harness)
    other.say("Elsewhere", to="all")
    await ear.hears("Before", "Elsewhere")
    await chips.go_away()
    other.erase()
    chips.home.say("During")
    await chips.come_back()
    await ear.hears("Before", "Elsewhere", "During")
    assert len(chips.harness.hellos) == 3


async def test_a_fault_in_the_listener_is_not_blamed_on_chips(chips, ear):
    ear.heard = lambda events: int("not a number")
    chips.home.say("Hello")
    await until(ear.task.done, "the socket to end")
    assert (type(ear.task.exception()), ear.losses) == (ValueError, [])


async def test_a_revoked_key_is_not_tried_again(chips, ear):
    chips.revoke()
    with pytest.raises(Revoked):
        await ear.task
    with pytest.raises(Revoked):
        await ear.socket.run(ear, [])
    assert ear.losses == []
