"""A short seeded round of `./run chaos`."""

import pytest

from bench.chaos.plan import plan
from bench.chaos.storm import HERMESES, play

# What the command calls 0.19 is the real Hermes, of whichever release HERMES_BIN names.
IDS = {"0.19": "real", "0.19+plugin": "real+plugin", "0.22": "stand-in"}


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize("against", HERMESES, ids=IDS.get)
async def test_random_faults_lose_double_reorder_and_hang_no_turn(tmp_path, hermes_bin, against):
    steps = plan(seed=7, turns=30, kills=6, cuts=4, restarts=1)
    verdict = await play(steps, tmp_path, against=against)
    assert not verdict.breaches, str(verdict)
    assert verdict.faults.total() == 11
    # Failing every turn would keep the promise too.
    assert verdict.answered >= 15, str(verdict)
