"""Reading what Hermes wrote: a turn's tool results, a sub-agent's report, a job's output."""

import json
import math

import pytest

from chips_hermes.features.reminders import wording
from chips_hermes.hermes import background, cron
from chips_hermes.hermes.background import Finding
from chips_hermes.hermes.cron import output
from chips_hermes.turn import prompt
from chips_hermes.turn.state import Run, Turn

OURS, THEIRS = "run_" + "A" * 26, "run_" + "B" * 26


def mark(turn, run_index=0):
    return Turn(id=turn, entry=0, run=Run(index=run_index)).mark


def asked(turn, run_index=0):
    return {"role": "user", "content": prompt.heading(mark(turn, run_index), 0) + "\n\nGo."}


def called(tool, result, after=""):
    call = {"id": str(result), "function": {"name": tool, "arguments": "{}"}}
    return [
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": str(result), "content": json.dumps(result) + after},
    ]


def made(job):
    return {"success": True, "job_id": job, "next_run_at": None}


def test_a_turn_claims_only_the_jobs_that_it_created_itself_in_any_of_its_runs():
    messages = [
        asked(THEIRS),
        *called("cronjob", made("earlier")),
        asked(OURS),
        *called("cronjob", made("first"), after="\n\n[Words of a steer]"),
        *called("cronjob", {"success": True, "job": made("paused")}),
        *called("cronjob", {"success": True, "jobs": [made("listed")]}),
        *called("read_file", made("quoted")),
        {"role": "user", "content": "A steer."},
        *called("tool_call", made("second")),
        asked(OURS, run_index=1),
        *called("cronjob_manage", made("third")),
        asked(THEIRS),
        *called("cronjob", made("later")),
    ]
    left = background.left_by(messages, mark(OURS, run_index=1))
    assert [job.job_id for job in left.jobs] == ["first", "second", "third"]
    assert background.left_by(messages[:3], mark(OURS)) is None


def test_a_job_is_the_later_turns_where_hermes_has_joined_an_unanswered_request_to_it():
    joined = {"role": "user", "content": f"{asked(THEIRS)['content']}\n\n{asked(OURS)['content']}"}
    messages = [joined, *called("cronjob", made("ours"))]
    assert [job.job_id for job in background.left_by(messages, mark(OURS)).jobs] == ["ours"]
    assert background.left_by(messages, mark(THEIRS)) is None


def test_each_unit_of_a_split_delegation_is_waited_for():
    units = [{"delegation_id": "d-1"}, {"delegation_id": "d-2"}]
    result = {"status": "dispatched", "delegation_id": "d", "units": units}
    left = background.left_by([asked(OURS), *called("delegate_task", result)], mark(OURS))
    assert left.delegations == ["d-1", "d-2"]


def test_a_recorded_report_is_read_without_what_is_meant_for_the_model(shared):
    recorded = json.loads((shared / "hermes-0.22" / "messages-after-subagent.json").read_bytes())
    messages = [asked(OURS), *recorded["data"]]
    (delegation,) = background.left_by(messages, mark(OURS)).delegations
    assert background.report(messages[:-1], delegation) is None
    at, findings = background.report(messages, delegation)
    assert (at, findings) == (
        messages[-1]["timestamp"],
        [Finding("count the files", "Noted.", False)],
    )


def test_a_batch_that_broke_is_a_failure():
    text = "[ASYNC DELEGATION BATCH COMPLETE — d]\nPreamble.\n--- ERROR ---\nIts owner died."
    _, findings = background.report([{"role": "user", "content": text}], "d")
    assert findings == [Finding("", "Its owner died.", True)]


@pytest.mark.parametrize(
    ("words", "silent"),
    [
        ("[SILENT]", True),
        (" no  reply\n", True),
        ("[silent] Nothing new.", True),
        ("Checked.\n[SILENT]", True),
        ("The log says [SILENT] twice.", False),
        ("Silent night is on at eight.", False),
    ],
)
def test_silence_is_read_as_hermes_reads_it(words, silent):
    assert cron.is_silent(words) is silent


@pytest.mark.parametrize(
    ("title", "rest", "words", "reason"),
    [
        ("", "**Mode:** no_agent (script)\n\n---\n\n**Status:** up\n", "**Status:** up", ""),
        ("", "**Mode:** no_agent (script)\n**Status:** silent (empty output)\n", "", ""),
        ("", "**Status:** script failed\n\nExit 3\n", None, "script failed: Exit 3"),
        ("", "\n## Prompt\n\nGo.\n\n## Response\n\nDone.\n", "Done.", ""),
        ("", "\nThe gate was shut.\n", "", ""),
        (" (FAILED)", "\n## Prompt\n\nGo.\n\n## Error\n\n```\nTrace\nBad\n\n```\n", None, "Bad"),
    ],
)
def test_each_kind_of_output_file_is_read(tmp_path, title, rest, words, reason):
    folder = tmp_path / "cron" / "output" / "abc123"
    folder.mkdir(parents=True)
    (folder / "one.md").write_text(f"# Cron Job: tea{title}\n\n**Job ID:** abc123\n{rest}")
    (result,) = output.results(tmp_path, "abc123", 0, math.inf)
    assert (result.words, result.reason) == (words, reason)
    assert output.results(tmp_path, "abc123", result.at, math.inf) == []


@pytest.mark.parametrize("job", ["", "..", "../output"])
def test_only_a_jobs_own_folder_is_ever_erased(tmp_path, job):
    (folder := tmp_path / "cron" / "output").mkdir(parents=True)
    output.erase(tmp_path, job)
    assert folder.is_dir()


@pytest.mark.parametrize("words", ["# Title", "- one", "1. one", "```\nx\n```", "a | b", "MEDIA:a"])
def test_a_handle_never_shares_a_line_with_markdown_that_it_would_break(words):
    assert wording.Listener("@Ann").told(words) == f"@Ann\n\n{words}"
