"""How a model's words are split, and which of them are no answer."""

import subprocess
import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from chips_hermes.chips.outgoing import Parcel
from chips_hermes.chips.text import MESSAGE_LIMIT, units
from chips_hermes.hermes import events, markers
from chips_hermes.turn import markdown, replies, splitting, unrun
from tests.turn.play import Play

FOOTER = "⚠️ File-mutation verifier: 1 file(s) were NOT modified.\n  • `b.md` — [patch] failed"
seeded = settings(derandomize=True, database=None, max_examples=200)


def texts(*pieces, most=200):
    return st.lists(st.sampled_from(pieces), max_size=most).map("".join)


@pytest.mark.parametrize("indent", ["", "> ", "  "])
def test_a_fence_that_is_split_is_closed_and_opened_again(indent):
    lines = ["````python", *["print(1)", "```"] * 60, "````"]
    parts = splitting.split("".join(f"{indent}{line}\n" for line in lines) + "Done.", 300)
    assert len(parts) > 1
    assert all(part.startswith(f"{indent}````python\n") for part in parts[:-1])
    assert all(part.count(f"{indent}````") in (0, 2) for part in parts)
    assert "".join(parts).count("print(1)\n") == 60


@pytest.mark.parametrize("header", ["| n | name |\n| --: | --- |\n", "| n | name |\n"])
def test_each_part_of_a_long_table_has_its_header(header):
    rows = [f"| {number} | {'x' * 70} |\n" for number in range(2000)]
    first, *later = replies.compose(f"Rows:\n\n{header}{''.join(rows)}\nDone.").parts
    assert len(later) == 2 and all(part.startswith(header) for part in later)
    assert "".join([first, *later]).replace(header, "") == f"Rows:\n\n{''.join(rows)}\nDone."


