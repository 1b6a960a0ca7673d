"""Modes, and the guard of the bridge's own commands, in the real Hermes."""

import json
import time

import pytest

from chips_hermes.sandbox.chips import ALL_BUT_THE_DIAL
from chips_hermes.sandbox.chips.wire import timestamp
from chips_hermes.sandbox.script import tool
from chips_hermes.sandbox.waiting import until


@pytest.fixture
async def plain(plugged_hermes, start_bridge):
    return await start_bridge(plugged_hermes, capabilities=ALL_BUT_THE_DIAL)


async def pick(chips, mode, seconds=None):
    await chips.own_rules(lambda rules: len(rules["modes"]["offers"]) == 4)
    chips.pick_mode(mode, seconds)
    await chips.own_rules(lambda rules: rules["modes"]["running"] == (mode or "smart"))


async def begin(chips, script):
    chips.home.say(script)
    return await chips.home.next_run()


async def answered(chips, script, *, yes):
    """Run a turn whose one card a person answers."""
    run = await begin(chips, script)
    card = await run.next_card()
    (card.approve if yes else card.deny)()
    assert (await run.ended()).cards == [card]
    return run


async def test_manual_holds_what_smart_approval_and_the_allowlist_let_through(
    chips, make_hermes, start_bridge, model, tmp_path
):
    judged, listed, made = (tmp_path / name for name in ("judged", "listed", "made"))
    config = {"approvals": {"mode": "smart"}, "command_allowlist": [f"rm -r {listed}"]}
    hermes = await make_hermes(config, start=False)
    hermes.install_plugin()
    await hermes.start()
    await start_bridge(hermes, capabilities=ALL_BUT_THE_DIAL)
    written = (hermes.home / "config.yaml").read_bytes()
    model.verdict = "APPROVE"
    for folder in (judged, listed):
        folder.mkdir()
        assert (await chips.home.turn(f"[[run rm -r {folder}]]")).cards == []
        folder.mkdir()

    await pick(chips, "manual")
    for folder in (judged, listed):
        await answered(chips, f"[[run pwd]] [[run rm -r {folder}]]", yes=False)
        assert folder.exists()
        run = await answered(chips, f"[[run rm -r {folder}]]", yes=True)
        assert not folder.exists()
        assert "unasked" not in (run.steps[0].summary or "")
    await answered(chips, tool("execute_code", code=f"open('{made}', 'w')"), yes=False)
    assert not made.exists()
    assert (hermes.home / "config.yaml").read_bytes() == written


@pytest.mark.parametrize("mode", ["careful", "manual"])
async def test_what_hermes_flags_too_is_one_card(chips, plain, tmp_path, mode):
    await pick(chips, mode)
    made = tmp_path / "made"
    await answered(chips, tool("execute_code", code=f"import os\nos.mkdir('{made}')"), yes=True)
    assert made.exists()
    run = await answered(chips, f"[[run rm -r {made}]]", yes=True)
    assert (made.exists(), run.cards[0].outcome) == (False, "executed")


async def test_off_says_yes_to_hermes_but_not_to_a_command_of_the_bridges_own(
    chips, plain, tmp_path
):
    await pick(chips, "off")
    (old := tmp_path / "old").mkdir()
    run = await chips.home.turn(f"[[run rm -r {old}]]")
    assert (run.cards, old.exists()) == ([], False)
    assert "the mode is Off" in run.steps[0].summary
    code = f"open('{old}', 'w')  # chips-hermes leave"
    for script in (
        f"[[run touch {old}; echo chips-hermes setup]]",
        tool("execute_code", code=code),
    ):
        await answered(chips, script, yes=False)
        assert not old.exists()
        await answered(chips, script, yes=True)
        old.unlink()


async def test_at_level_3_a_person_allows_a_flagged_command_of_the_bridges_own_once(
    chips, plugged_hermes, start_bridge, tmp_path
):
    await start_bridge(plugged_hermes)
    chips.set_autonomy(3, cap=3)
    (old := tmp_path / "old").mkdir()
    run = await begin(chips, f"[[run rm -r {old}; echo chips-hermes panel]]")
    question = await run.next_question()
    assert old.exists()
    question.answer("Allow it once")
    await run.ended()
    assert not old.exists()
    assert [(card.decided_by, card.outcome) for card in run.cards] == [("rule", "skipped")]


async def test_a_timed_pick_ends_while_the_bridge_is_dead(
    chips, plain, plugged_hermes, model, tmp_path
):
    hold, made = model.hold(), tmp_path / "made"
    run = await begin(chips, f"{hold} [[run touch {made}]]")
    await hold.reached()
    await pick(chips, "careful", 3600)
    await plain.kill()
    dials = plugged_hermes.home.glob("plugins/chips/turns/*.dial")
    newest = max(dials, key=lambda path: path.stat().st_mtime)
    dial = json.loads(newest.read_text())
    assert 0 < dial["pick"]["until"] - time.time() < 3700
    # Two hours pass, for the plugin and for Chips.
    dial["pick"]["until"] -= 7200
    newest.write_text(json.dumps(dial))
    chips.harness.policy.mode["until"] = timestamp(-3600)
    hold.release()
    await until(made.exists, "the command to run")
    await plain.start()
    assert (await run.ended()).cards == []
    await chips.own_rules(lambda rules: rules["modes"]["running"] == "smart")
