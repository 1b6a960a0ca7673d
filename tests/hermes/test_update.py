"""`hermes update`, on a stand-in checkout. e2e/machine/test_upkeep.py has a gateway too."""

import shutil
import signal
import subprocess

import pytest

from chips_hermes.base.paths import Paths
from chips_hermes.hermes.dashboard import Dashboard
from chips_hermes.hermes.install import installer, live, updates
from chips_hermes.hermes.setup.journal import Journal
from chips_hermes.hermes.setup.plugin import lacking
from chips_hermes.sandbox.bridge import Bridge
from chips_hermes.sandbox.loopback import free_port
from chips_hermes.sandbox.waiting import until
from tests.hermes.upkeep import checkout, cli, upstream

__all__ = ["checkout", "cli", "upstream"]

UPDATE = ("hermes", "update", "--yes")


@pytest.fixture(autouse=True)
def _own_port(checkout):
    (checkout.parent / ".env").write_text(f"API_SERVER_PORT={free_port()}\n")


def version(checkout):
    return (checkout / "version").read_text()


def test_an_update_is_applied_only_if_there_is_one_and_on_a_yes(cli, upstream, checkout):
    assert cli(*UPDATE) == (0, "✓ Already up to date.\nHermes 1.0.0 is up to date.\n")
    upstream.commit({"version": "1.1.0"})
    code, said = cli(*UPDATE, "--check")
    assert code == 0 and "There is an update" in said
    code, said = cli("hermes", "update")
    assert code == 1 and "To go ahead, run: chips-hermes hermes update --yes" in said
    with installer.exclusively():
        assert "updated already" in cli(*UPDATE)[1]
    assert "update --yes" not in (checkout.parent / "calls").read_text()

    code, said = cli(*UPDATE)
    assert code == 0 and "\nPulled.\n" in said and "Hermes is updated to 1.1.0" in said
    assert "gateway" not in (checkout.parent / "calls").read_text()  # None was running.


@pytest.mark.parametrize(
    ("method", "way"),
    [
        ("pip", "chips-hermes hermes install"),
        ("unknown", "chips-hermes hermes install"),
        ("homebrew", "brew uninstall"),
        ("docker", "docker pull"),
        ("nixos", "nix flake update"),
        ("apt", "pkg upgrade"),
    ],
)
def test_another_kind_of_install_is_told_its_own_way(cli, checkout, method, way):
    (checkout / "method").write_text(method)
    code, said = cli(*UPDATE)
    assert code == 1 and "cannot be updated from here" in said and way in said
    assert (checkout.parent / "calls").read_text() == "--version\n"


@pytest.mark.parametrize(
    ("said", "verdict"),
    [
        ("⚕ Update available (behind origin/main).", "available"),
        ("→ Selected release available: v2", "available"),
        ("✓ Up to date with the latest release (v2).", "current"),
        ("✓ No newer release: v2.", "current"),
        ("→ This checkout is newer than the selected release: v1.", "current"),
        ("Something new", "unknown"),
    ],
)
async def test_each_of_hermess_verdicts_is_understood(checkout, said, verdict):
    (checkout / "main.py").write_text(f"print({said!r})")
    assert await updates.check(checkout.parent) == updates.Check(verdict, said)


def test_a_source_out_of_reach_stops_nothing(cli, upstream):
    assert cli("hermes", "dashboard", "start")[0] == 0
    pid = Dashboard(Paths.of().state).pid
    shutil.rmtree(upstream.folder)
    code, said = cli(*UPDATE)
    assert code == 1 and "Failed to fetch" in said and "Nothing was changed" in said
    assert Dashboard(Paths.of().state).members()[0].pid == pid


@pytest.mark.parametrize("fault", ["update fails", "broken"])
def test_a_failure_gives_a_way_back_that_works(cli, upstream, checkout, fault):
    upstream.commit({"version": "1.1.0", fault: "It went wrong."})
    code, said = cli(*UPDATE)
    assert code == 1 and "It went wrong." in said and version(checkout) == "1.1.0"
    *steps, last = said.rpartition("Hermes that you had, run:\n")[2].splitlines()
    assert len(steps) == 2 and last == "  chips-hermes gateway restart"
    for step in steps:
        subprocess.run(step, shell=True, check=True, capture_output=True)
    assert version(checkout) == "1.0.0"


def test_the_plugin_and_the_dashboard_are_there_again_afterwards(cli, upstream, checkout):
    home, dashboard = checkout.parent, Dashboard(Paths.of().state)
    Journal(Paths.of().state).apply(list(lacking(home)), [])
    assert cli("hermes", "dashboard", "start", "--port", port := free_port())[0] == 0
    pid = dashboard.pid
    upstream.commit({"drops plugins": "yes"})
    code, said = cli(*UPDATE)
    assert code == 0 and "Putting it back" in said
    assert list(lacking(home)) == []
    assert (dashboard.phase(), dashboard.port) == ("running", port) and dashboard.pid != pid


async def test_an_update_that_is_ended_brings_back_what_it_stopped(upstream, checkout, home):
    upstream.commit({"version": "1.1.0"})
    (checkout.parent / "slow update").touch()
    dashboard = Dashboard(Paths.of().state)
    await dashboard.start(checkout.parent, free_port())
    with Bridge(home, checkout.parent) as bridge:
        child = bridge.spawn(*UPDATE)
        await until(lambda: "Pulled." in child.output, "the update to be under way")
        assert dashboard.phase() == "stopped"
        child.send(signal.SIGTERM)
        assert await child.wait() == 1
        assert "The update was interrupted. To go back" in child.output
        assert dashboard.phase() == "running"


async def test_output_is_plain_and_a_child_that_stays_does_not_hold_it_up(home):
    (home / "hold").touch()
    stays = "(while [ -e hold ]; do sleep 0.02; done) &"
    prints = r"printf '\033[1mone\r\ntwo https://me:pw@a.invalid/\n\377end'"
    lines = []
    try:
        outcome = await live.run(["sh", "-c", stays + prints], live.environment(home), lines.append)
    finally:
        (home / "hold").unlink()
    assert (outcome.code, lines) == (0, ["one", "two https://a.invalid/", "\ufffdend"])
