"""Short seeded rounds of `./run chaos`."""

import pytest

from bench.chaos.hermeses import HERMESES
from bench.chaos.plan import Blow, Fault, plan
from bench.chaos.storm import WORKS, play


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("against", HERMESES)
async def test_random_faults_lose_double_reorder_and_hang_no_turn(tmp_path, hermes_bin, against):
    steps = plan(seed=7, turns=30, kills=6, cuts=4, restarts=1)
    if against.startswith("real"):  # The longer freezes take minutes.
        steps.insert(20, Blow(Fault.FREEZE_BRIEFLY, pause=0.5, early=False))
    verdict = await play(steps, tmp_path, against=against)
    assert not verdict.breaches, str(verdict)
    assert verdict.faults.total() == len(steps) - 30
    # Failing every turn would keep the promise too.
    assert verdict.answered >= 15, str(verdict)


@pytest.mark.slow
@pytest.mark.timeout(600)
async def test_random_faults_breach_no_promise_of_the_other_work(tmp_path, hermes_bin):
    works = [name for name in WORKS if name != "chat"]
    steps = plan(seed=7, turns=20, kills=4, cuts=2, restarts=0, works=works)
    verdict = await play(steps, tmp_path, against="real+plugin")
    assert not verdict.breaches, str(verdict)
    for done in ("changes in a project", "lanes", "processes", "workflows done"):
        assert any(name.startswith(done) for name in +verdict.seen), str(verdict)
