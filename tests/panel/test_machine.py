"""The routes of Overview and Get started, with no bridge. Their jobs really run."""

import json

import pytest

from chips_hermes.base.paths import TRIAL_PREFIX, Paths, write_private
from chips_hermes.cli import gateway, setup
from chips_hermes.errors import BridgeError
from chips_hermes.sandbox.loopback import dead_port
from chips_hermes.sandbox.waiting import until
from tests.panel.client import panel_client

SECRET = "chips_j_" + "s" * 32


@pytest.fixture(autouse=True)
def no_programs(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HERMES_BIN", str(tmp_path / "hermes"))


@pytest.fixture
def url():
    with dead_port() as holder:
        yield f"http://127.0.0.1:{holder.getsockname()[1]}"


@pytest.fixture
def hermes_home(home, tmp_path, url):
    """A Hermes that is down, and whose command does nothing."""
    (tmp_path / "hermes").write_text("#!/bin/sh\n")
    (tmp_path / "hermes").chmod(0o700)
    folder = home / ".hermes"
    folder.mkdir()
    lines = ["API_SERVER_ENABLED=true", f"API_SERVER_PORT={url.rpartition(':')[2]}"]
    (folder / ".env").write_text("\n".join([*lines, f"API_SERVER_KEY={'k' * 32}\n"]))
    return folder


async def ended(panel, kind):
    jobs = panel.app.state.panel.jobs
    await until(lambda: not jobs.running(), "the job to end")
    return (await panel.get(f"/api/jobs/{kind}")).json()


async def actions(panel):
    checks = (await panel.get("/api/overview/doctor")).json()["checks"]
    return {(row["check"], row["action"], row["gateway"]) for row in checks if row["action"]}


async def test_with_no_hermes_and_no_key_each_answer_leads_on(panel):
    setting = (await panel.get("/api/overview/bridge")).json()
    assert (setting["runner"], setting["key"]) == ("none", "none")
    assert {block["deed"]: block["why"] for block in setting["blocked"]} == {
        "bridge.start": "not_joined",
        "bridge.restart": "not_joined",
        "keep": "no_manager",
    }
    found = (await panel.get("/api/overview/gateways")).json()
    assert found["gateways"] == [] and "Hermes was not found" in found["troubles"][0]
    assert "Hermes was not found" in (await panel.get("/api/start/setup")).json()["cause"]
    assert await actions(panel) == {
        ("hermes", "hermes.install", None),
        ("chips", "join", None),
        ("bridge", "join", None),
    }
    refused = await panel.post("/api/overview/orders", json={"deed": "bridge.start"})
    assert (refused.status_code, refused.json()["code"]) == (409, "not_joined")


async def test_a_broken_config_is_named_and_calls_for_no_new_link(panel, paths):
    write_private(paths.key, "{}")
    write_private(paths.config, "{")
    assert await actions(panel) == {("bridge", "bridge.start", None)}
    assert (await panel.get("/api/overview/bridge")).json()["key"] == "held"
    assert "not valid JSON" in (await panel.get("/api/overview/gateways")).json()["troubles"][0]


async def test_findings_name_the_gateway_to_start_and_then_setup(panel, hermes_home, url):
    assert {("hermes", "gateway.start", url), ("plugin", "setup", None)} <= await actions(panel)
    (hermes_home / ".env").write_text("")
    assert ("hermes", "setup", None) in await actions(panel)


async def test_a_gateway_that_was_stopped_is_told_from_one_that_is_down(panel, hermes_home, url):
    async def state():
        [found] = (await panel.get("/api/overview/gateways")).json()["gateways"]
        return found["url"], found["is_local"], found["state"]

    assert await state() == (url, True, "down")
    body = {"deed": "gateway.stop", "gateway": url, "accepted": ["gateway.stop"]}
    await panel.post("/api/overview/orders", json=body)
    assert (await ended(panel, "gateway"))["exit_code"] == 0
    assert await state() == (url, True, "stopped")


@pytest.mark.parametrize("asked", [None, "--help", "http://127.0.0.1:1"])
async def test_only_a_gateway_of_the_config_is_acted_on(panel, hermes_home, asked):
    body = {"deed": "gateway.start", "gateway": asked}
    assert (await panel.post("/api/overview/orders", json=body)).json()["code"] == "not_local"


def test_the_command_names_the_gateways_that_there_are(hermes_home, url):
    with pytest.raises(BridgeError, match=f"Give one of these: {url}"):
        gateway.run(None, "stop", url="http://127.0.0.1:1")


async def test_a_deed_is_one_of_a_closed_set(panel):
    assert (await panel.post("/api/overview/orders", json={"deed": "leave"})).status_code == 422


async def test_setup_applies_only_the_plan_that_was_shown(panel, hermes_home):
    (hermes_home / ".env").write_text((hermes_home / ".env").read_text().replace("k" * 32, ""))
    shown = (await panel.get("/api/start/setup")).json()
    assert "+ API_SERVER_KEY=(not shown)" in shown["diff"]

    (hermes_home / "config.yaml").write_text("approvals:\n  timeout: 5\n")
    refused = await panel.post("/api/start/setup", json={"plan": shown["id"]})
    assert refused.json()["code"] == "plan_changed"
    assert not (hermes_home / "plugins").exists()

    shown = (await panel.get("/api/start/setup")).json()
    assert "- approvals.timeout: 5" in shown["diff"]
    await panel.post("/api/start/setup", json={"plan": shown["id"]})
    assert (await ended(panel, "setup"))["exit_code"] == 0
    assert "timeout: 1800" in (hermes_home / "config.yaml").read_text()
    assert (await panel.get("/api/start/setup")).json()["diff"] == ""


def test_the_command_too_refuses_a_plan_that_has_changed(hermes_home, capsys):
    setup.run(None, json=True)
    shown = json.loads(capsys.readouterr().out)
    (hermes_home / "config.yaml").write_text("approvals:\n  timeout: 5\n")
    with pytest.raises(BridgeError, match="no longer what was shown"):
        setup.run(None, plan_id=shown["id"])
    with pytest.raises(BridgeError, match="only by itself"):
        setup.run(None, json=True, yes=True)
    assert not (hermes_home / "plugins").exists()


async def test_no_second_order_runs_beside_a_job_and_hermess_opinion_holds_no_key(
    panel, hermes_home, tmp_path, url
):
    gate = tmp_path / "go"
    waiting = f"while [ ! -e '{gate}' ]; do /bin/sleep 0.05; done"
    script = f'#!/bin/sh\n{waiting}\necho "$@: 4 issues, key {"k" * 32}"\nexit 1\n'
    (tmp_path / "hermes").write_text(script)
    await panel.post("/api/overview/hermes-doctor")
    try:
        body = {"deed": "gateway.start", "gateway": url}
        assert (await panel.post("/api/overview/orders", json=body)).json()["code"] == "busy"
    finally:
        gate.touch()
    job = await ended(panel, "opinion")
    assert job["exit_code"] == 0 and job["output"].endswith("doctor: 4 issues, key [key]\n")


@pytest.mark.parametrize("text", ["", SECRET, f"ftp://x/j/{SECRET}", f"http://\0/j/{SECRET}"])
async def test_what_is_no_link_is_refused_and_not_repeated(panel, text):
    refused = await panel.post("/api/start/join", json={"link": text, "keep": False})
    assert refused.json()["code"] == "not_a_link" and SECRET not in refused.text


async def test_a_link_reaches_only_the_jobs_environment_and_outlasts_a_failure(panel, url):
    body = {"link": f" <{url}/j/{SECRET}#\0>\n", "keep": True}
    assert (await panel.post("/api/start/join", json=body)).json()["code"] == "no_manager"
    await panel.post("/api/start/join", json=body | {"keep": False})
    jobs = panel.app.state.panel.jobs
    assert SECRET not in str(jobs._latest["join"].process.args)
    job = await ended(panel, "join")
    assert job["exit_code"] == 1 and "Your link is still good" in job["output"]
    assert SECRET not in jobs.latest("join").output  # As printed, before the guard strikes it.


async def test_a_trial_starts_and_stops_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path / f"{TRIAL_PREFIX}abcdefgh"))
    async with panel_client(Paths.of()) as panel:
        blocked = (await panel.get("/api/overview/bridge")).json()["blocked"]
    assert len(blocked) == 9 and {block["why"] for block in blocked} == {"trial"}
