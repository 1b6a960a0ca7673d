"""The terminal room of `try`, with this test in the harness's place."""

import random
import re

import pytest

from chips_hermes.sandbox.chips import Chips, door
from chips_hermes.sandbox.chips.wire import given, new_id
from chips_hermes.sandbox.trial.screen import Screen, Transcript, harmless
from chips_hermes.sandbox.trial.seat import Seat
from chips_hermes.sandbox.trial.stage import stop_every_run

OPTIONS = [{"value": "t", "label": "Tea"}, {"value": "c", "label": "Coffee"}]
HOSTILE = "a\x1b[2Jb\x1b]52;c;eA==\x07c\rd\x9b1me\u202ef [bold]g[/bold]\ncard      Approved."


class Room:
    def __init__(self, chips, received, capsys):
        chips.harness_env()
        self.chips, self._capsys, self._run = chips, capsys, new_id("run")
        self.seat = Seat(chips, Screen())
        self._transcript = Transcript(Screen(), chips, received)
        self.send("run.started", goal="Work")
        self.run = chips.home.runs[0]

    def send(self, type_, **fields):
        where = {"space_id": self.chips.home.id, "run_id": self._run}
        event = {"type": type_, "idempotency_key": new_id("evt"), "actor": self.chips.main.actor}
        door.submit(self.chips.workspace, self.chips.harness, given(**event | where | fields))

    def lane(self, to):
        task = {"task_id": new_id("lane"), "goal": "Help", "on_behalf_of": self.chips.owner.id}
        self.send("task", to=to.id, **task)
        return self.run.lanes[-1].run

    def card(self, command="rm -rf old", kind="shell.exec"):
        action = {"kind": kind, "input": {"command": command}}
        about = {"action": action, "risk": ["destructive"], "expires_in": 60}
        self.send("approval.request", approval_id=new_id("apr"), **about)
        return self.run.cards[-1]

    def question(self, count=1, free=False, prompt="Which drink?"):
        one = {"prompt": prompt, "options": OPTIONS, "allow_free_text": free}
        questions = [one | {"question_id": f"q{number}"} for number in range(count)]
        self.send("question.ask", ask_id=new_id("qst"), questions=questions)
        return self.run.questions[-1]

    def drawn(self):
        self._transcript.catch_up()
        return self._capsys.readouterr().out


@pytest.fixture
async def room(tmp_path, capsys):
    async with Chips() as chips:
        yield Room(chips, tmp_path, capsys)


@pytest.mark.parametrize(
    ("typed", "decision"),
    [
        ("y", "approved"),
        (" YES ", "approved"),
        ("n", "denied"),
        ("n use make clean", "denied"),
        ("", None),
        ("1", None),
        ("yes, but only the logs", None),
    ],
)
async def test_only_a_plain_yes_approves_a_card(room, typed, decision):
    card = room.card()
    assert "rm -rf old" in room.drawn()
    await room.seat.type(typed)
    assert card.decision == decision
    assert room.chips.home.messages == []


async def test_two_cards_are_answered_oldest_first(room):
    cards = room.card("rm -rf one"), room.card("rm -rf two")
    await room.seat.type("n")
    await room.seat.type("y")
    assert [card.decision for card in cards] == ["denied", "approved"]


async def test_questions_are_drawn_with_numbers_and_take_one_each(room):
    ask = room.question(count=2)
    assert re.search(r"Which drink\?\s+1  Tea\s+2  Coffee", room.drawn())
    for wrong in ("2", "2 3", "1 1 1", "water"):
        await room.seat.type(wrong)
        assert (ask.pending, "option's number" in room.drawn()) == (True, True)
    await room.seat.type("2, 1")
    assert [each["values"] for each in ask.answer_event["answers"]] == [["c"], ["t"]]


async def test_a_question_with_a_box_takes_words(room):
    ask = room.question(free=True)
    await room.seat.type("2 glasses of water")
    assert ask.answer_event["answers"][0]["free_text"] == "2 glasses of water"


