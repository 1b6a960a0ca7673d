"""The panel of `try --panel`, whose service manager and Hermes may be the person's own."""

import pytest

from chips_hermes.base.paths import TRIAL_PREFIX, Paths
from chips_hermes.panel.errors import Refusal
from chips_hermes.panel.jobs import Jobs


@pytest.mark.parametrize(
    "command", ["keep", "bridge stop", "gateway restart", "setup --yes", "hermes update --yes"]
)
def test_no_job_that_could_reach_outside_it_is_begun(tmp_path, command):
    folder = tmp_path / f"{TRIAL_PREFIX}12345678"
    jobs = Jobs(Paths(folder / "config.json", folder / "state", folder / "log"))
    with pytest.raises(Refusal) as refused:
        jobs.start("job", [*command.split(), "--help"])
    assert refused.value.code == "trial"
    assert jobs.latest("job") is None
