"""The fixtures of `tests/bridge`, and `flows`, which gives a bridge's workflows their commands."""

import json

import pytest

from chips_hermes.sandbox.waiting import until
from tests.bridge.conftest import bridge, clock, make_bridge, room  # noqa: F401
from tests.workflows.designs import document


class Flows:
    def __init__(self, local):
        self._bridge = local

    async def call(self, verb, **arguments):
        return await self._bridge.call(f"workflow.{verb}", **arguments)

    async def save(self, *steps, **fields):
        saved = await self.call("save", text=json.dumps(document(*steps, **fields)))
        assert saved["valid"], saved
        return saved

    async def start(self, *steps, input="", **fields):
        name = (await self.save(*steps, **fields))["name"]
        return (await self.call("run", workflow=name, input=input))["run_id"]

    def stored(self, query, *values):
        return self._bridge.parts.runtime.db.rows(query, *values)

    async def reaches(self, run, status):
        """Wait until a run has this status, or has ended with another. Give its record."""

        def is_there():
            (body,) = self.stored("SELECT body FROM workflow_runs WHERE key = ?", run)[0]
            return json.loads(body).get("status", "running") == status or "ended_at" in body

        await until(is_there, f"the run to be {status}")
        record = await self.call("status", run=run)
        assert record["status"] == status, record["error"]
        return record

    async def quiet(self):
        """Wait until Chips has all that was to be sent."""
        await until(lambda: not self.stored("SELECT 1 FROM outbox"), "the outbox to empty")


@pytest.fixture
async def flows(bridge, chips):  # noqa: F811
    flows = Flows(bridge)
    yield flows
    await flows.quiet()
    assert chips.faults == []


@pytest.fixture
def channel(home, monkeypatch):
    """A stand-in for `hermes send`, which records each call. It fails for the target "broken"."""
    sent, program = home / "sent", home / "hermes-send"
    program.write_text(
        "#!/bin/sh\n"
        f'{{ echo "$2"; cat; echo; }} >> "{sent}"\n'
        'case "$2" in\n'
        '--to=broken) echo \'{"error": "No such chat."}\'; exit 1 ;;\n'
        "--to=slow) exec sleep 60 ;;\n"
        "esac\n"
        "echo 'A warning.'; echo '{\"success\": true}'\n"
    )
    program.chmod(0o700)
    monkeypatch.setenv("HERMES_BIN", str(program))
    return lambda: sent.read_text() if sent.exists() else ""
