import unicodedata

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chips_hermes.base import names


@pytest.mark.parametrize(
    ("typed", "safe"),
    [
        ("研究 員", "研究 員"),
        ("../../.ssh/id", "_.._.ssh_id"),
        ("-rf $(x)`y`", "rf _(x)_y_"),
        ("two\nlines\u202e.txt", "two lines .txt"),
        ("...", "file"),
        ("界" * 100 + ".tar.gz", "界" * 64 + ".tar.gz"),
    ],
)
def test_a_name_keeps_its_script_and_its_ending(typed, safe):
    assert names.safe(typed) == safe


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text(st.characters(), max_size=300))
def test_any_name_is_one_visible_part_of_a_path(typed):
    safe = names.safe(typed)
    assert 0 < len(safe.encode()) <= 200 and safe[0] not in ".-~" and not {"/", "\0"} & set(safe)


@pytest.mark.parametrize(
    ("name", "words", "named"),
    [
        ("plan.md", "Read PLAN.md.", True),
        ("plan.md", "`plan.md`, please", True),
        ("予算.csv", "この予算.csvを見て", True),
        (unicodedata.normalize("NFD", "Résumé.pdf"), "my résumé.pdf", True),
        ("a+b (1).txt", "open a+b (1).txt", True),
        ("plan.md", "old-plan.md, myplan.md, plan.mdx or plan.md.bak", False),
    ],
)
def test_words_name_a_file_only_by_its_whole_name(name, words, named):
    assert names.is_among(name, words) is named
