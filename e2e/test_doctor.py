"""`doctor`, on a bridge that is well and on one where much is wrong."""

import json
import re

import pytest

from chips_hermes.sandbox.loopback import dead_port
from chips_hermes.sandbox.waiting import until


async def examine(bridge, level):
    """The exit code, and all that each check said at `level`."""
    done = await bridge.run("doctor", "--json")
    report, said = json.loads(done.output), {}
    assert report["ok"] == (done.code == 0)
    for row in report["checks"]:
        assert row["fix"] or row["level"] == "ok"
        if row["level"] == level:
            said[row["check"]] = f"{said.get(row['check'], '')}{row['says']} {row['fix']}\n"
    return done.code, said


def files_in(folder):
    return {
        path: path.stat().st_mtime_ns for path in folder.rglob("*") if ".output" not in path.parts
    }


async def test_a_running_bridge_passes_and_is_told_what_its_hermes_lacks(start_bridge, hermes):
    if await hermes.supports("run_steer"):
        pytest.skip("this Hermes can be steered")
    bridge = await start_bridge(hermes, capabilities=["agents", "forks"])
    code, warnings = await examine(bridge, "warn")
    assert code == 0
    assert "cannot be steered" in warnings["abilities"]
    assert "new_spaces, new_agents" in warnings["granted"]
    assert "chips-hermes setup" in warnings["approvals"]
    assert "unasked" not in warnings["approvals"]
    assert f"running, as process {bridge.pid}" in (await bridge.run("doctor")).output


async def test_each_fault_is_named_and_nothing_is_changed(chips, start_bridge, hermes22):
    bridge = await start_bridge(hermes22)
    await bridge.stop()
    chips.revoke()
    bridge.paths.database.write_bytes(b"not a database" * 100)
    with dead_port() as closed:
        away = {"name": "Away", "url": f"http://127.0.0.1:{closed.getsockname()[1]}"}
        agents = [{}, away, {"profile": "nobody"}, {"name": "Keyless", "keyEnv": "UNSET"}]
        bridge.configure({"agents": agents, "folders": "/dev/null/agents"})
        before = files_in(bridge.home)
        code, failures = await examine(bridge, "fail")
    assert (code, set(failures)) == (1, {"hermes", "chips", "folders", "state"})
    whose = [line.partition(":")[0] for line in failures["hermes"].splitlines()]
    assert whose == ["Away", "nobody", "Keyless"]
    assert "was revoked" in failures["chips"]
    assert "is damaged" in failures["state"]
    assert files_in(bridge.home) == before


async def test_a_hermes_that_refuses_code_without_the_plugin_is_said_to(chips, bridge):
    def has_asked_or_ended():
        return run.cards or run.state == "done"

    chips.home.say('run-code [[tool execute_code {"code": "print(6 * 7)"}]] [[result]]')
    run = await chips.home.next_run()
    await chips.until(has_asked_or_ended)
    for card in run.cards:
        card.approve()
    refused = "unattended" in (await run.ended()).reply
    _, warnings = await examine(bridge, "warn")
    assert ("refuses execute_code" in warnings["plugin"]) == refused
    assert not re.search("unattended_mode(:| to| at) approve", "".join(warnings.values()))


@pytest.mark.parametrize("config", ["approvals: {mode: off}", "terminal: {backend: modal}"])
async def test_code_that_hermes_runs_unasked_is_not_said_to_be_refused(
    make_bridge, hermes22, config
):
    bridge = make_bridge(hermes22)
    assert "refuses execute_code" in (await examine(bridge, "warn"))[1]["plugin"]
    (hermes22.home / "config.yaml").write_text(config)
    assert "execute_code" not in (await examine(bridge, "warn"))[1]["plugin"]


async def test_a_setting_that_keeps_the_plugin_out_of_the_gateway_is_named(
    make_hermes, make_bridge
):
    hermes = await make_hermes({"plugins": {"isolation": "host"}}, start=False)
    hermes.install_plugin()
    await hermes.start()
    marks = await until(lambda: list(hermes.home.glob("plugins/chips/*/*.loaded")), "the plugin")
    is_outside = str(hermes.pid) not in [mark.stem for mark in marks]
    _, failures = await examine(make_bridge(hermes), "fail")
    assert ("plugins.isolation is host" in failures.get("plugin", "")) == is_outside
    assert "has not loaded" not in failures.get("plugin", "")


async def test_a_broken_config_is_said_once(make_bridge, hermes22):
    code, failures = await examine(make_bridge(hermes22, {"agnets": []}), "fail")
    assert (code, list(failures)) == (1, ["config"])


async def test_each_setting_that_runs_commands_unasked_is_a_warning(make_bridge, hermes22):
    (hermes22.home / "config.yaml").write_text(
        "approvals: {mode: off, unattended_mode: approve, cron_mode: approve, timeout: 1800}\n"
        "command_allowlist: [recursive delete]\n"
    )
    with (hermes22.home / ".env").open("a") as env:
        env.write("HERMES_YOLO_MODE=1\n")
    (hermes22.profile_home("research") / "config.yaml").write_text("approvals: {timeout: 1800}")
    bridge = make_bridge(hermes22, {"agents": [{}, {"profile": "research"}]})
    _, warnings = await examine(bridge, "warn")
    for words in ("are off", "unattended_mode", "cron_mode", "allowlist", "YOLO", "A model lets"):
        assert words in warnings["approvals"]
    assert "timeout" not in warnings["approvals"]
    assert "abilities" not in warnings
