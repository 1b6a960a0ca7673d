import os

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chips_hermes.bridge.outbox.collect_files import Bounds, collect
from chips_hermes.bridge.outbox.made_files import MadeFiles
from chips_hermes.turn import media, replies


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
        "MEDIA:",
        "> ```\n> ![plot](/a.png)\n> ```",
        "Write `![plot](/a.png)` or `cat /a/b.txt`.",
        r"\![plot]\(a.png)",
        "![cat](https://example.org/a/cat.png) [room](/spaces/spc_1) [top](#top)",
        "Write `MEDIA:https://example.org/a.png` for that.",
        '{"result": "MEDIA:/a/stale.png"}',
        "```\n" + "code\n" * 30_000 + "MEDIA:/a.txt\n```",
        "SOCIALMEDIA:/a.txt",
    ],
    ids=lambda reply: reply[:40],
)
def test_code_and_data_stay_as_written(reply):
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


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "D").mkdir()
    for name in ("a.md", "b.md", "B.PNG", "plot.png", "my plot.png", "main.py", "../out.txt"):
        (tmp_path / "D" / name).write_text(name)
    return tmp_path / "D"


def prepared(said, folder, **bounds):
    """Give the words and the files' names that the room gets. D stands for the folder."""
    said = said.replace("D/", f"{folder}/")
    mentions = media.find(said)
    found = collect(mentions, Bounds(folder, (), 100, **bounds), folder.parent / "spool" / "copy")
    reply = replies.compose(said, mentions, found)
    assert all(parcel.model_dump_json() for parcel in reply.parcels)
    return "".join(reply.parts).replace(f"{folder}/", "D/"), [each.name for each in reply.parcels]


@pytest.mark.parametrize(
    ("said", "words", "files"),
    [
        ("Here.\n\n![plot](D/plot.png)\n\nNice?", "Here.\n\nNice?", ["plot.png"]),
        ('![Sales by month](plot.png "title")', "Sales by month", ["plot.png"]),
        ("![x](<D/my plot.png>) ![y](file://D/my%20plot.png)", "", ["my plot.png"]),
        ("| ![x](sandbox:D/plot.png) | b |", "|  | b |", ["plot.png"]),
        ('<img width="9" src="D/plot.png"/>', "", ["plot.png"]),
        ("Read [the notes](D/a.md).", "Read the notes.", ["a.md"]),
        ("See [main.py](D/main.py).", "See [main.py](D/main.py).", []),
        ("MEDIA:D/a.mdMEDIA:D/b.md", "", ["a.md", "b.md"]),
        ("MEDIA:D/B.PNGMEDIA:D/main.pyMEDIA:D/a.md", "", ["B.PNG", "main.py", "a.md"]),
        ("Here it isMEDIA:D/a.md", "Here it is", ["a.md"]),
        ("MEDIA:\nD/main.py", "", ["main.py"]),
        ("MEDIA:D/a.md（7 KB）", "（7 KB）", ["a.md"]),
        ("[[audio_as_voice]]\nHear. [[as_document]]\nMEDIA:D/a.md", "Hear.", ["a.md"]),
        ("Saved as D/a.md.", "Saved as D/a.md.", ["a.md"]),
        ("I ran D/main.py on `D/a.md`.", "I ran D/main.py on `D/a.md`.", []),
        ("See D/../out.txt and D/gone.txt", "See D/../out.txt and D/gone.txt", []),
        ("NO_REPLY\nMEDIA:D/a.md", "", ["a.md"]),
        ("![x](D/gone.png)", "`D/gone.png` was not sent: there is no such file.", []),
        ("Get MEDIA:D/gone.pdf", "Get\n\n`D/gone.pdf` was not sent: there is no such file.", []),
    ],
)
def test_each_way_of_naming_a_file_is_understood(folder, said, words, files):
    assert prepared(said, folder) == (words, files)
    assert not replies.is_plain(said.replace("D/", f"{folder}/"))


