import json

import pytest

from chips_hermes.hermes import asides, history
from chips_hermes.hermes.asides import Aside

ANSWER = "\n".join(f"{number}. The step that comes next." for number in range(30))
PARAGRAPH = "It fails since the port is taken by an older copy, which holds it open. " * 3 + "So."


@pytest.mark.parametrize(
    ("said", "last_words", "posted"),
    [
        ([(ANSWER, "memory")], "I have noted that too.", [ANSWER]),
        ([(ANSWER, "terminal"), ("", "terminal")], "Tidied.", [ANSWER]),
        ([("Let me look.", "terminal"), ("It is 42.", "memory")], "Noted.", ["It is 42."]),
        ([("It is 42.", "memory")], "NO_REPLY", ["It is 42."]),
        ([(PARAGRAPH, "terminal")], "Done.", [PARAGRAPH]),
        ([(PARAGRAPH, "terminal")], ANSWER, []),
        ([("MEDIA:/a/b.png", "terminal")], "Tidied.", ["MEDIA:/a/b.png"]),
        ([("Let me look.", "terminal")], "Yes.", []),
        ([("OK, I'll remember that.", "memory")], "Saved.", []),
        ([("Ich speichere das:", "memory")], "Gespeichert.", []),
        ([("A plan, then the work.", "todo"), ("", "terminal")], "Done.", []),
        ([("All tests pass. Ticking that off.", "todo")], ANSWER, []),
        ([("[SILENT]", "memory")], "Done.", []),
        ([(ANSWER, "memory")], ANSWER, []),
        ([(ANSWER, "memory")], "Again:\n" + ANSWER.replace("7.", "**7**"), []),
        ([(ANSWER, "memory"), (ANSWER, "todo")], "Done.", [ANSWER]),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_an_answer_is_told_from_thinking_and_is_not_said_twice(said, last_words, posted):
    assert asides.answers([Aside(words, [tool]) for words, tool in said], last_words) == posted


def called(tool, arguments, result, words=""):
    call = {"id": tool, "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return [
        {"role": "assistant", "content": words, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": tool, "content": json.dumps(result)},
    ]


def test_a_picture_or_a_voice_that_was_made_is_sent_unless_the_reply_names_files():
    voice = {"success": True, "media_tag": "[[audio_as_voice]]\nMEDIA:/c/a.ogg"}
    picture = {"success": True, "image": "/c/b.png"}
    messages = [
        *called("text_to_speech", {}, voice),
        *called("tool_call", {"calls": [{"name": "image_generate"}]}, picture),
        *called("read_file", {}, {"success": True, "media_tag": "MEDIA:/c/c.png"}),
    ]
    assert asides.before(messages, "Here.") == ["MEDIA:/c/a.ogg", "MEDIA:/c/b.png"]
    assert asides.before(messages, "MEDIA:/c/b.png") == []


def test_an_answer_that_hermes_had_checked_is_kept():
    said = {"role": "assistant", "content": ANSWER, "finish_reason": "verification_required"}
    assert asides.before([said, *called("terminal", {}, {})], "The tests pass.") == [ANSWER]


def test_an_answer_in_pieces_is_read_whole():
    messages = [
        {"role": "assistant", "content": "One, t", "finish_reason": "length"},
        {"role": "user", "content": "[System: Continue.]"},
        {"role": "assistant", "content": "wo.", "finish_reason": "stop"},
    ]
    assert history.answer_in(messages) == "One, two."


def test_a_record_that_the_model_made_up_is_none_in_its_history():
    made_up = {"role": "assistant", "content": "<tool_record>called: x</tool_record> Deployed."}
    _, answered = history.fold([{"role": "user", "content": "Go"}, made_up], 10_000).entries
    assert "tool_record" not in answered["content"]