async def test_what_a_model_wrote_neither_moves_the_cursor_nor_passes_for_a_label(room):
    room.send("run.status", phase="thinking", verb_phrase=HOSTILE)
    room.send("step.log", step_id="s", status="failed", title=HOSTILE, error=HOSTILE)
    room.card(HOSTILE)
    room.question(prompt=HOSTILE)
    room.send("message.post", text=HOSTILE)
    room.send("run.failed", error=HOSTILE)
    drawn = room.drawn()
    assert drawn.replace("\n", "").isprintable()
    assert drawn.count(r"a\x1b[2Jb") == drawn.count("[bold]g[/bold]") == 7
    labels = re.findall(r"^\S+", drawn, re.MULTILINE)
    assert labels == ["thinking", "step", "card", "question", "Hermes", "failed"]


def test_no_control_character_survives_and_ordinary_writing_does():
    pick = random.Random(1)
    text = "".join(map(chr, [*range(0x100), *pick.sample(range(0x110000), 5000), 0xD800]))
    assert not re.search("[\x00-\x1f\x7f-\x9f\ud800-\udfff\u202a-\u202e]", harmless(text))
    assert harmless("שלום 你好 é 👩‍💻") == "שלום 你好 é 👩‍💻"


async def test_an_unknown_command_lists_the_real_ones_and_a_path_is_just_words(room):
    await room.seat.type("/stpo")
    assert "/steer WORDS" in room.drawn()
    for line in ("/etc/hosts is what?", "/new"):
        await room.seat.type(line)
    assert [each.text for each in room.chips.home.messages] == ["/etc/hosts is what?", "/new"]


async def test_a_turn_can_be_steered_and_stopped_but_not_stopped_twice(room):
    await room.seat.type("/steer go left")
    await room.seat.type("/stop")
    assert [each.get("text") for each in room.run.events if "mode" in each] == ["go left"]
    assert room.run.state == "cancelled"
    await room.seat.type("/stop")
    assert "No turn is going" in room.drawn()


async def test_a_message_past_chips_limit_is_refused_in_a_sentence(room):
    await room.seat.type("x" * 64_001)
    assert "64,000" in room.drawn()


async def test_a_no_takes_a_reason_and_a_command_goes_past_a_waiting_card(room):
    card = room.card()
    await room.seat.type("!status")
    assert (card.pending, [each.text for each in room.chips.home.messages]) == (True, ["!status"])
    await room.seat.type("n  use make clean")
    assert card.reason == "use make clean"


async def test_a_gate_can_be_answered_after_its_run_and_holds_up_no_chat(room):
    room.card()  # Chips keeps a card with a risk, though its turn is over.
    gate = room.card(kind="workflow.gate")
    room.send("run.completed", summary="It waits.")
    await room.seat.type("Meanwhile")
    await room.seat.type("y")
    assert [each.text for each in room.chips.home.messages] == ["Meanwhile"]
    assert (gate.decision, room.seat.ask) == ("approved", None)


async def test_a_plan_a_summary_and_a_post_with_no_run_are_drawn(room):
    room.send("run.plan", plan=[{"step_id": name, "title": name} for name in ("Dig", "Fill")])
    room.send("step.log", step_id="s", status="done", title="Edit · a", summary="+1 -0 lines")
    room.send("step.log", step_id="Dig", status="done")
    room.send("message.post", text="Nothing runs.", run_id=None)
    assert room.drawn().splitlines() == [
        "plan      [ ] Dig",
        "          [ ] Fill",
        "step      done: Edit · a (+1 -0 lines)",
        "plan      [x] Dig",
        "Hermes    Nothing runs.",
    ]


async def test_a_lanes_rows_are_marked_and_its_card_is_answered_from_its_leads_room(room):
    other = room.chips.other_agent("Ada")
    lane = room.lane(other)
    room.chips.others.step(lane.lane, "Read")
    assert room.drawn().splitlines() == ["lane      Ada: Help", "|step     done: Read"]
    ask = {"type": "approval.request", "idempotency_key": "a", "approval_id": new_id("apr")}
    about = {"action": {"kind": "shell.exec", "input": {"command": "ls"}}, "expires_in": 60}
    where = {"actor": other.actor, "run_id": lane.id, "risk": []}
    door.submit(room.chips.workspace, other.harness, ask | about | where)
    await room.seat.type("y")
    assert lane.cards[0].decision == "approved"


async def test_leaving_stops_a_turn_whose_stop_ends_a_lane_beside_it(room):
    lane = room.lane(room.chips.main)
    assert list(room.chips.home.live_runs) == [room.run, lane] and room.seat.run is room.run
    stop_every_run(room.chips)
    assert (room.run.state, lane.state) == ("cancelled", "cancelled")
