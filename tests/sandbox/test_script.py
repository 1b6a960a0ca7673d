"""Markers, and how the scripted model picks its script."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chips_hermes.sandbox.model import SUMMARY, TITLE, ScriptedModel
from chips_hermes.sandbox.script import Call, parse, say, spoken, tool


def asking(*messages, tools=True):
    rows = [{"role": role, "content": content} for role, content in messages]
    return {"messages": rows, "tools": [{"function": {"name": "terminal"}}] if tools else None}


@pytest.mark.parametrize(
    ("script", "answer"),
    [
        ("no markers", "Noted."),
        ("[[say]]", ""),
        (r"[[say one\ntwo \\n]]", "one\ntwo \\n"),
        ("[[say MEDIA:a.txt[[as_document]]]]", "MEDIA:a.txt[[as_document]]"),
        ("[[say an open [ bracket]] and more", "an open [ bracket"),
        ("[[repeat 3 ab]][[say !]]", "ababab!"),
        ("[[repeat 3 a{n}]]", "a0a1a2"),
        ("[[say never closed", "Noted."),
        ("[[saying is not a marker]]", "Noted."),
    ],
)
def test_a_script_ends_in_its_answer(script, answer):
    assert [step.text for step in parse(script)] == [answer]


def test_each_call_ends_a_step_unless_it_is_joined_to_the_next():
    steps = parse("[[say First.]] [[run [ -f a ]]] [[and]] [[tool t]] [[think Hm.]] [[run b]]")
    assert [(step.text, step.thinking, step.calls) for step in steps] == [
        ("First.", "", [Call("terminal", {"command": "[ -f a ]"}), Call("t", {})]),
        (None, "Hm.", [Call("terminal", {"command": "b"})]),
        ("Noted.", "", []),
    ]


@pytest.mark.parametrize("script", ["[[tool t {oops}]]", "[[tool t [1]]]", "[[fail badly]]"])
def test_a_faulty_script_answers_with_its_fault(script):
    [step] = parse("[[run true]]" + script)
    assert step.text.startswith("I cannot follow the marker")


@settings(derandomize=True, max_examples=200)
@given(st.text(st.sampled_from('[]"\\\nxn0a é')))
def test_any_text_can_be_said_or_passed_to_a_tool(text):
    first, last = parse(tool("t", value=[[text]]) + say(text))
    assert (first.calls[0].arguments, last.text) == ({"value": [[text]]}, text)


def test_markers_quoted_before_the_speaker_are_not_obeyed():
    message = "Earlier: [[run old]]\nOwner (owner) says:\n[[say a]]\nGuest (guest) says:\n[[say b]]"
    assert [step.text for step in parse(spoken(message))] == ["ab"]


async def test_a_queued_failure_lasts_through_retries_but_not_into_the_next_turn():
    model = ScriptedModel()
    model.queue("beat", "[[fail 500]]")
    first = asking(("user", "a beat"))
    later = asking(("user", "a beat"), ("assistant", "Failed."), ("user", "a beat"))
    assert [(await model.reply(body)).failure for body in (first, first, later)] == [500, 500, None]


async def test_side_calls_are_answered_and_kept_apart():
    model = ScriptedModel()
    systems = ("Generate a short title", "Respond with APPROVE, DENY, or ESCALATE", "Sum up")
    title, verdict, summary = [
        (await model.reply(asking(("system", system), ("user", "[[fail 401]]"), tools=False))).text
        for system in systems
    ]
    assert (title.startswith(TITLE), verdict, summary) == (True, "ESCALATE", SUMMARY)
    assert (len(model.side_requests), model.requests) == (3, [])


@pytest.mark.parametrize(
    ("note", "commands"),
    [
        ("", ["pay", "date"]),
        ("Your last turn is over.", ["date"]),
        ("Meanwhile, in the room:\n> The party is over.", ["pay", "date"]),
    ],
)
def test_a_request_that_is_joined_to_the_next_is_done_again_unless_a_note_calls_it_off(
    note, commands
):
    first = "[Chips, Mon]\n\nAnn (owner) says:\n[[run pay]]"
    joined = f"{first}\n\n[Chips, Tue]\n\n{note}\n\nAnn (owner) says:\nIt is over. [[run date]]"
    steps = parse(spoken(joined))
    assert [call.arguments["command"] for step in steps for call in step.calls] == commands


@pytest.mark.parametrize(
    ("name", "call"),
    [
        ("old|terminal", Call("terminal", {})),
        ("old|new", Call("tool_call", {"calls": [{"name": "new", "arguments": {}}]})),
        ("unknown", Call("unknown", {})),
    ],
)
async def test_a_tool_is_called_in_the_way_that_hermes_offers_it(name, call):
    body = asking(("user", tool(name)))
    search = {"name": "tool_search", "description": "Catalog:\n- new: Does it.\n- other"}
    body["tools"].append({"function": search})
    assert (await ScriptedModel().reply(body)).calls == [call]
