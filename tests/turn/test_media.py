import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chips_hermes.chips.text import units
from chips_hermes.turn import fences, media


@pytest.mark.parametrize(
    ("line", "path"),
    [
        ("MEDIA:/a/b.txt", "/a/b.txt"),
        ("  MEDIA: /a/mon résumé.pdf \r", "/a/mon résumé.pdf"),
        ('MEDIA:"/a/b c.txt"', "/a/b c.txt"),
        ("MEDIA: '/a/b.txt'.", "/a/b.txt"),
        ("MEDIA:“/a/b.txt”", "/a/b.txt"),
        ("MEDIA:`/a/b.txt`", "/a/b.txt"),
        ("`MEDIA:/a/b.txt`", "/a/b.txt"),
        ('"MEDIA:/a/b.txt"', "/a/b.txt"),
        ("**MEDIA:/a/b.txt**", "/a/b.txt"),
        ("**MEDIA:** /a/b.txt", "/a/b.txt"),
        ("**MEDIA**: /a/b.txt", "/a/b.txt"),
        ("**`MEDIA:/a/b.txt`**", "/a/b.txt"),
        ("MEDIA: **/a/b.txt**", "/a/b.txt"),
        ("- MEDIA:~/b", "~/b"),
        ("* **MEDIA:./b**", "./b"),
        ("12. MEDIA:out/b", "out/b"),
        ("> MEDIA:b.txt", "b.txt"),
        ("MEDIA:__init__.py", "__init__.py"),
        ("MEDIA:/a/b.png[[as_document]]", "/a/b.png"),
        ("[[audio_as_voice]] MEDIA:/a/b.ogg", "/a/b.ogg"),
        ("MEDIA:file:///a/b%20c.txt", "/a/b c.txt"),
        (r"MEDIA:/a/b\ c\_d.txt", "/a/b c_d.txt"),
    ],
)
def test_a_line_is_read_however_it_is_dressed(line, path):
    reply = f"Before.\n\n{line}\n\nAfter."
    (mention,) = media.find(reply)
    assert (path in mention.paths, mention.sure) == (True, True)
    assert media.without(reply, [mention]) == "Before.\n\nAfter."


@pytest.mark.parametrize(
    "line", ["MEDIA: none today", "MEDIA: n/a", "MEDIA: Makefile", "Write MEDIA:/path to send one."]
)
def test_what_may_be_prose_is_a_file_only_if_there_is_one(line):
    assert [mention.sure for mention in media.find(line)] == [False]


@pytest.mark.parametrize(
    "reply",
    [
        "```\nMEDIA:/a.txt\n```",
        "~~~text\nMEDIA:/a.txt\n~~~",
        "````\n```\nMEDIA:/a.txt\n```\n````",
        "- item\n  ```\n  MEDIA:/a.txt\n  ```",
        "MEDIA: https://example.org/a.png",
        "MEDIA:",
        "SOCIALMEDIA:/a.txt",
    ],
)
def test_code_and_addresses_stay_as_written(reply):
    assert media.find(reply) == ()


def test_files_within_a_line_leave_its_words():
    reply = "MEDIA:/a.png - the chart\nSee MEDIA:/b.png, and MEDIA:`/c d.png`."
    found = media.find(reply)
    assert [each.paths[0] for each in found] == ["/a.png", "/b.png", "/c d.png"]
    assert media.without(reply, found) == "- the chart\nSee , and ."


def test_a_fence_that_is_split_is_closed_and_opened_again():
    parts = fences.split("```python\n" + "print(1)\n" * 60 + "```\nDone.", 300)
    assert len(parts) > 1
    assert all(part.startswith("```python\n") and part.count("```") == 2 for part in parts)
    assert "".join(parts).count("print(1)\n") == 60


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.sampled_from(["word ", "🐦", "。", "\n", "\n\n", "x" * 150, ". "]), max_size=200)
)
def test_the_parts_of_a_reply_fit_and_hold_all_of_it(pieces):
    reply = "".join(pieces)
    parts = fences.split(reply, 300)
    assert all(units(part) <= 300 for part in parts)
    assert "".join("".join(parts).split()) == "".join(reply.split())


@settings(derandomize=True, database=None, deadline=None)
@given(
    st.lists(st.sampled_from(["MEDIA", ":", *"*`_\"'“‘/.~a\n ", "[[as_document]]"]), max_size=30)
)
def test_any_reply_can_be_read(pieces):
    reply = "".join(pieces)
    found = media.find(reply)
    assert all("MEDIA" in reply[each.start : each.end] and each.paths for each in found)
    assert len(media.without(reply, found)) <= len(reply)
