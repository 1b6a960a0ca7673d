"""Approval cards for what Hermes asks."""

import sqlite3
from contextlib import closing

import httpx
import pytest

from chips_hermes.sandbox import consent
from chips_hermes.sandbox.hermes import ScratchHermes
from chips_hermes.sandbox.script import tool

BOTH = "[[and]]".join(tool(name, what=what) for name, what in zip(consent.TOOLS, "AB", strict=True))


@pytest.fixture
async def room(chips, any_hermes, start_bridge):
    await start_bridge(any_hermes)
    return chips.home


@pytest.fixture
def victim(tmp_path):
    (tmp_path / "victim").mkdir()
    return tmp_path / "victim"


@pytest.fixture
def impatient(any_hermes):
    config = any_hermes.home / "config.yaml"
    before = config.read_text()
    config.write_text(before.replace("approvals:\n", "approvals:\n  timeout: 4\n"))
    if not isinstance(any_hermes, ScratchHermes):
        any_hermes.settings.approval_timeout = 4
    yield
    config.write_text(before)


async def ask(room, script):
    room.say(script)
    run = await room.next_run()
    return run, await run.next_card()


async def test_a_yes_runs_the_command_that_the_card_showed_whole(chips, room, victim):
    chips.set_autonomy(2)
    command = f"echo {'long ' * 400}&& rm -rf {victim}"
    run, card = await ask(room, f"[[run {command}]]")
    assert (card.command, card.pending, victim.exists()) == (command, True, True)
    assert command in card.text
    assert set(card.risk) == {"destructive", "irreversible"}
    card.approve()
    await run.ended()
    assert (card.outcome, run.steps[0].status, victim.exists()) == ("executed", "done", False)


async def test_a_yes_is_for_that_one_command(room, victim):
    run, card = await ask(room, f"[[run rm -rf {victim}/a]] [[run rm -rf {victim}]]")
    card.approve()
    (await run.next_card()).deny()
    await run.ended()
    assert victim.exists()
    assert [step.status for step in run.steps] == ["done", "failed"]


async def test_an_edit_is_not_a_yes(room, victim):
    run, card = await ask(room, f"[[run rm -rf {victim}]] [[say Left.]]")
    card.edit({"command": "true"})
    assert (await run.ended()).reply == "Left."
    assert (card.outcome, victim.exists()) == ("skipped", True)


async def test_a_card_expires_when_hermes_stops_waiting(room, victim, impatient):
    run, card = await ask(room, f"[[run rm -rf {victim}]] [[say Left.]]")
    assert card.expires_in <= 4
    assert (await run.ended()).reply == "Left."
    assert (card.decision, run.steps[0].status, victim.exists()) == ("expired", "failed", True)


async def test_a_rule_may_say_yes(chips, room, victim):
    chips.set_autonomy(3, cap=3)
    run = await room.turn(f"[[run rm -rf {victim}]]")
    assert (run.cards[0].decided_by, victim.exists()) == ("rule", False)


async def test_two_consents_at_once_each_get_their_own_answer(consents, room, model):
    room.say(f"Twice {BOTH}")
    run = await room.next_run()
    for _ in "AB":
        card = await run.next_card()
        assert (card.risk, card.matters) == (["external"], True)
        (card.approve if consent.question("B") in card.text else card.deny)()
    await run.ended()
    first, second = (await model.heard("Twice", step=1)).results
    assert "not published" in first
    assert "published" in second
    assert "not published" not in second


async def test_a_yes_to_a_card_that_was_settled_in_hermes_allows_nothing_else(
    chips, start_bridge, any_hermes, victim
):
    bridge = await start_bridge(any_hermes)
    run, first = await ask(chips.home, f"[[run rm -rf {victim}/a]] [[run rm -rf {victim}]]")
    url = f"{any_hermes.url}/v1/runs/{run_in_hermes(bridge)}/approval"
    async with httpx.AsyncClient(headers=any_hermes.headers, trust_env=False) as http:
        (await http.post(url, json={"choice": "deny"})).raise_for_status()
    second = await run.next_card()
    first.approve()
    assert await first.executed() == "skipped"
    second.deny()
    await run.ended()
    assert victim.exists()


async def test_stop_at_a_card_runs_nothing(room, victim):
    run, card = await ask(room, f"[[run rm -rf {victim}]]")
    run.stop()
    await room.turn("Next")
    if card.pending:
        card.approve()
        assert await card.executed() == "skipped"
    assert victim.exists()


async def test_a_yes_and_a_stop_that_are_heard_together_run_nothing(
    chips, start_bridge, any_hermes, victim
):
    bridge = await start_bridge(any_hermes)
    run, card = await ask(chips.home, f"[[run rm -rf {victim}]]")
    await bridge.kill()
    card.approve()
    run.stop()
    await bridge.start()
    await chips.home.turn("Next")
    assert (card.outcome, victim.exists()) == ("skipped", True)


def run_in_hermes(bridge):
    with closing(sqlite3.connect(bridge.paths.database)) as state:
        return state.execute("SELECT json_extract(body, '$.run.id') FROM active_turns").fetchone()[
            0
        ]
