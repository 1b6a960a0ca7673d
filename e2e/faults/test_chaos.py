"""A short seeded round of `./run chaos`."""

import pytest

from bench.chaos.plan import plan
from bench.chaos.storm import play


@pytest.mark.timeout(600)
@pytest.mark.parametrize("stand_in", [False, True], ids=["0.19", "0.22"])
async def test_random_faults_lose_double_reorder_and_hang_no_turn(tmp_path, hermes_bin, stand_in):
    steps = plan(seed=7, turns=30, kills=6, cuts=4, restarts=1)
    verdict = await play(steps, tmp_path, stand_in=stand_in)
    assert not verdict.breaches, str(verdict)
    assert verdict.faults.total() == 11
    # Failing every turn would keep the promise too.
    assert verdict.answered >= 15, str(verdict)
