"""What makes a design valid, and what is said of one that is not."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chips_hermes.features.workflows import fields, validation
from chips_hermes.features.workflows.values import Names
from tests.workflows.designs import EXAMPLE_NAMES, agent, condition, document, example, gate, output


def places(found):
    return [(each.node, each.field) for each in found]


@pytest.mark.parametrize("name", EXAMPLE_NAMES)
def test_a_public_example_is_valid_and_is_warned_only_of_unrouted_options(name):
    verdict = validation.check_text(example(name).read_text(), name)
    assert verdict.design.name == name
    assert {each.field for each in verdict.warnings} <= {"options"}


@pytest.mark.parametrize(
    ("steps", "place"),
    [
        ([], ("", "nodes")),
        ([agent("a"), 7], ("", "nodes")),
        ([agent("a"), {"type": "agent"}], ("", "id")),
        ([agent("a"), agent("a")], ("a", "id")),
        ([{"id": "a", "type": "robot"}], ("a", "type")),
        ([agent("a"), {"id": "t", "type": "trigger", "trigger_mode": "manual"}], ("t", "type")),
        ([agent("a", prompt=" ")], ("a", "prompt")),
        ([agent("a", prompt="{{ out.b }}")], ("a", "prompt")),
        ([agent("a", prompt="\ud83d")], ("a", "prompt")),
        ([agent("a", prompt="{{ out.a }}")], ("a", "after")),
        ([agent("a", "b"), agent("b", "a")], ("a", "after")),
        ([agent("a", "strat")], ("a", "after")),
        ([agent("a", "n"), {"id": "n", "type": "note"}], ("a", "after")),
        ([agent("a", retries=4)], ("a", "retries")),
        ([agent("a", retries=True)], ("a", "retries")),
        ([agent("a", retries="1.5")], ("a", "retries")),
        ([agent("a", timeout=0)], ("a", "timeout")),
        ([agent("a", x=float("nan"))], ("a", "x")),
        ([agent("a", inputs=["b.c"])], ("a", "inputs")),
        ([agent("a", schema={"type": "thing"})], ("a", "schema")),
        ([agent("a", schema={"$ref": "other.json"})], ("a", "schema")),
        ([agent("a", schema={"anyOf": [{}] * 201})], ("a", "schema")),
        ([agent("a", join="some")], ("a", "join")),
        ([agent("a", when={"start": True})], ("a", "when")),
        ([gate("g"), agent("a", when={"g": "yes"})], ("a", "when")),
        ([gate("g"), agent("a", "g", when={"g": "maybe"})], ("a", "when")),
        ([condition("c", "start", "1 > 0")], ("c", "expression")),
        ([gate("g", timeout_minutes=4321)], ("g", "timeout_minutes")),
        ([gate("g", options=["Ship", "ship"])], ("g", "options")),
        ([gate("g", approvers=["guest"])], ("g", "approvers")),
        ([agent("a"), gate("g", "a", redo={"again": "a"})], ("g", "redo")),
        ([agent("a"), gate("g", redo={"no": "a"})], ("g", "redo")),
        ([output("o", "start", deliver="channel", target="slack")], ("o", "target")),
        ([output("o", "start", deliver="notification")], ("o", "target")),
        ([output("o", "start", send_to="--list")], ("o", "send_to")),
        ([agent(f"a{n}") for n in range(500)], ("", "nodes")),
    ],
)
def test_a_defect_is_told_by_its_node_and_field(steps, place):
    verdict = validation.check(document(*steps))
    assert (verdict.design, places(verdict.defects)) == (None, [place])


def test_all_defects_are_reported_at_once():
    trigger = {"schedule": "0 9 31 2 *", "timezone": "Mars/Base"}
    steps = agent("a", "b", retries=9), gate("b", "a", question="")
    verdict = validation.check(document(*steps, name="My Flow", trigger=trigger, budget_usd=-1))
    assert places(verdict.defects) == [
        *[("", "name"), ("", "budget_usd"), ("start", "schedule"), ("start", "timezone")],
        *[("a", "retries"), ("b", "question"), ("a", "after")],
    ]


def test_an_unknown_key_is_kept_and_the_nearest_is_named():
    verdict = validation.check(document(agent("a", retrys=2)))
    assert verdict.design.document["nodes"][1]["retrys"] == 2
    assert 'The nearest is "retries"' in str(verdict.warnings[0])


def test_an_empty_string_is_unset_and_a_count_may_be_a_string():
    steps = (
        agent("a", "", retries="2", model="", schema="", timeout=""),
        output("o", "a", deliver=""),
    )
    nodes = validation.check(document(*steps)).design.nodes
    assert (nodes["a"].retries, nodes["a"].schema, nodes["o"].send_to) == (2, None, "")


def test_a_design_with_comments_a_fence_and_last_commas_reads_like_a_clean_one():
    clean = document(agent("a", prompt="See http://example.com, # and ]"))
    saved = "```json\n// Mine\n" + json.dumps(clean, indent=1)[:-1] + ",}\n```\n"
    assert validation.check_text(saved, "it").design.document == clean


@pytest.mark.parametrize(
    ("depth", "place"), [(40, ("a", "extra")), (400, ("a", "extra")), (200_000, ("", ""))]
)
def test_what_is_nested_too_deep_is_refused(depth, place):
    text = json.dumps(document(agent("a", extra="X"))).replace('"X"', "[" * depth + "]" * depth)
    (defect,) = validation.check_text(text, "it").defects
    assert (defect.node, defect.field) == place and "nested deeper" in defect.msg


def test_a_file_over_the_limit_is_refused():
    text = json.dumps(document(agent("a", prompt="é" * 600_000)), ensure_ascii=False)
    assert "limit of 1 MiB" in validation.check_text(text, "it").defects[0].msg


KEYS = sorted({key for readers in fields.of_nodes(Names([])).values() for key in readers})
WORDS = [*KEYS, "start", "a", "g", "c", "yes", "no", "agent", "note", "$ref", "$schema", "#", "\0"]
WORDS += ["out.a > 1", "{{ out.g }}", "* * * * *", "*/0 1-0 L 13 5#9", "UTC", "../x", "\ud800"]
JSON = st.recursive(
    st.sampled_from(WORDS) | st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.sampled_from(WORDS), inner, max_size=3)
    ),
    max_leaves=5,
)
CHANGES = st.lists(st.tuples(st.integers(0, 4), st.sampled_from(KEYS), JSON), max_size=4)


@settings(max_examples=400, derandomize=True, deadline=None, database=None)
@given(CHANGES, st.none() | st.tuples(st.integers(0, 400), st.text('{}[]",:\\/*', max_size=3)))
def test_any_damage_gives_a_design_or_defects_that_can_be_printed(changes, cut):
    steps = agent("a"), condition("c", "a", "out.a is empty"), gate("g", "c"), output("o", "g")
    damaged = document(*steps)
    for number, key, value in changes:
        damaged["nodes"][number][key] = value
    text = json.dumps(damaged)
    if cut:
        text = text[: cut[0]] + cut[1] + text[cut[0] + 1 :]
    verdict = validation.check_text(text, "it")
    assert (verdict.design is None) == bool(verdict.defects)
    json.dumps(verdict.as_json(), ensure_ascii=False).encode()
    if verdict.design:
        json.dumps(verdict.design.document, ensure_ascii=False, allow_nan=False).encode()
