"""Living beside the service that `hermes gateway install` makes, under stand-in supervisors."""

import asyncio
import json
import os
import subprocess
from types import SimpleNamespace

import pytest

from chips_hermes.cli.checks import gateway as checks
from chips_hermes.errors import HermesError
from chips_hermes.hermes.gateway import own_service
from chips_hermes.sandbox.waiting import until
from tests.hermes.machine import install_agent, install_unit, machine, make_machine
from tests.service.supervisors import Launchd, Systemd, make_supervisor

__all__ = ["machine", "make_machine", "make_supervisor"]

UNIT = "hermes-gateway.service"


@pytest.fixture
def use(make_supervisor, home, monkeypatch):
    def use(kind):
        stand_in = make_supervisor(kind, home)
        monkeypatch.setenv("PATH", stand_in.path)
        return stand_in

    return use


@pytest.fixture
def system_unit(machine, use, tmp_path, monkeypatch):
    """The stand-in systemd, with a system unit for `machine`, as a user who is not root."""
    monkeypatch.setattr(own_service, "SYSTEM_UNITS", tmp_path)
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    (tmp_path / UNIT).write_text(f'Environment="HERMES_HOME={machine.home}"\n')
    return use(Systemd)


def report(machine, agents=0, runs=0, delegations=0):
    queues = {"active_api_runs": runs, "active_delegations": delegations}
    health = {"active_agents": agents, "readiness": {"checks": {"background_queues": queues}}}
    (machine.home / "health").write_text(json.dumps(health))


async def start_as_its_service(machine):
    process = subprocess.Popen(
        [machine.program, "gateway", "run"], env={"HERMES_HOME": str(machine.home)}
    )
    await until(machine.listens, "the gateway")
    return process


async def doctor(machine):
    async def profiles():
        return [(machine.profile, None)]

    scene = SimpleNamespace(profiles=profiles, paths=machine)
    return [finding async for finding in checks.own_services(scene)]


async def test_a_unit_under_xdg_config_home_is_found(machine, tmp_path, monkeypatch):
    install_unit(tmp_path, machine.home)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / ".config"))
    await machine.gateway().start()
    assert len(machine.calls("start")) == 1


@pytest.mark.parametrize("kind", [Systemd, Launchd])
async def test_the_bridges_gateway_makes_way_once_it_is_idle_and_the_service_is_on(
    machine, home, use, kind
):
    supervisor, gateway = use(kind), machine.gateway()
    await gateway.ensure()
    [ours] = machine.running()
    assert await doctor(machine) == []
    (install_unit if kind is Systemd else install_agent)(home, machine.home)
    report(machine)
    assert not await gateway.ensure()

    name = ("--user", UNIT) if kind is Systemd else f"gui/{os.getuid()}/ai.hermes.gateway"
    supervisor.others[name] = "activating"
    for work in ({"agents": 1}, {"runs": 1}, {"delegations": 1}):
        report(machine, **work)
        assert not await gateway.ensure()
    (machine.home / "health").write_text("{}")
    assert not await gateway.ensure() and machine.running() == [ours]
    [finding] = await doctor(machine)
    assert finding.level == "warn" and "cannot start beside" in finding.says

    report(machine)
    assert await gateway.ensure()
    [theirs] = machine.running()
    assert theirs != ours and len(machine.calls("start")) == 1
    assert not await gateway.ensure() and machine.running() == [theirs]
    assert [finding.level for finding in await doctor(machine)] == ["ok"]


async def test_a_gateway_that_someone_else_started_is_not_ended_for_the_service(machine, home, use):
    use(Systemd).others["--user", UNIT] = "activating"
    await machine.gateway().start()
    await machine.gateway().stop()
    process = await start_as_its_service(machine)
    install_unit(home, machine.home)
    report(machine)
    assert not await machine.gateway().ensure() and process.poll() is None
    process.kill()
    process.wait()


async def test_a_system_unit_is_restarted_without_root(machine, system_unit):
    system_unit.others["--system", UNIT] = "active"
    first = await start_as_its_service(machine)
    restart = asyncio.create_task(machine.gateway().restart())
    await until(lambda: first.poll() is not None, "the gateway to end")
    second = await start_as_its_service(machine)
    await restart
    assert len(machine.calls("run")) == 2 and not machine.calls("stop") + machine.calls("start")
    [finding] = await doctor(machine)
    assert finding.level == "warn" and "sudo systemctl start hermes-gateway" in finding.fix
    second.kill()
    second.wait()


@pytest.mark.parametrize(("verb", "state"), [("stop", "active"), ("restart", "inactive")])
async def test_what_only_root_can_do_names_the_command_and_ends_nothing(
    machine, system_unit, verb, state
):
    system_unit.others["--system", UNIT] = state
    process = await start_as_its_service(machine)
    with pytest.raises(HermesError, match=f"sudo systemctl {verb} hermes-gateway"):
        await getattr(machine.gateway(), verb)()
    assert process.poll() is None and not machine.gateway().stopped
    process.kill()
    process.wait()


async def test_no_gateway_is_started_beside_a_system_unit_that_is_off(machine, system_unit):
    with pytest.raises(HermesError, match="sudo systemctl start hermes-gateway"):
        await machine.gateway().start()
    assert not machine.calls("run")
