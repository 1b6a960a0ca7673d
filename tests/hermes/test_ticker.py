"""What `doctor` makes of the cron ticker's marks. e2e/machine/test_launcher.py has real ones."""

import os
import time
from types import SimpleNamespace

import pytest

from chips_hermes.base.status import State
from chips_hermes.cli.checks.gateway import tickers
from chips_hermes.hermes.health import Health
from chips_hermes.hermes.profile import Profile

HOUR = 3600


def mark(home, *, started=None, woke=None, succeeded=None, pid="", error=None):
    """Each is how many seconds ago it was."""
    now, folder = time.time(), home / "cron"
    folder.mkdir(parents=True, exist_ok=True)
    if started is not None:
        (home / "gateway.lock").touch()
        os.utime(home / "gateway.lock", (now - started, now - started))
    if woke is not None:
        (folder / "ticker_heartbeat").write_text(f"{now - woke}{pid}")
    if succeeded is not None:
        (folder / "ticker_last_success").write_text(str(now - succeeded))
    if error:
        (folder / "ticker_last_error").write_text(f"{now}\n{error}\n")


async def doctor(home, gateway_home=None, state=State.OK):
    async def profiles():
        return [(Profile("default", "", "", "", "", home, gateway_home or home), Health(state))]

    found = tickers(SimpleNamespace(profiles=profiles))
    return "".join([f"{each.level}: {each.says} {each.fix}" async for each in found])


@pytest.mark.parametrize("pid", ["", " 4242"], ids=["0.19", "0.22"])
@pytest.mark.parametrize(
    ("marks", "words"),
    [
        ({"started": HOUR, "woke": 30, "succeeded": 30}, ["ok: "]),
        ({"started": HOUR, "woke": -HOUR, "succeeded": -HOUR}, ["ok: ", "ticked 0 s ago"]),
        ({"started": HOUR, "woke": 600, "succeeded": 600}, ["warn: ", "stalled for 10 minutes"]),
        ({"woke": 600, "succeeded": 600}, ["warn: ", "stalled for 10 minutes", "restart"]),
        ({"started": HOUR}, ["warn: ", "stalled for 60 minutes"]),
        ({"started": HOUR, "woke": 5}, ["warn: ", "failed at each tick for 60 minutes"]),
        (
            {"started": HOUR, "woke": 5, "succeeded": 600, "error": "PermissionError: jobs.json"},
            ["warn: ", "each tick for 10 minutes", "It said: PermissionError: jobs.json"],
        ),
    ],
)
async def test_a_ticker_is_reported_as_its_marks_show_it(home, marks, words, pid):
    mark(home, pid=pid, **marks)
    said = await doctor(home)
    assert [each for each in words if each not in said] == [], said


@pytest.mark.parametrize(
    "marks", [{}, {"woke": 5}, {"started": 5}, {"started": 5, "woke": HOUR, "succeeded": HOUR}]
)
async def test_nothing_is_said_where_it_is_too_soon_to_tell(home, marks):
    mark(home, **marks)
    assert await doctor(home) == ""


async def test_no_ticker_is_expected_of_a_gateway_that_is_down_or_has_another_scheduler(home):
    mark(home, started=HOUR, woke=600, succeeded=600)
    assert await doctor(home, state=State.UNREACHABLE) == ""
    (home / "config.yaml").write_text("cron: {provider: chronos}")
    assert await doctor(home) == ""


@pytest.mark.parametrize("content", [b"", b"soon", b"nan", b"inf", b"\xff\xfe"])
async def test_a_mark_that_cannot_be_read_is_no_tick(home, content):
    mark(home, started=HOUR)
    for name in ("ticker_heartbeat", "ticker_last_success"):
        (home / "cron" / name).write_bytes(content)
    assert "stalled for 60 minutes" in await doctor(home)


async def test_a_profile_that_its_gateway_does_not_tick_is_not_told_to_restart(home):
    mark(home, started=HOUR, woke=5, succeeded=5)
    said = await doctor(home / "profiles" / "research", home)
    assert "no ticker for ~/profiles/research" in said and "restart" not in said
