"""JSON as the two wires carry it."""

import json

import pytest

from chips_hermes.base import wire


@pytest.mark.parametrize(
    ("sent", "text"),
    [
        (r'{"text": "\ud83d\udc4b"}', "👋"),
        (r'{"text": "Half \ud83d"}', "Half ?"),
        (r'{"text": "\\ud83d"}', r"\ud83d"),
        (b'{"text": "caf\xe9"}', "caf\ufffd"),
    ],
)
def test_what_is_read_can_always_be_stored(sent, text):
    assert wire.read_object(sent) == {"text": text}


def test_half_an_emoji_is_written_as_a_question_mark():
    assert wire.encode({"input": ("é", "\ud83d")}) == '{"input":["é","?"]}'.encode()


def test_pruning_cuts_only_what_is_too_deep_and_counts_no_bracket_in_a_string():
    value = {"a": ['"[[[\\', [1, "]]}"], {"b": [2]}, 3], "c": {"d": "{"}}
    expected = {"a": ['"[[[\\', None, None, 3], "c": {"d": "{"}}
    assert json.loads(wire.pruned(json.dumps(value), 2)) == expected
