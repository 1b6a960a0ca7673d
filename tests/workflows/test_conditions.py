"""Names, templates and conditions."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chips_hermes.features.workflows.conditions import Condition
from chips_hermes.features.workflows.values import Names, Template, Unusable

OUTPUTS = {
    "a": {"b": "of a", "n": 3, "yes": True, "none": None, "tags": ["x", 2], "rows": [{"k": 1.5}]},
    "a.b": "one two  three",
    "my step": " 42\n",
    "said": "True",
    "blank": "",
    "tricky": "{{ out.said }}",
}
NAMES = Names(OUTPUTS)


def lookup(reference):
    return reference.within(OUTPUTS[reference.node])


@pytest.mark.parametrize(
    ("expression", "holds"),
    [
        ("out.a.b.word_count == 3", True),
        ("out.a.b == 'of a'", False),
        ("out.a.b == one two  three", True),
        ("out.a.n>=3", True),
        ("out.a.n < 3", False),
        ('out.a.n == "3"', False),
        ("out.a.n != 3.0", False),
        ("out.my step > 5", True),
        ("out.my step == 42", True),
        ("out.my step > out.a.n", True),
        ("out.a.b == 42", False),
        ("out.a.yes == true", True),
        ("out.a.yes == 1", False),
        ("out.said == true", True),
        ("out.a.rows.0.k <= 1.5", True),
        ("out.a.rows[0].k > -1e1", True),
        ("out.a.tags contains x", True),
        ("out.a.tags contains 2", True),
        ("out.a.tags contains xy", False),
        ("out.my step contains 4", True),
        ("out.a.b contains “two”", True),
        ("out.a.b startswith two", False),
        ("out.a.b > 'a == b'", True),
        ("out.blank is empty", True),
        ("out.a.none is  empty", True),
        ("out.a.n is not empty", True),
        ("out.a.b == __import__('os').getcwd()", False),
    ],
)
def test_a_condition_gives_its_value(expression, holds):
    assert Condition.read(expression, NAMES).holds(lookup) is holds


@pytest.mark.parametrize("value", [0, False, " ", [None]])
def test_only_null_and_what_holds_nothing_is_empty(value):
    assert not Condition.read("out.a is empty", NAMES).holds(lambda _: value)


@pytest.mark.parametrize(
    "expression",
    [
        "out.a.gone == 1",
        "out.a.tags.2 is empty",
        "out.a.b > 1",
        "out.a.yes > 0",
        "out.a contains b",
    ],
)
def test_a_missing_path_or_an_impossible_comparison_is_named(expression):
    with pytest.raises(Unusable, match=expression.split()[0]):
        Condition.read(expression, NAMES).holds(lookup)


@pytest.mark.parametrize(
    ("expression", "says"),
    [
        ("a > 1", "must start with a name"),
        ("out.ab > 1", "names no step"),
        ("out.a.n = 1", "must come =="),
        ("out.a.n === 1", "must come a value"),
        ("out.a.n >", "must come a value"),
        ("out.a.n == 'x", "do not close"),
        ("out.a is empty now", "Nothing may follow"),
        ("out.a.n > out.nobody", "names no step"),
    ],
)
def test_a_wrong_expression_says_what_is_wrong(expression, says):
    with pytest.raises(ValueError, match=says):
        Condition.read(expression, NAMES)


def test_a_template_is_filled_once_and_other_braces_stay():
    text = "{{out.a.n}} {{ out.tricky }} {{ name }} {out.said} {{ out.a.none }}|{{ out.a.yes }}"
    filled = Template.read(text, NAMES).fill(lookup, 1000)
    assert filled == "3 {{ out.said }} {{ name }} {out.said} |true"


def test_a_template_cannot_multiply_a_value_past_the_limit():
    with pytest.raises(Unusable, match="over 100 characters"):
        Template.read("{{ out.a.b }}" * 10, NAMES).fill(lookup, 100)


PIECES = [*OUTPUTS, "out.", ".", " ", "[0]", "0", "9" * 5000, "1e99", "n", "tags", "word_count"]
PIECES += ["==", "!=", ">", "<=", " contains ", " startswith ", " is empty", "'", '"', "{{", "}}"]
SOUP = st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=8).map("".join)


@settings(max_examples=600, derandomize=True, deadline=None, database=None)
@given(st.sampled_from(list(OUTPUTS)), SOUP)
def test_any_expression_or_template_is_read_or_refused_in_words(name, rest):
    try:
        assert type(Condition.read(f"out.{name}{rest}", NAMES).holds(lookup)) is bool
    except ValueError as error:
        assert str(error).endswith(".") and "digits" not in str(error)
    try:
        template = Template.read("{{ out." + name + rest, NAMES)
        assert template.references or template.fill(lookup, 10**6) == "{{ out." + name + rest
    except ValueError as error:
        assert str(error).endswith(".")
