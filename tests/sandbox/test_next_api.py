"""The stand-in of the next runs API refuses what upstream's source refuses."""

import pytest

from chips_hermes.base.net import http_client
from tests.sandbox.test_hermes22 import REMOVE, begin, reach


@pytest.fixture
async def api(hermes22):
    hermes22.settings.next_api, hermes22.settings.execute = True, False
    async with http_client(hermes22.url, hermes22.key) as client:
        yield client


async def test_an_answer_needs_exactly_its_three_fields(api, hermes22):
    run = await begin(api, REMOVE)
    status = await reach(api, run, "waiting_for_approval")
    assert not status.keys() & {"approval", "last_event", "updated_at"}
    (ask,) = status["pending_controls"]
    old = {"request_id": ask["prompt_id"], "choice": "once"}
    right = old | {"execution_generation": ask["execution_generation"]}
    answers = [
        (old, 400),
        (right | {"all": False}, 400),
        (right | {"choice": "approve"}, 400),
        (right | {"execution_generation": str(ask["execution_generation"])}, 409),
        (right | {"request_id": "another"}, 409),
        (right, 200),
        (right, 409),
    ]
    for body, code in answers:
        assert (await api.post(f"{run}/approval", json=body)).status_code == code, body
    await reach(api, run, "completed")
    assert len(hermes22.commands) == 1


async def test_an_unknown_run_holds_up_its_session_until_it_is_resolved(api, hermes22):
    lost = await begin(api, REMOVE)
    await reach(api, lost, "waiting_for_approval")
    await hermes22.kill()
    await hermes22.start()
    status, behind = (await api.get(lost)).json(), await begin(api, "Next")
    await reach(api, await begin(api, "Elsewhere", "another room"), "completed")
    assert hermes22.statuses() == ["unknown", "queued", "completed"]
    assert (await api.post(f"{lost}/stop")).status_code == 409
    right = {name: status[name] for name in ("admission_id", "execution_generation")}
    for body, code in [({}, 400), (right | {"execution_generation": -1}, 409), (right, 200)]:
        assert (await api.post(f"{lost}/resolve-unknown", json=body)).status_code == code
    await reach(api, behind, "completed")
    assert (hermes22.statuses()[0], hermes22.commands) == ("cancelled", [])


async def test_a_repeat_with_another_session_key_is_a_conflict(api):
    await begin(api, "Hello", key="one")
    headers = {"Idempotency-Key": "one", "X-Hermes-Session-Key": "room"}
    body = {"input": "Hello", "session_id": "room"}
    assert (await api.post("/v1/runs", json=body, headers=headers)).status_code == 409
