"""The tests of approvals and faults, on the stand-in of the next runs API."""

import httpx
import pytest

from chips_hermes.sandbox.hermes22 import Hermes22, Settings
from e2e import test_approvals as approvals
from e2e.faults import test_hermes_away as away
from e2e.faults import test_hermes_stream as stream
from e2e.faults import test_killed as killed

victim, impatient = approvals.victim, approvals.impatient


@pytest.fixture
async def any_hermes(tmp_path_factory, model):
    settings = Settings(execute=True, next_api=True)
    async with Hermes22(tmp_path_factory.mktemp("next"), model, settings=settings) as hermes:
        yield hermes


@pytest.fixture
def frail(any_hermes):
    return any_hermes


def adopt(module, *but):
    """Make a module's tests this one's too, where they get this one's fixtures."""
    tests = {name: test for name, test in vars(module).items() if name.startswith("test_")}
    for test in but:
        del tests[test.__name__]
    globals().update(tests)


adopt(approvals, approvals.test_a_yes_to_a_card_that_was_settled_in_hermes_allows_nothing_else)
adopt(stream)
adopt(
    killed,
    killed.test_sigterm_ends_it_while_both_sides_are_silent_and_a_finished_run_is_collected,
)
test_a_run_that_died_with_hermes_fails_and_the_next_waits_for_it = (
    away.test_a_run_that_died_with_hermes_fails_and_the_next_waits_for_it
)


async def test_a_yes_to_a_card_that_was_settled_in_hermes_allows_nothing_else(
    bridge, room, any_hermes, marks
):
    script = f"[[run {marks.guarded('a')}]] [[run {marks.guarded('b')}]]"
    run, first = await approvals.ask(room, script)
    url = f"{any_hermes.url}/v1/runs/{approvals.run_in_hermes(bridge)}"
    async with httpx.AsyncClient(headers=any_hermes.headers, trust_env=False) as http:
        (ask,) = (await http.get(url)).json()["pending_controls"]
        no = {"request_id": ask["prompt_id"], "execution_generation": ask["execution_generation"]}
        (await http.post(f"{url}/approval", json=no | {"choice": "deny"})).raise_for_status()
    second = await run.next_card()
    first.approve()
    assert await first.executed() == "skipped"
    second.deny()
    await run.ended()
    assert marks.left == []