@pytest.mark.parametrize(
    ("said", "words"),
    [
        ("MEDIA:https://e.org/cat.png", "![cat.png](https://e.org/cat.png)"),
        ("**MEDIA:** https://e.org/cat.JPG?s=1", "![cat.JPG](https://e.org/cat.JPG?s=1)"),
        ("`MEDIA:https://e.org/cat.png`", "![cat.png](https://e.org/cat.png)"),
        ('Get MEDIA:"https://e.org/a(1).pdf".', "Get [a 1 .pdf](https://e.org/a%281%29.pdf)."),
        ("See MEDIA: https://e.org/@all.", "See [all](https://e.org/%40all)."),
        ("![cat](MEDIA:https://e.org/c.png)", "![cat](https://e.org/c.png)"),
        ("<img src='https://e.org/c'></img>", "![c](https://e.org/c)"),
        ("MEDIA:http://e.org/aMEDIA:http://e.org/b", "[a](http://e.org/a)[b](http://e.org/b)"),
    ],
)
def test_an_address_on_the_web_becomes_a_picture_or_a_link(folder, said, words):
    assert prepared(said, folder) == (words, [])


def test_a_bare_path_does_not_send_what_the_room_has(folder):
    mentions = media.find(f"{folder}/a.md")
    (parcel,) = collect(mentions, Bounds(folder, (), 100), folder.parent / "copy")
    assert prepared("D/a.md D/b.md", folder, in_the_room={parcel.sha256})[1] == ["b.md"]
    assert prepared("MEDIA:D/a.md", folder, in_the_room={parcel.sha256})[1] == ["a.md"]


def test_a_name_that_is_not_utf_8_costs_neither_the_words_nor_the_file(folder):
    odd = folder / os.fsdecode(b"caf\xe9.txt")
    try:
        odd.write_text("x")
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    (folder / "link.txt").symlink_to(odd)
    assert prepared("Words.\nMEDIA:D/link.txt", folder) == ("Words.", ["link.txt"])
    assert prepared("[Words.](D/caf%E9.txt)", folder) == ("Words.", ["caf\ufffd.txt"])


def test_the_room_is_told_where_a_reply_names_too_many_files(folder):
    words, files = prepared("D/b.md\n" * 300 + "MEDIA:D/a.md\n" * 201, folder)
    assert files == ["b.md", "a.md"]
    assert "`D/a.md` was not sent: a reply takes 200 files" in words


@pytest.mark.parametrize(
    ("name", "age", "result", "is_sent"),
    [
        ("cache/screenshots/plot.png", 0, '{"screenshot_path": "%s"}', True),
        ("image_cache/plot.png", 0, "Saved to %s.", True),
        ("cache/screenshots/plot.png", 100, "%s", False),
        ("cache/screenshots/plot.png", 0, "%s.bak", False),
        ("cache/web/plot.png", 0, "%s", False),
        ("cache/images/../../plot.png", 0, "%s", False),
        ("cache/images/link.png", 0, "%s", False),
    ],
)
def test_only_what_the_run_made_in_a_cache_leaves_hermess_home(folder, name, age, result, is_sent):
    home = folder.parent.resolve() / "hermes"
    for cache in ("cache/screenshots", "cache/images", "cache/web", "image_cache"):
        (home / cache).mkdir(parents=True)
    (home / "cache/images/link.png").symlink_to(home / "auth.json")
    (home / name).write_text("new")
    made = MadeFiles(home, (home / name).stat().st_mtime + age, [result % (home / name)])
    for _ in range(2):  # As after a restart.
        words, files = prepared(f"MEDIA:{home / name}", folder, made=made)
        assert (files, "was not sent" in words) == (["plot.png"] * is_sent, not is_sent)
    copies = {path.name: path.read_text() for path in folder.glob("plot*")}
    assert copies == {"plot.png": "plot.png"} | ({"plot-2.png": "new"} if is_sent else {})


PIECES = [
    *("MEDIA", "MEDIA:", "[[as_document]]", "https://e.org/", "file://", "```", "<img src=", "%E9"),
    *("![", "](", "a.md", "/a.png", "\r\n", *":*`_\"'“‘/.~a\n\r []()<>|\\\0"),
]


@settings(derandomize=True, database=None, max_examples=500)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_reply_can_be_read_and_keeps_the_words_around_it(middle):
    said = f"Before\n\n{middle}\n\nAfter"
    mentions = media.find(said)
    assert all(8 <= each.start < each.end <= len(said) - 6 for each in mentions)
    left = media.without(said, mentions)
    assert left.startswith("Before") and left.endswith("After")
