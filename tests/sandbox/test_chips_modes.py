"""The stand-in Chips: a harness's own rules, and the mode that a person picks."""

import pytest

from chips_hermes.sandbox.chips import Refused

OFFERS = [{"id": "smart", "name": "Smart"}, {"id": "off", "name": "Off", "everything": True}]
RULES = {"read_from": ["config.yaml"], "runs": [], "modes": {"base": "smart", "offers": OFFERS}}
ENTRY = {"kind": "command", "name": "git", "words": ["git", "log"]}


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"runs": [ENTRY] * 200, "asks": [], "note": "n" * 400}, 200),
        ({"ask_line": {"entry": "{words}", "line": "{entries}", "where": "There"}}, 200),
        ({"runs": [ENTRY] * 201}, 422),
        ({"refuses": [ENTRY | {"kind": "shell"}]}, 422),
        ({"asks": [ENTRY | {"words": ["w"] * 9}]}, 422),
        ({"read_from": []}, 422),
        ({"note": ""}, 422),
        ({"mode": None}, 422),
        ({"modes": {"base": "smart", "offers": []}}, 422),
        ({"modes": {"base": "smart", "offers": [{"id": "a", "name": "n" * 81}]}}, 422),
        ({"ask_line": {"entry": "{words}"}}, 422),
    ],
)
async def test_a_copy_of_own_rules_is_held_to_its_schema(chips, bare, fields, status):
    assert (await bare.call("PUT", "own-rules", RULES | fields))[0] == status
    assert (bool(chips.harness.own_rules), bool(chips.faults)) == (status == 200, status != 200)


async def test_a_harness_reports_only_its_own_rules(chips, bare):
    other = chips.other_agent("Other").harness
    assert (await bare.call("PUT", f"/v1/harnesses/{other.id}/own-rules", RULES))[0] == 403
    assert "heard_at" in (await bare.call("PUT", "own-rules", RULES))[1]
    assert await chips.own_rules() == RULES


async def test_a_pick_is_told_once_and_stays_in_hello_after_its_time(chips, bare):
    await bare.call("PUT", "own-rules", RULES)
    admin = chips.person("admin")
    chips.pick_mode("off", -1, by=admin)
    chips.set_autonomy(1)
    picked = (await bare.hear("policy.updated"))["policy"]["mode"]
    assert picked.keys() == {"id", "name", "back_to", "everything", "until", "by", "at"}
    assert (picked["by"], picked["back_to"]) == (admin.id, "Smart")
    assert "mode" not in (await bare.hear("policy.updated"))["policy"]
    await bare.connect()
    assert bare.hello["policy"]["mode"] == picked


async def test_picking_the_base_is_null_in_an_update_and_nothing_in_hello(chips, bare):
    await bare.call("PUT", "own-rules", RULES)
    chips.pick_mode("off")
    assert "until" not in (await bare.hear("policy.updated"))["policy"]["mode"]
    chips.pick_mode("smart")
    assert (await bare.hear("policy.updated"))["policy"]["mode"] is None
    await bare.connect()
    assert "mode" not in bare.hello["policy"]


async def test_only_an_owner_or_an_admin_picks_and_only_what_is_offered(chips, bare):
    with pytest.raises(Refused, match="no Mode picker"):
        chips.pick_mode("off")
    await bare.call("PUT", "own-rules", RULES)
    with pytest.raises(Refused, match="owner or an admin"):
        chips.pick_mode("off", by=chips.person("member"))
    with pytest.raises(Refused, match="not one of"):
        chips.pick_mode("careful")


async def test_an_older_server_names_nothing_that_it_takes_and_has_no_route(chips, bare):
    assert {"own_rules", "harness_mode"} <= set(bare.hello["server"]["takes"])
    chips.takes.clear()
    await bare.connect()
    assert "takes" not in bare.hello["server"]
    assert (await bare.call("PUT", "own-rules", RULES))[0] == 404
