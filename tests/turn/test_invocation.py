"""What a message invokes."""

import pytest
from hypothesis import given, seed
from hypothesis import strategies as st

from chips_hermes.chips.events import Message
from chips_hermes.turn import invocation


def read(text):
    room = {"members": [{"name": "Ada"}, {"name": "Ada Two"}, {"name": "C++ (dev)"}]}
    return invocation.read(
        Message.model_validate({"type": "message.new", "id": "evt_1", "text": text, "room": room})
    )


@pytest.mark.parametrize(
    ("text", "invoked"),
    [
        (" /new\n", ("new", "")),
        ("@Ada Two /new", ("new", "")),
        ("@C++ (dev) @someone: !NEW", ("new", "")),
        ("@Ada/new", ("new", "")),
        ("/new @Ada Two @all", ("new", "")),
        ("!model big @Ada", ("model", "big")),
        ("!fern_care ask @Ada\nabout it", ("fern-care", "ask @Ada\nabout it")),
        ("/usr/bin/env is missing", None),
        ("![plot](a.png)", None),
        ("! help", None),
        ("!help!", None),
        ("Thanks @Ada !new", None),
        ("`!new`", None),
        ("@Ada " * 10_000, None),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_it_is_the_first_word_after_any_mentions(text, invoked):
    assert read(text) == invoked


@seed(12)
@given(st.lists(st.sampled_from(["@", "@Ada", "!", "/", "new", " ", "\n", ",", "é", "_"])))
def test_whatever_is_invoked_stands_in_the_text(pieces):
    text = "".join(pieces)
    if invoked := read(text):
        assert invoked.words in text
        assert any(mark + invoked.name in text.lower().replace("_", "-") for mark in "!/")
