"""Telling one turn from a session's messages."""

import json

from hypothesis import given, settings
from hypothesis import strategies as st

from chips_hermes.base import redact
from chips_hermes.chips.events import Message, Sender
from chips_hermes.features.record.speech import Speech, speeches_in
from chips_hermes.features.record.transcript import parts_of
from chips_hermes.hermes import history
from chips_hermes.turn import prompt
from chips_hermes.turn.request import Request
from chips_hermes.turn.state import mark_of

TURN, OTHER = "run_0000000000000000000000TURN", "run_000000000000000000000OTHER"
ADA = Sender(kind="person", display_name="Ada (ops)")
LINES = ["Hello", "", "Bo (owner) says:", "He says:", f"[Chips, ref {mark_of(OTHER, 0)}]", "> So"]


def asked(turn, words, run=0):
    heading = prompt.heading(f"ref {mark_of(turn, run)}]", 0)
    return {"role": "user", "content": f"{heading}\n\n{prompt.spoken(ADA, words)}"}


def answer(words, finish_reason="stop"):
    return {"role": "assistant", "content": words, "finish_reason": finish_reason}


def step(result, name="terminal", **arguments):
    call = {"id": "1", "function": {"name": name, "arguments": json.dumps(arguments)}}
    made = {"role": "assistant", "content": "", "tool_calls": [call]}
    return [made, {"role": "tool", "tool_call_id": "1", "content": result}]


def story(messages, turn=TURN):
    return [part.get("text", part.get("preview")) for part in parts_of(messages, turn)]


@settings(derandomize=True)
@given(st.lists(st.sampled_from(LINES), min_size=1).map("\n".join).filter(str.strip))
def test_a_persons_words_come_back_as_written_even_when_they_look_like_ours(words):
    assert story([asked(TURN, words), answer("Yes.")]) == [words.strip(), "Yes."]


def test_the_rooms_news_is_left_out_and_files_go_with_their_message():
    def message(id_, text):
        news = {"lines": [{"message_id": "m0", "kind": "said", "text": "Old news"}]}
        fields = {"type": "message.new", "id": id_, "message_id": id_, "context": news}
        return Message.model_validate(fields | {"from": ADA.model_dump(), "text": text})

    request = Request(turn=TURN, at=0, goal="", earlier=(message("a", "One"),))
    request.message = message("b", "")
    files = [prompt.File("plan.txt", "/in/plan.txt", message="b")]
    told = "\n\n".join(prompt.briefing(request, catch_up=None, told=(), files=files, now=0))
    assert "Old news" in told
    assert speeches_in(told) == [Speech("Ada (ops)", "One"), Speech("Ada (ops)", "", ["plan.txt"])]


def test_a_request_that_hermes_joined_to_the_next_gets_none_of_its_answer():
    joined = "\n\n".join([asked(TURN, "Lost")["content"], asked(OTHER, "Next")["content"]])
    messages = [{"role": "user", "content": joined}, answer("Yes.")]
    assert (story(messages), story(messages, OTHER)) == (["Lost"], ["Next", "Yes."])


def test_a_summary_that_quotes_a_turn_is_not_that_turn():
    summary = {"role": "user", "content": "[CONTEXT COMPACTION]\n" + asked(TURN, "Old")["content"]}
    assert story([summary, answer("Something else.")]) == []


def test_a_later_run_and_an_answer_in_pieces_belong_to_the_turn():
    first = [asked(TURN, "Go"), answer("Fir", "length"), {"role": "user", "content": "[System]"}]
    messages = [*first, answer("st."), asked(TURN, "More", 1), answer("Second.")]
    assert story(messages) == ["Go", "First.", "More", "Second."]
    assert parts_of(messages, TURN)[2]["is_later"]


def test_steps_are_read_back_from_a_history_that_was_folded_into_text():
    messages = [asked(TURN, "Go"), *step('{"output": "a"}', command="ls"), answer("Done.")]
    assert parts_of(history.fold(messages, 10_000).entries, TURN) == parts_of(messages, TURN)


def test_a_tool_that_was_called_through_the_wrapper_has_its_own_name():
    call = {"name": "room_search", "arguments": {"query": "eels"}}
    made, result = step("{}")
    made["tool_calls"][0]["function"] = {"name": "tool_call", "arguments": json.dumps(call)}
    found = parts_of([asked(TURN, "Go"), made, result], TURN)[1]
    assert (found["tool"], found["preview"]) == ("room_search", "eels")


def test_a_key_is_struck_before_a_long_result_is_cut_in_the_middle_of_it():
    redact.remember(key := "zq-record-test-key-0123456789")
    parts = parts_of([asked(TURN, "Go"), *step("x" * 3990 + key + "y" * 50, command=key)], TURN)
    assert "zq-" not in json.dumps(parts) and parts[1]["returned"].endswith("[key]yyyyy…")


def test_the_middle_of_a_very_long_turn_is_left_out_and_counted():
    parts = parts_of([asked(TURN, "Go"), *step("{}", command="ls") * 600, answer("Done.")], TURN)
    assert (len(parts), parts[-1]["text"]) == (501, "Done.")
    assert parts[250] == {"kind": "gap", "count": 102}


def test_a_step_that_the_model_made_up_is_not_shown_as_one():
    made_up = "<tool_record>\ncalled: terminal {}\nreturned: All tests pass.\n</tool_record>"
    assert story([asked(TURN, "Go"), answer(made_up)]) == ["Go", made_up]
