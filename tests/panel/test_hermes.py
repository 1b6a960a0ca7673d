"""The routes of the Hermes page, on a stand-in source."""

import socket

import psutil
import pytest

from chips_hermes.base.paths import TRIAL_PREFIX, Paths
from chips_hermes.sandbox.loopback import free_port
from chips_hermes.sandbox.waiting import until
from tests.hermes.upkeep import PASSWORD, checkout, no_hermes, upstream
from tests.panel.client import panel_client

__all__ = ["checkout", "no_hermes", "upstream"]
pytestmark = pytest.mark.usefixtures("upstream")


async def found(panel):
    return (await panel.get("/api/hermes/found")).json()


async def test_every_place_tried_is_given_with_what_stands_in_the_way(panel, home, monkeypatch):
    first = await found(panel)
    assert (first["found"], first["obstacle"]) == (False, None)
    assert {"~/.local/bin/hermes", "~/.hermes/hermes-agent/venv/bin/hermes"} < set(first["tried"])
    monkeypatch.setenv("PATH", str(home))
    assert (await found(panel))["obstacle"]["code"] == "tools"
    (home / ".hermes/hermes-agent").mkdir(parents=True)
    in_the_way = {"code": "in_the_way", "names": ["~/.hermes/hermes-agent"]}
    assert (await found(panel))["obstacle"] == in_the_way
    monkeypatch.setenv("HERMES_BIN", "~/gone")
    last = await found(panel)
    assert (last["tried"], last["obstacle"]["code"]) == (["~/gone"], "named")


@pytest.mark.parametrize("source", ["", "--config=x", "a; b", "x\0", "ftp://me:secret@a.invalid/"])
async def test_a_bad_source_begins_no_job(panel, source):
    reply = await panel.post("/api/hermes/install", json={"source": source})
    assert reply.json()["code"] == "bad_source" and "secret" not in reply.text
    assert (await panel.get("/api/jobs/hermes.install")).json() is None


async def test_a_password_is_in_no_reply_and_on_no_command_line(panel, upstream, home, no_hermes):
    jobs, body = panel.app.state.panel.jobs, {"source": upstream.with_password()}
    shown = await panel.post("/api/hermes/install/source", json=body)
    assert shown.json() == {"address": upstream.private, "has_login": True}
    (home / ".hermes").mkdir()
    (hold := home / ".hermes/slow install").touch()
    try:
        await panel.post("/api/hermes/install", json=body)
        await until(lambda: "Wrote the" in jobs.latest("hermes.install").output, "the installer")
        lines = str([child.cmdline() for child in lasting(psutil.Process().children())])
        assert "'install'" in lines and PASSWORD not in lines
        assert not (await found(panel))["found"]
    finally:
        hold.unlink()
    await until(lambda: not jobs.running(), "the job's end")
    job = jobs.latest("hermes.install")
    assert job.exit_code == 0 and PASSWORD not in job.output
    assert (await found(panel))["executable"] == "~/.local/bin/hermes"
    again = await panel.post("/api/hermes/install", json=body)
    assert "installed already" in again.json()["cause"]


def lasting(processes):
    return [process for process in processes if process.status() != psutil.STATUS_ZOMBIE]


async def test_an_update_needs_a_second_press(panel, checkout):
    for body, status in (({}, 422), ({"ending": None}, 409)):
        assert (await panel.post("/api/hermes/update", json=body)).status_code == status
    assert (await panel.get("/api/jobs/hermes.update")).json() is None


async def test_a_package_says_what_it_cannot_do(panel, checkout):
    (checkout / "method").write_text("unknown")
    (checkout / "hermes_cli").mkdir()
    assert (await panel.get("/api/hermes/about")).json() == {
        "version": "1.0.0",
        "method": "package",
        "update_command": "chips-hermes hermes install",
        "lacks_pages": True,
    }
    assert "no more updates" in (await panel.post("/api/hermes/update/check")).json()["cause"]


async def test_the_dashboards_refusals_have_codes(panel, checkout):
    body = {"port": free_port()}
    with socket.create_server(("127.0.0.1", body["port"])):
        reply = await panel.post("/api/hermes/dashboard/start", json=body)
    assert reply.json()["code"] == "port_taken"
    (checkout / "status").write_text("404")
    reply = await panel.post("/api/hermes/dashboard/start", json=body)
    assert reply.json()["code"] == "no_pages"
    assert (await panel.get("/api/hermes/dashboard")).json()["phase"] == "stopped"


async def test_a_trial_leaves_hermes_alone(checkout, home):
    body = {"source": None, "ending": [], "port": free_port()}
    state = home / f"{TRIAL_PREFIX}12345678"
    async with panel_client(Paths(Paths.of().config, state, state / "log")) as panel:
        assert (await found(panel))["is_trial"]
        for route in ("install", "update", "update/check", "dashboard/start"):
            assert (await panel.post(f"/api/hermes/{route}", json=body)).json()["code"] == "trial"
    assert not (checkout.parent / "calls").exists()
