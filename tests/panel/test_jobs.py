"""Jobs, with a small program in place of the command line."""

import sys

import pytest

from chips_hermes.panel import jobs
from chips_hermes.panel.errors import Refusal
from chips_hermes.sandbox.waiting import until

WAITS = """
import os, time
print("waiting", flush=True)
while not os.path.exists({!r}):
    time.sleep(0.01)
"""


@pytest.fixture
def runs_python(monkeypatch):
    monkeypatch.setattr(jobs, "_COMMAND", (sys.executable, "-c", "import sys; exec(sys.argv[-1])"))


async def ended(some, kind):
    await until(lambda: not some.latest(kind).running, "the job to end")
    return some.latest(kind)


async def test_a_job_runs_the_command_line_on_the_panels_config(paths, panel):
    started = panel.app.state.panel.jobs
    started.start("status", ["status"])
    await ended(started, "status")
    job = (await panel.get("/api/jobs/status")).json()
    assert (job["exit_code"], "not running" in job["output"]) == (1, True)
    assert (await panel.get("/api/jobs/other")).json() is None


async def test_no_second_job_starts_beside_the_first_even_in_another_panel(
    paths, runs_python, tmp_path
):
    first, second = jobs.Jobs(paths), jobs.Jobs(paths)
    first.start("wait", [WAITS.format(str(tmp_path / "go"))])
    try:
        await until(lambda: first.latest("wait").output == "waiting\n", "its output")
        assert first.running() == "wait"
        for some in (first, second):
            with pytest.raises(Refusal) as refusal:
                some.start("other", ["pass"])
            assert (refusal.value.code, some.latest("other")) == ("busy", None)
    finally:
        (tmp_path / "go").touch()
    assert (await ended(first, "wait")).exit_code == 0
    second.start("other", ["raise SystemExit(3)"])
    assert (await ended(second, "other")).exit_code == 3


async def test_output_reads_as_a_terminal_shows_it_and_only_whole_lines_of_its_end(
    paths, runs_python
):
    some = jobs.Jobs(paths)
    some.start("long", [r"print('x' * 300_000); print('1%\r2%\r\x1b[32mdone\x1b[0m\r')"])
    assert (await ended(some, "long")).output == "done\n"