@pytest.mark.parametrize("lead", range(150, 200, 3))
def test_a_table_has_one_header_in_each_part_wherever_the_cut_falls(lead):
    header = "a | b\n--|--\n"
    for part in splitting.split("#" + " x" * (lead // 2) + "\n" + header + "1 | 2\n" * 40, 300):
        assert part.count(header) == part.count("a | b") == ("|" in part)


def test_rows_inside_code_get_no_header():
    parts = splitting.split("```\n| a |\n| - |\n" + "| 1 |\n" * 100 + "```", 300)
    assert "".join(parts).count("| a |") == 1


@seeded
@given(texts("word ", "🐦", "。", "\n", "\n\n", "x" * 150, ". "))
def test_the_parts_of_a_reply_fit_and_hold_all_of_it(reply):
    parts = splitting.split(reply, 300)
    assert all(units(part) <= 300 for part in parts)
    assert "".join("".join(parts).split()) == "".join(reply.split())


@seeded
@given(texts("```", "~~~", "`" * 90, "\n", "\r", "> ", "- ", "| a |\n", "|-|\n", "\t", "y" * 60))
def test_no_markup_makes_a_part_too_long_or_loses_a_character(reply):
    parts = splitting.split(reply, 300)
    assert all(units(part) <= 300 for part in parts)
    posted = iter("".join(parts))
    assert all(character in posted for character in "".join(reply.split()))
    assert all(reply.startswith(line, start) for start, line in markdown.prose(reply))


def test_files_get_a_message_of_their_own_where_a_notice_would_not_fit():
    parcels = (Parcel(name="a", copy_at="a", source="a", sha256="a"),)
    full = "x" * MESSAGE_LIMIT
    assert replies.Reply((full,), parcels).messages() == [(full, None), ("", parcels)]
    assert replies.Reply((full, "b"), parcels).messages() == [(full, None), ("b", parcels)]


def test_a_plain_reply_needs_no_parser():
    said = "**Yes**, and/or [no](https://e.org/a/b.png).\n```\nx = 1 / 2\n```\n| a |\n| - |"
    code = (
        "import sys, chips_hermes.app; from chips_hermes.turn import replies;"
        f"print(replies.is_plain({said!r}), len(replies.compose({said!r}).parts),"
        "'markdown_it' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", code]).split() == [
        b"True",
        b"1",
        b"False",
    ]


@pytest.mark.parametrize(
    ("answer", "posted"),
    [
        *[(marker, "NO_REPLY") for marker in ("[SILENT]", "no  reply.", "*Silent*", "【静默】")],
        ("`NO_REPLY`<|eos|>", "NO_REPLY"),
        ("[SILENT]\n\nNO_REPLY", "NO_REPLY"),
        ("All done.\n\nNO_REPLY", "All done."),
        ("All done. NO_REPLY", "All done."),
        ("**[SILENT]**\nAll done.", "All done."),
        ("[SILENT] All done.", "All done."),
        ("All done.<|eos|>", "All done."),
        (f"All done.\nNO_REPLY\n\n{FOOTER}", f"All done.\n\n{FOOTER}"),
        (f"[SILENT]\n\n{FOOTER}", FOOTER),
        *[
            (words, words)
            for words in (
                "Answer with NO_REPLY",
                "The opposite of loud:\nSilent",
                "Modes:\n- LOUD\n- SILENT",
                "[Silent](https://e.org) is a film.",
                "```\nNO_REPLY\n```\nis the word.",
            )
        ],
    ],
)
def test_silence_is_a_pass_and_no_marker_shows(answer, posted):
    play = Play()
    play.end(answer)
    assert [event.text for event in play.sent("message.post")] == [posted]


@pytest.mark.parametrize("answer", ["Nothing new.\n[SILENT]", f"Fine.\nNO_REPLY\n\n{FOOTER}"])
def test_a_heartbeat_may_add_a_remark_to_its_silence(answer):
    play = Play("heartbeat")
    play.end(answer, earlier=("I looked at everything.",))
    assert play.events == []


@seeded
@given(texts("NO_REPLY", "[SILENT]", "静默", "<|eos|>", FOOTER, "\n\n", *"\n .*`[", most=12))
def test_taking_markers_off_takes_no_words(around):
    assert markers.without_markers(f"{around} The words {around}").count("The words") == 1


def test_a_footer_that_hermes_could_not_word_is_put_in_words():
    answer = "Done.\n\nexplainer.file_mutation.header\nexplainer.file_mutation.entry"
    posted = markers.without_markers(answer)
    assert posted.startswith("Done.\n\n⚠️") and "explainer" not in posted


def test_an_empty_answer_is_empty_with_hermess_footer_too():
    assert events.ending({"status": "completed", "output": f"(empty)\n\n{FOOTER}"}).output == ""


@pytest.mark.parametrize("status", ["failed", "cancelled", "lost"])
def test_an_answer_is_posted_though_its_run_then_fails(status):
    play = Play()
    play.end("HTTP 500", status=status, error="Broken", earlier=("The answer.",))
    assert [event.text for event in play.sent("message.post")] == ["The answer."]
    assert len(play.sent("run.failed")) == 1


@pytest.mark.parametrize(
    ("answer", "is_a_call"),
    [
        ('<minimax:tool_call>\n<invoke name="terminal">', True),
        ('Let me look.<tool_call>{"name": "terminal"}', True),
        ('<tool_record note="data">\ncalled: terminal {}\n</tool_record>\n\nDeployed.', True),
        ("<tool_record>called: terminal</tool_record> Deployed.", True),
        ("<function=terminal><parameter=command>ls", True),
        ("<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function", True),
        ('[TOOL_CALLS]terminal{"command": "ls"}', True),
        ("<|channel|>commentary to=functions.terminal <|constrain|>json", True),
        ("It writes:\n```xml\n<minimax:tool_call>\n```", False),
        ("It writes `<tool_call>{}`", False),
        ("> <tool_call>", False),
        ("The <tool_call> tag opens a call.", False),
    ],
)
def test_a_call_that_is_written_out_is_told_from_words_about_one(answer, is_a_call):
    assert unrun.holds_a_call(answer) is is_a_call
    assert not replies.is_plain(answer)
