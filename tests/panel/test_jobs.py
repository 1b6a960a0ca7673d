"""Jobs, with a small program in place of the command line."""

import json
import os
import subprocess
import sys

import pytest

from chips_hermes.base.paths import write_private
from chips_hermes.panel import jobs
from chips_hermes.panel.context import Panel
from chips_hermes.panel.errors import Refusal
from chips_hermes.sandbox.waiting import until
from chips_hermes.service import installed

WAITS = """
import os, time
print("waiting", flush=True)
while not os.path.exists({!r}):
    time.sleep(0.01)
"""


@pytest.fixture
def runs_python(monkeypatch):
    monkeypatch.setattr(
        jobs, "OWN_COMMAND", (sys.executable, "-c", "import sys; exec(sys.argv[-1])")
    )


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


PANEL_THAT_ENDS = """
import sys
from chips_hermes.base.paths import Paths
from chips_hermes.panel import jobs
jobs.OWN_COMMAND = (sys.executable, "-c", "import sys; exec(sys.argv[-1])")
jobs.Jobs(Paths.of()).start("wait", [sys.argv[1]])
"""


def test_a_job_that_outlives_its_panel_still_keeps_another_from_starting(
    paths, runs_python, tmp_path
):
    waits = WAITS.format(str(tmp_path / "go"))
    try:
        subprocess.run([sys.executable, "-c", PANEL_THAT_ENDS, waits], check=True)
        with pytest.raises(Refusal, match="Something else"):
            jobs.Jobs(paths).start("other", ["pass"])
    finally:
        (tmp_path / "go").touch()


async def test_what_an_earlier_keep_saved_is_not_kept_alive_by_the_panel(
    paths, runs_python, monkeypatch
):
    monkeypatch.setattr(os, "environ", dict(os.environ))
    panel, saved = Panel(paths), installed.kept_variables(paths.config)
    write_private(saved, json.dumps({"CHIPS_HARNESS_TOKEN": "old", "HERMES_HOME": "/old"}))
    panel.config()
    write_private(saved, json.dumps({"HERMES_HOME": "/new"}))

    panel.jobs.start("keep", ["import os; print(os.environ.get('CHIPS_HARNESS_TOKEN'))"])
    assert (await ended(panel.jobs, "keep")).output == "None\n"
    panel.config()
    assert (os.environ.get("CHIPS_HARNESS_TOKEN"), os.environ["HERMES_HOME"]) == (None, "/new")
