import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chips_hermes.bridge.outbox.collect_files import Bounds, collect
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
    mention = media.find(reply)[-1]
    assert (path in mention.paths, mention.sure) == (True, True)
    assert media.without(reply, [mention]) == "Before.\n\nAfter."


@pytest.mark.parametrize(
    "line",
    [
        "MEDIA: none today",
        "MEDIA: n/a",
        "**MEDIA:** press@example.com",
        "MEDIA: see example.com",
        "MEDIA: ~40 outlets",
        "MEDIA: Makefile",
        "Write MEDIA:/path to send one.",
    ],
)
def test_what_may_be_prose_is_a_file_only_if_there_is_one(line):
    assert {mention.sure for mention in media.find(line)} == {False}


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


@pytest.mark.parametrize(
    ("reply", "left"),
    [
        ("Here it is: MEDIA:My Report.pdf", "Here it is:"),
        ("- **Report:** `MEDIA:My Report.pdf`", "- **Report:**"),
        ("See MEDIA:`My Report.pdf`, then.", "See , then."),
        ("文件：MEDIA:My Report.pdf。", "文件：。"),
        ("[MEDIA:My Report.pdf]", ""),
        ("Look: ![chart](MEDIA:My Report.pdf)", "Look:"),
        ("MEDIA: [the report](My%20Report.pdf)", ""),
        ("MEDIA:./My Report.pdf (see p. 2 of a.txt)", "(see p. 2 of a.txt)"),
        ("MEDIA:./My Report.pdf MEDIA:gone.txt", "MEDIA:gone.txt"),
    ],
)
def test_where_a_name_ends_is_told_by_the_file_that_exists(tmp_path, reply, left):
    (tmp_path / "My Report.pdf").write_text("x")
    mentions = media.find(reply)
    found = collect(mentions, Bounds(tmp_path, (), 100), tmp_path / "spool" / "copy")
    assert [each.name for each in found if each] == ["My Report.pdf"]
    taken = [mention for mention, each in zip(mentions, found, strict=True) if each]
    assert media.without(reply, taken) == left


def test_no_more_files_than_the_limit_are_looked_for():
    assert len(media.find("MEDIA:/a.txt\n" * 1000)) == media.MOST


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
