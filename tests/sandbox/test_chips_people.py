"""What the stand-in Chips tells a harness of people and of its dial, and what it keeps back."""

import pytest

from chips_hermes.sandbox.chips import Refused


async def read_log(bare, query=""):
    status, page = await bare.call("GET", f"/v1/events?{query}")
    assert status == 200
    return page


async def test_hello_has_no_cap_no_switch_and_no_rooms_level(chips, bare):
    chips.switch_rules(on=False)
    chips.set_autonomy(2, cap=1)
    chips.home.set_autonomy(0)
    await bare.connect()
    assert bare.hello["policy"] == {"autonomy": 2, "rules": []}
    assert "workspace_max_autonomy" not in bare.hello


async def test_the_switch_is_told_only_when_it_is_turned(chips, bare):
    chips.switch_rules(on=False)
    chips.set_autonomy(2)
    heard = [(await bare.hear("policy.updated"))["policy"] for _ in range(2)]
    assert [policy.get("chips_rules") for policy in heard] == [False, None]


async def test_a_rooms_past_is_shown_only_while_the_harness_is_in_it(chips, bare):
    room = chips.open_room("Other")
    room.set_autonomy(0)
    assert await read_log(bare, f"space_id={room.id}") == {"events": [], "next_cursor": None}
    room.add(chips.harness)
    assert "policy.updated" not in await bare.caught_up()
    chips.home.set_autonomy(3)
    events = (await read_log(bare, f"space_id={room.id}"))["events"]
    turned = [event.get("space_id") for event in events if event["type"] == "policy.updated"]
    assert turned == [None, room.id]


async def test_the_log_comes_in_pages(bare):
    whole, first = await read_log(bare), await read_log(bare, "limit=2")
    rest = await read_log(bare, f"since={first['next_cursor']}")
    assert (len(first["events"]), rest["next_cursor"]) == (2, None)
    assert first["events"] + rest["events"] == whole["events"]


async def test_a_harness_hears_of_people_that_it_shares_no_room_with(chips, bare):
    person = chips.person("member")
    chips.set_role(person, "admin")
    chips.transfer(person)
    chips.remove_person(person)
    transfers = ["harness.transferred"] * 2
    assert await bare.caught_up() == ["person.joined", "role.changed", *transfers, "person.removed"]
    with pytest.raises(Refused, match="last owner"):
        chips.set_role(chips.owner, "member")


@pytest.mark.parametrize("has_agents", [True, False])
async def test_only_a_harness_without_agents_is_listed_with_its_grants(chips, bare, has_agents):
    chips.grant(["autonomy", "agents"] if has_agents else ["autonomy"])
    chips.person("member")
    listed = (await bare.call("GET", "/v1/participants"))[1]["participants"]
    expected = [("owner", None), (None, None if has_agents else ["autonomy"])]
    assert [(each["role"], each["capabilities"]) for each in listed] == expected


@pytest.mark.parametrize(
    ("client", "offered", "offered_if_installed"),
    [
        ({"name": "chips-hermes", "version": "1.0.0"}, True, True),
        ({"name": "other", "version": "1.0.0"}, False, True),
        ({"name": "other", "version": "1.0.0+other"}, False, False),
    ],
)
async def test_an_update_is_offered_by_name_or_by_version(
    chips, bare, client, offered, offered_if_installed
):
    await bare.tell("hello", protocol={"min": 1, "max": 1}, client=client)
    await bare.hear("hello")
    assert bool(chips.offers_update()) is offered
    assert bool(chips.offers_update(installed_by_chips=True)) is offered_if_installed
